"""Turning a model's own confidences into the chance that a result is right, by Platt scaling (Platt 1999)."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Belief(NamedTuple):
    """A Gaussian prior on a calibration's weights. With few records, the model is taken at its word."""

    weights: tuple[float, ...]
    firmness: tuple[float, ...]


OF_ROWS = Belief((0, 0.5, 0.5, 0, -1), (0.5, 3, 3, 0.5, 0.5))  # For `Proposal.evidence`.
OF_CHANGES = Belief((0, 1, -0.5), (2, 20, 2))  # For `changes.weighed`.
LEAST_BAR, MOST_BAR = 0.5, 0.95
TOLERATED_ROWS, TOLERATED_CHANGES = 0.03, 0.05  # The share of what is not marked that may be wrong.
WITH_MARGIN, FEW_MARKS = 0.02, 0.25  # A smaller such share of changes, and the share that may be marked to reach it.
FEWEST_FOR_ONE_MISS = 10  # Results. One miss among these shows no rate, and the model has since learned that record.
NEARLY_ALWAYS = 0.8
BINS = 10


def fit_weights(evidence: Sequence[Sequence[float]], right: Sequence[bool], belief: Belief = OF_ROWS) -> list[float]:
    """Logistic regression under a Gaussian prior. Each step minimises an upper bound, so none can overshoot."""
    prior, firmness = map(np.array, belief)
    x, y, weights = np.array(evidence, float).reshape(-1, len(prior)), np.array(right, float), prior
    for _ in range(200):
        z = np.abs(x @ weights).clip(1e-6)
        curvature = np.tanh(z / 2) / (2 * z)  # Jaakkola and Jordan 2000.
        weights = np.linalg.solve(x.T * curvature @ x + np.diag(firmness), x.T @ (y - 0.5) + firmness * prior)
    return weights.round(4).tolist()


def review_bar(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The lowest confidence above which few enough of these results are wrong. It takes over 30 to show that."""
    order = np.argsort(confidences)[::-1]
    sure, wrong = np.array(confidences)[order], ~np.array(right, bool)[order]
    passing = np.flatnonzero(wrong.cumsum() <= TOLERATED_ROWS * np.arange(1, len(wrong) + 1))
    if wrong.sum() <= (len(wrong) >= FEWEST_FOR_ONE_MISS) or len(wrong) - 1 in passing:
        return LEAST_BAR
    if not len(passing) or (passing[-1] + 1) * TOLERATED_ROWS < 1:
        return MOST_BAR
    return round(float(np.clip(sure[passing[-1] + 1] + 0.001, LEAST_BAR, MOST_BAR)), 4)


def change_bar(confidences: Sequence[float]) -> float:
    """The lowest above which few enough changes are expected to be wrong. That is steadier than a count of them.

    New texts are often harder than the held-out ones, so it leaves a margin where that takes few marks.
    """
    sure = np.sort(confidences)[::-1]
    expected = (1 - sure).cumsum() / np.arange(1, len(sure) + 1)
    at_most, with_margin = (int(np.count_nonzero(expected <= share)) for share in (TOLERATED_CHANGES, WITH_MARGIN))
    unmarked = max(with_margin, min(at_most, int((1 - FEW_MARKS) * len(sure))))
    if unmarked == len(sure):
        return LEAST_BAR
    return round(float(np.clip(sure[unmarked] + 0.001, LEAST_BAR, MOST_BAR)), 4)


def proven_keys(keys: Sequence[int], right: Sequence[bool]) -> list[int]:
    """Those of the groups of results that were all right, if the model is right so often that this is no luck."""
    if sum(right) < NEARLY_ALWAYS * len(right):
        return []
    troubled = {key for key, is_right in zip(keys, right, strict=True) if not is_right}
    return sorted(key for key, count in Counter(keys).items() if count > 1 and key not in troubled)


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The expected gap between confidence and accuracy, over ten bins of equal width (Naeini et al. 2015)."""
    sure = np.array(confidences)
    gaps = np.bincount((sure * BINS).astype(int).clip(max=BINS - 1), sure - np.array(right))
    return round(float(np.abs(gaps).sum() / len(sure)), 4)
