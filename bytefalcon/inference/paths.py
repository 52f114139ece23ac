"""Reading the CRF's scores, which are laid out as in `model/crf.py`: [B, T, S, S], from state to state."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BEAM = 8
NOTHING = -1


class Writing(NamedTuple):
    """What each state would write at each position, as [B, T, S] numbers of words. NOTHING if it writes none."""

    first: np.ndarray
    last: np.ndarray


def marginals(scores: np.ndarray) -> np.ndarray:
    """[B, T, S] probabilities of each state, over all paths."""
    before = np.zeros(scores.shape[:3])
    before[:, 0] = scores[:, 0, 0]
    for t in range(1, scores.shape[1]):
        before[:, t] = _log_sum(before[:, t - 1, :, None] + scores[:, t], 1)
    through = before + _still_to_come(scores, _log_sum)
    return np.exp(through - _log_sum(through, 2)[..., None])


def best_path(scores: np.ndarray, writing: Writing, gains: np.ndarray) -> np.ndarray:
    """[B, T] states. A path also earns `gains[a, b]` wherever it writes word b next after word a, beginning from 0.

    That can reach back over any number of dropped pieces, which is beyond a CRF. So a few paths are carried along,
    ranked by the best that the CRF can still make of each. With no gains, the result is exact.
    """
    rows, length, size, _ = scores.shape
    to_come, row = _still_to_come(scores, np.max), np.arange(rows)[:, None]
    so_far, state, word = np.zeros((rows, 1)), np.zeros((rows, 1), int), np.zeros((rows, 1), int)
    choices = []
    for t in range(length):
        first = writing.first[:, t, None]
        longer = so_far[..., None] + scores[row, t, state] + gains[word[..., None], first] * (first != NOTHING)
        ranked = np.argsort(-(longer + to_come[:, t, None]).reshape(rows, -1), axis=1, kind="stable")[:, :BEAM]
        source, state = np.divmod(ranked, size)
        so_far, last = longer[row, source, state], writing.last[row, t, state]
        word = np.where(last == NOTHING, word[row, source], last)
        key = word * size + state
        so_far[np.tril(key[:, :, None] == key[:, None, :], -1).any(2)] = -np.inf  # It can never overtake its twin.
        choices.append((source, state))
    path, at = [], np.zeros((rows, 1), int)
    for source, state in reversed(choices):
        path.append(state[row, at])
        at = source[row, at]
    return np.concatenate(path[::-1], axis=1)


def _still_to_come(scores: np.ndarray, combine: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """[B, T, S] scores of the ways on from each state."""
    after = np.zeros(scores.shape[:3])
    for t in range(scores.shape[1] - 1, 0, -1):
        after[:, t - 1] = combine(scores[:, t] + after[:, t, None, :], 2)
    return after


def _log_sum(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis)) + top.squeeze(axis)
