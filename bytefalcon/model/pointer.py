"""A writer's way to copy: each token near recall's anchor competes with the vocabulary to come next.

The lookup only follows a match, so it cannot say where to go on after a deletion. Nor would attention learn that, since
recall leaves it almost no mistakes to learn from. Saved writers depend on the reach.

Shapes are as in `layers.py`, with W for the places within reach and V for the vocabulary.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.model.causal import at
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.layers import Context, Linear
from bytefalcon.model.recall import Matches
from bytefalcon.model.sizes import POINTER_REACH, pointer_size

FLOOR = -60.0  # Keeps exponentials above zero, and clear of the denormal numbers that slow a CPU.


class Pointer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.eps = config.rms_norm_eps
        self.query, self.key = (Linear(config.hidden_size, pointer_size(config)) for _ in range(2))
        self.distance = Linear(config.hidden_size, len(POINTER_REACH))  # A score for each offset from the anchor.
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.distance.weight)

    def forward(
        self, h: Tensor, source: Tensor, recalled: Matches, context: Context, places: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`source` is [B, T, D], and `h` is at `places`. Returns W scores there, and the tokens they are for."""
        positions, keys = context.positions, self.key(F.rms_norm(source, source.shape[-1:], eps=self.eps))
        queries = self.query(h) / math.sqrt(keys.shape[-1])
        if places is not None:
            queries = torch.zeros_like(keys).flatten(0, 1).index_copy(0, places, queries[0]).view(keys.shape)
        if cache := context.cache:
            memory = cache.memory(self, keys, cache.capacity, keys.shape[-1])
            memory[torch.arange(len(keys), device=keys.device)[:, None], positions] = keys
            keys = memory[:, : cache.horizon]
        rows = torch.arange(keys.shape[0], device=h.device)[:, None]
        row, here, anchor = (
            at(places, each)[..., None] for each in torch.broadcast_tensors(rows, positions, recalled.anchor)
        )
        wanted = anchor + torch.arange(POINTER_REACH.start, POINTER_REACH.stop, device=h.device)
        spots = torch.minimum(wanted.clamp(min=0), here)  # [B, T, W]
        scores = at(places, queries @ keys.mT).gather(2, spots).float() + self.distance(h)
        # All of them together start as likely as one token, so a new model's loss is that of a blind guess.
        scores = (scores - math.log(len(POINTER_REACH))).masked_fill(spots != wanted, -math.inf)
        return scores, recalled.history.flatten()[row * keys.shape[1] + spots]


def with_copies(logits: Tensor, scores: Tensor, tokens: Tensor) -> Tensor:
    """[B, T, V] logits, where each token also has the odds of every place that holds it. The others are [B, T, W]."""
    top = torch.maximum(logits.amax(-1, keepdim=True), scores.amax(-1, keepdim=True)).detach()
    own, copied = ((each - top).clamp(min=FLOOR).exp() for each in (logits, scores))
    return own.scatter_add(2, tokens, copied).log() + top
