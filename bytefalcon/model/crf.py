"""A linear-chain CRF, so that a phrase is removed whole or not at all.

`scores[b, t, i, j]`, shaped [B, T, S, S], is the score for going from state i to state j at position t.
Every path starts from state 0.
"""

from collections.abc import Callable

import torch
from torch import Tensor

IMPOSSIBLE = -1e4  # Finite, so that no gradient is NaN.


def hold_still(scores: Tensor, real: Tensor) -> Tensor:
    """Where `real` [B, T] is False, a path can only stay in its state, at no cost."""
    stay = (1 - torch.eye(scores.shape[-1], device=scores.device)) * IMPOSSIBLE
    return torch.where(real[..., None, None], scores, stay)


def path_loss(scores: Tensor, states: Tensor) -> Tensor:
    """[B] negative log-probabilities of the paths `states` [B, T]."""
    previous = torch.nn.functional.pad(states[:, :-1], (1, 0))
    moves = previous * scores.shape[-1] + states
    return log_partition(scores) - scores.flatten(2).take_along_dim(moves[..., None], dim=2).sum((1, 2))


def log_partition(scores: Tensor) -> Tensor:
    """[B]. Neighbours are merged in pairs, which takes log T steps where a sweep takes T."""
    while (length := scores.shape[1]) > 1:
        left, right = scores[:, : length - length % 2].unflatten(1, (-1, 2)).unbind(2)
        merged = (left[..., None] + right[..., None, :, :]).logsumexp(-2)
        scores = torch.cat([merged, scores[:, -1:]], dim=1) if length % 2 else merged
    return scores[:, 0, 0].logsumexp(-1)


def marginals(scores: Tensor) -> Tensor:
    """[B, T, S] probabilities of each state, over all paths."""
    return _through_each_state(scores, torch.logsumexp).softmax(-1)


def best_path(scores: Tensor) -> Tensor:
    """[B, T] states. A tie goes to the lowest."""
    return _through_each_state(scores, torch.amax).argmax(-1)


def _through_each_state(scores: Tensor, combine: Callable[[Tensor, int], Tensor]) -> Tensor:
    """[B, T, S] scores of the paths that pass through each state, by a sweep from either end."""
    steps = scores.unbind(1)
    before, after = [steps[0][:, 0]], [torch.zeros_like(steps[0][:, 0])]
    for forward, backward in zip(steps[1:], steps[:0:-1], strict=True):
        before.append(combine(before[-1][:, :, None] + forward, 1))
        after.append(combine(backward + after[-1][:, None, :], 2))
    return torch.stack(before, 1) + torch.stack(after[::-1], 1)
