"""A linear-chain CRF, so that a phrase is removed whole or not at all.

`scores[b, t, i, j]`, shaped [B, T, S, S], is the score for going from state i to state j at position t.
Every path starts from state 0.
"""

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
