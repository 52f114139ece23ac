"""Scores as percentages. Each row is reduced to counts; every score is a function of their sums."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import CHRF

from bytefalcon.files import Report
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import segments, stretches

RESAMPLES = 1000
FEWEST_TO_BE_SURE = 6  # Rows that differ. Fewer, all wins, are too likely by chance alone.

_CHRF = CHRF()


class Scores(NamedTuple):
    exact_match: float
    chrf: float  # Popović 2015.
    cer: float  # The character error rate: edit distance over the length of the right outputs.

    @classmethod
    def of(cls, counts: np.ndarray) -> "Scores":
        rows, exact, distance, length, *ngrams = counts.sum(axis=0).tolist()
        return cls(100 * exact / rows, _CHRF._compute_f_score(ngrams), 100 * distance / max(length, 1))

    @property
    def selection_metric(self) -> float:
        """What thresholds and promotions go by. Exact match alone is blind on long texts, chrF on small errors."""
        return self.exact_match + self.chrf

    def shortfall(self, other: "Scores") -> float:
        """The most that it is behind, on exact match or chrF. At most zero if it is behind on neither."""
        return max(other.exact_match - self.exact_match, other.chrf - self.chrf)

    def report(self) -> Report:
        return {name: round(value, 2) for name, value in self._asdict().items()}


def count(records: Sequence[Record], predictions: Sequence[str]) -> np.ndarray:
    """[N, 22]: a one, whether the row is exact, its edit distance and its length, then chrF's counts."""
    return np.array(
        [_row_counts(prediction, record.output) for prediction, record in zip(predictions, records, strict=True)]
    )


def count_copying(records: Sequence[Record]) -> np.ndarray:
    return count(records, [record.text for record in records])


@lru_cache(20_000)  # Tuning a threshold counts the same few predictions again and again.
def _row_counts(prediction: str, output: str) -> list[int]:
    # Past 20,000 characters this goes a stretch at a time, which can only overstate it.
    distance = sum(
        Levenshtein.distance(prediction[a], output[b], score_hint=64) for a, b in stretches(prediction, output)
    )
    # sacreBLEU has no public call for a row's counts. A test holds this to its `corpus_score`.
    ngrams = _CHRF._extract_corpus_statistics([prediction], [[output]])[0]
    return [1, prediction == output, distance, len(output), *ngrams]


def selection_metric(counts: np.ndarray) -> float:
    return Scores.of(counts).selection_metric


def _resampled(counts: np.ndarray, rows: int) -> list[Scores]:
    """A bootstrap. The seed is fixed, so two systems are drawn on the same rows."""
    rng, pool = np.random.default_rng(0), len(counts)
    draws = (np.bincount(rng.integers(pool, size=rows), minlength=pool) for _ in range(RESAMPLES))
    return [Scores.of((draw @ counts)[None]) for draw in draws]


def exact_match_interval(counts: np.ndarray) -> list[float]:
    """95%, by Wilson's method, which stays honest at 0 and 100."""
    rows, share, z = len(counts), counts[:, 1].mean(), 1.96
    spread = z * np.sqrt(share * (1 - share) / rows + z**2 / (4 * rows**2))
    return abs(100 * (share + z**2 / (2 * rows) + np.array([-spread, spread])) / (1 + z**2 / rows)).round(2).tolist()


def chrf_interval(counts: np.ndarray) -> list[float]:
    """95%, by a bootstrap that can also draw a wholly right row and a wholly wrong one.

    Without them, a few rows that agree would give an interval of no width. Agresti and Coull (1998) do so for a share.
    """
    extremes = np.tile(counts.mean(axis=0), (2, 1))
    wanted = extremes[0, 5::3].copy()  # chrF counts n-grams predicted, wanted and shared, for each n.
    extremes[:, 4::3], extremes[:, 6::3] = wanted, [wanted, 0 * wanted]
    drawn = _resampled(np.concatenate([counts[np.lexsort(counts.T)], extremes]), len(counts))  # In any order.
    return np.percentile([scores.chrf for scores in drawn], [2.5, 97.5]).round(2).tolist()


def intervals(counts: np.ndarray) -> Report:
    return {"exact_match": exact_match_interval(counts), "chrf": chrf_interval(counts)}


def surely_better(counts: np.ndarray, baseline: np.ndarray) -> bool:
    """Whether the gain is outside the 95% interval of a paired bootstrap (Koehn 2004). For what a report claims."""
    if not len(counts) or (counts != baseline).any(axis=1).sum() < FEWEST_TO_BE_SURE:
        return False
    ours, theirs = ([scores.selection_metric for scores in _resampled(side, len(side))] for side in (counts, baseline))
    return bool(np.percentile(np.subtract(ours, theirs), 2.5) > 0)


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
