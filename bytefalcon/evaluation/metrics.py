"""Scores as percentages. Each row is reduced to counts; every score is a function of their sums."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from sacrebleu.metrics import CHRF

from bytefalcon.corpus.alignment import segments
from bytefalcon.corpus.records import Record
from bytefalcon.files import Report

RESAMPLES = 1000


class Scorer:
    """Scores predictions for one list of records, and remembers the rows it has counted."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self._row = cache(_row_counts)
        self.copy = self.counts([record.text for record in records])

    def counts(self, predictions: Sequence[str]) -> np.ndarray:
        """[N, 20]: a one, whether the row is exact, then chrF's counts."""
        return np.array([self._row(p, record.output) for p, record in zip(predictions, self.records, strict=True)])


def _row_counts(prediction: str, output: str) -> list[int]:
    # sacreBLEU has no public call for a row's counts. A test holds this to its `corpus_score`.
    return [1, prediction == output, *CHRF()._extract_corpus_statistics([prediction], [[output]])[0]]


def _from_totals(totals: np.ndarray) -> tuple[float, float]:
    rows, exact, *ngrams = totals.tolist()
    return 100 * exact / rows, CHRF()._compute_f_score(ngrams)


def scores(counts: np.ndarray) -> Report:
    exact, chrf = _from_totals(counts.sum(axis=0))
    return {"exact_match": round(exact, 2), "chrf": round(chrf, 2)}


def selection_metric(counts: np.ndarray) -> float:
    """What thresholds and promotions go by. Exact match alone is blind on long texts, chrF on small errors."""
    return sum(_from_totals(counts.sum(axis=0)))


def no_worse(counts: np.ndarray, baseline: np.ndarray) -> bool:
    """On either score."""
    ours, theirs = _from_totals(counts.sum(axis=0)), _from_totals(baseline.sum(axis=0))
    return ours[0] >= theirs[0] and ours[1] >= theirs[1]


def _resampled(counts: np.ndarray) -> np.ndarray:
    """[RESAMPLES, 2] bootstrap scores. The seed is fixed, so two systems are drawn on the same rows."""
    rng, rows = np.random.default_rng(0), len(counts)
    draws = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(RESAMPLES))
    return np.array([_from_totals(draw @ counts) for draw in draws])


def intervals(counts: np.ndarray) -> Report:
    """95%: Wilson's for exact match, which stays honest at 0 and 100, and a bootstrap for chrF."""
    rows, share, z = len(counts), counts[:, 1].mean(), 1.96
    spread = z * np.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2))
    exact = 100 * (share + z**2 / (2 * rows) + np.array([-spread, spread])) / (1 + z**2 / rows)
    chrf = np.percentile(_resampled(counts)[:, 1], [2.5, 97.5])
    return {"exact_match": abs(exact).round(2).tolist(), "chrf": chrf.round(2).tolist()}


def surely_better(counts: np.ndarray, baseline: np.ndarray) -> bool:
    """Whether the gain in the selection metric is outside the 95% interval of a paired bootstrap."""
    if (counts != baseline).any(axis=1).sum() < 6:  # Fewer, all wins, are still likelier than 2.5% by chance.
        return False
    return bool(np.percentile((_resampled(counts) - _resampled(baseline)).sum(axis=1), 2.5) > 0)


def edit_scores(records: Sequence[Record], predictions: Sequence[str]) -> Report:
    """An edit is a changed stretch of the text. It is right if its place and its new wording both are."""
    right = made = wanted = 0
    for record, prediction in zip(records, predictions, strict=True):
        ours, theirs = _edits(record.text, prediction), _edits(record.text, record.output)
        right, made, wanted = right + len(ours & theirs), made + len(ours), wanted + len(theirs)
    return {
        "precision": percent(right, made),
        "recall": percent(right, wanted),
        "f0.5": percent(1.25 * right, made + 0.25 * wanted),
        "made": made,
        "wanted": wanted,
    }


def _edits(text: str, output: str) -> set[tuple[int, str, str]]:
    found, at = set(), 0
    for old, new in segments(text, output):
        if old != new:
            found.add((at, old, new))
        at += len(old)
    return found


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None
