"""Reading the CRF's scores, which are laid out as in `model/crf.py`: [B, T, S, S], from state to state."""

from collections.abc import Callable

import numpy as np


def marginals(scores: np.ndarray) -> np.ndarray:
    """[B, T, S] probabilities of each state, over all paths."""
    through = _through_each_state(scores, _log_sum)
    return np.exp(through - _log_sum(through, 2)[..., None])


def best_path(scores: np.ndarray) -> np.ndarray:
    """[B, T] states. A tie goes to the lowest."""
    return _through_each_state(scores, np.max).argmax(2)


def _through_each_state(scores: np.ndarray, combine: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """[B, T, S] scores of the paths that pass through each state, by a sweep from either end."""
    before, after = np.zeros((2, *scores.shape[:3]))
    before[:, 0] = scores[:, 0, 0]
    for t in range(1, scores.shape[1]):
        before[:, t] = combine(before[:, t - 1, :, None] + scores[:, t], 1)
        after[:, -1 - t] = combine(scores[:, -t] + after[:, -t, None, :], 2)
    return before + after


def _log_sum(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis)) + top.squeeze(axis)
