"""Turning a model's own confidences into the chance that a result is right, by Platt scaling (Platt 1999)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

PRIOR = np.array([0, 0.5, 0.5, 0, -1])  # For `Proposal.evidence`. With few records, the model is taken at its word.
FIRMNESS = np.array([0.5, 3, 3, 0.5, 0.5])
LEAST_BAR, MOST_BAR, TOLERATED = 0.5, 0.95, 0.01
FEWEST_FOR_ONE_MISS = 10  # Results. One miss among these shows no rate, and the model has since learned that record.
NEARLY_ALWAYS = 0.8
BINS = 10


def fit_weights(evidence: Sequence[Sequence[float]], right: Sequence[bool]) -> list[float]:
    """Logistic regression under a Gaussian prior. Each step minimises an upper bound, so none can overshoot."""
    x, y, weights = np.array(evidence, float), np.array(right, float), PRIOR
    for _ in range(200):
        z = np.abs(x @ weights).clip(1e-6)
        curvature = np.tanh(z / 2) / (2 * z)  # Jaakkola and Jordan 2000.
        weights = np.linalg.solve(x.T * curvature @ x + np.diag(FIRMNESS), x.T @ (y - 0.5) + FIRMNESS * PRIOR)
    return weights.round(4).tolist()


def review_bar(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """The lowest confidence above which 99 in 100 of these results are right. It takes 100 to show that."""
    order = np.argsort(confidences)[::-1]
    sure, wrong = np.array(confidences)[order], ~np.array(right, bool)[order]
    passing = np.flatnonzero(wrong.cumsum() <= TOLERATED * np.arange(1, len(wrong) + 1))
    if wrong.sum() <= (len(wrong) >= FEWEST_FOR_ONE_MISS) or len(wrong) - 1 in passing:
        return LEAST_BAR
    if not len(passing) or (passing[-1] + 1) * TOLERATED < 1:
        return MOST_BAR
    return round(float(np.clip(sure[passing[-1] + 1] + 0.001, LEAST_BAR, MOST_BAR)), 4)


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
