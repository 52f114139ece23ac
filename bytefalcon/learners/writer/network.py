"""The writer's network: blocks between an n-gram lookup and a pointer.

Shapes are as in `layers.py`, with W for the places within the pointer's reach and V for the vocabulary.
"""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from ...nn.blocks import Block
from ...nn.config import ModelConfig
from ...nn.fused import rms_norm
from ...nn.layers import Context, FeedForward, Linear, norm
from .causal import CausalNetwork, at
from .config import POINTER_REACH, WriterConfig, pointer_size
from .experts import Experts
from .ngrams import Matches, NgramLookup

FLOOR = -60.0  # Keeps exponentials above zero, and clear of the denormal numbers that slow a CPU.


class Writer(CausalNetwork):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.padded_vocab_size, config.hidden_size)
        self.recall = NgramLookup(config)  # Saved weights have it under this name.
        self.blocks = nn.ModuleList(
            Block(config, layer, Experts if config.experts else FeedForward)
            for layer in range(config.num_hidden_layers)
        )
        self.final_norm = norm(config)
        heads = 1 + config.heads_ahead
        self.heads = nn.ModuleList(Linear(config.hidden_size, config.padded_vocab_size) for _ in range(heads))
        self.pointer = Pointer(config)
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def predict(self, ids: Tensor, context: Context, places: Tensor | None, ahead: int = 0) -> list[Tensor]:
        """With no cache, a row's `places` must be neighbours."""
        matches, last = self.recall(ids, context), len(self.blocks) - self.config.output_layers - 1
        h = self.token_embedding(ids) + matches.told
        for block in self.blocks[:last]:
            h = block(h, context)
        source = h
        if places is None or context.cache or self.config.experts:
            for block in self.blocks[last:]:
                h = block(h, context)
            h = at(places, h)
        else:
            h = self._sparing_the_prompt(h, context, places, last)
        h = self.final_norm(h)
        logits = [head(h) for head in self.heads[: 1 + ahead]]
        logits[0] = with_copies(logits[0].float(), *self.pointer(h, source, matches, context, places))
        return [own[..., : self.config.vocab_size] for own in logits]

    def is_hidden_matrix(self, name: str) -> bool:
        return super().is_hidden_matrix(name) and not name.endswith("router.weight")

    def share_of_tokens(self, name: str) -> float:
        return self.config.experts_per_token / self.config.experts if ".experts." in name else 1.0

    def _sparing_the_prompt(self, h: Tensor, context: Context, places: Tensor, last: int) -> Tensor:
        """[B, T, D] -> [1, N, D], from block `last` on. Past it, a place depends only on the few just before it.

        So the rows' places are laid end to end, each row's after as many as the convolutions can reach.
        """
        config, (rows, length, _) = self.config, h.shape
        reach = config.output_layers * (config.conv_kernel_size - 1)
        row, column = places // length, places % length
        firsts = row.new_full((rows,), length).scatter_reduce(0, row, column, "amin")
        each_row, stride = torch.arange(rows, device=h.device), length + reach
        leads = (each_row * stride + firsts)[:, None] + torch.arange(reach, device=h.device)
        laid = torch.cat([leads.flatten(), row * stride + column + reach]).sort().values
        columns = laid % stride - reach  # Below zero, before the row began.
        h = self.blocks[last](h, context, laid // stride * length + columns.clamp(min=0))
        for block in self.blocks[last + 1 :]:
            h = block(h, replace(context, real=(columns >= 0)[None]))
        return at(torch.arange(len(places), device=h.device) + reach * (row + 1), h)


class Pointer(nn.Module):
    """A way to copy, after Merity et al. 2017: each token near the anchor competes with the vocabulary to come next.

    The lookup only follows a match, so it cannot say where to go on after a deletion. Nor would attention learn that,
    since the lookup leaves it almost no mistakes to learn from. Saved writers depend on the reach.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.eps = config.rms_norm_eps
        self.query, self.key = (Linear(config.hidden_size, pointer_size(config)) for _ in range(2))
        self.distance = Linear(config.hidden_size, len(POINTER_REACH))  # A score for each offset from the anchor.
        nn.init.zeros_(self.query.weight)
        nn.init.zeros_(self.distance.weight)

    def forward(
        self, h: Tensor, source: Tensor, matches: Matches, context: Context, places: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`source` is [B, T, D], and `h` is at `places`. Returns W scores there, and the tokens they are for."""
        positions, keys = context.positions, self.key(rms_norm(source, source.new_ones(source.shape[-1]), self.eps))
        queries = self.query(h) / math.sqrt(keys.shape[-1])
        if places is not None:
            queries = torch.zeros_like(keys).flatten(0, 1).index_copy(0, places, queries[0]).view(keys.shape)
        if cache := context.cache:
            memory = cache.memory(self, keys, cache.capacity, keys.shape[-1])
            memory[torch.arange(len(keys), device=keys.device)[:, None], positions] = keys
            keys = memory[:, : cache.horizon]
        rows = torch.arange(keys.shape[0], device=h.device)[:, None]
        row, here, anchor = (
            at(places, values)[..., None] for values in torch.broadcast_tensors(rows, positions, matches.anchor)
        )
        wanted = anchor + torch.arange(POINTER_REACH.start, POINTER_REACH.stop, device=h.device)
        spots = torch.minimum(wanted.clamp(min=0), here)  # [B, T, W]
        scores = at(places, queries @ keys.mT).gather(2, spots).float() + self.distance(h)
        # All of them together start as likely as one token, so a new model's loss is that of a blind guess.
        scores = (scores - math.log(len(POINTER_REACH))).masked_fill(spots != wanted, -math.inf)
        return scores, matches.history.flatten()[row * keys.shape[1] + spots]


def with_copies(logits: Tensor, scores: Tensor, tokens: Tensor) -> Tensor:
    """[B, T, V] logits, where a token also gets the mass of each place that holds it. The others are [B, T, W]."""
    top = torch.maximum(logits.amax(-1, keepdim=True), scores.amax(-1, keepdim=True)).detach()
    own, copied = ((side - top).clamp(min=FLOOR).exp() for side in (logits, scores))
    return own.scatter_add(2, tokens, copied).log() + top


def build_exported(facts: dict[str, Any]) -> Writer:
    return Writer(WriterConfig(**facts["shape"]))
