"""What a writer is told at each position besides its token: what came next the last time that the text ran so.

Most of a rewrite is copying, and attention takes a small model thousands of steps to discover how. This finds the
longest earlier match outright, so that the model starts from a guess and only learns when to leave it.
Saved writers depend on every detail here: a change needs a new model format version.

Shapes are as in `layers.py`, with N for the lengths of match.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bytefalcon.data.ids import CONTROL_COUNT, INSTRUCTION, OUTPUT, PAD, TEXT
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.layers import Context, beside
from bytefalcon.model.sizes import MATCH_LENGTHS

LOOKED_UP = slice(1, 5)  # The last 2, 3, 4 and 6 tokens also each pick a row of a table.
_MULTIPLIERS = np.array([pow(1_000_003, 7 + back, 2**40 - 87) for back in range(MATCH_LENGTHS[-1])])
_ENDS = np.array(MATCH_LENGTHS) - 1


class Recalled(NamedTuple):
    told: Tensor  # [B, T, D], to add to the tokens' embeddings.
    cursor: Tensor  # [B, T] the place of the guess.
    history: Tensor  # [B, S] the ids so far.


class Recall(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.guess_embedding = nn.Embedding(config.padded_vocab_size, config.hidden_size)
        self.length_embedding = nn.Embedding(1 + len(MATCH_LENGTHS), config.hidden_size)
        self.gram_embedding = nn.Embedding(config.feature_rows, config.hidden_size)
        nn.init.normal_(self.guess_embedding.weight, std=0.5)
        nn.init.normal_(self.length_embedding.weight, std=0.5)
        nn.init.zeros_(self.gram_embedding.weight)

    def forward(self, ids: Tensor, context: Context) -> Recalled:
        """`ids` is [B, T]. With no match, the guess is PAD."""
        positions, cache = context.positions.expand_as(ids), context.cache
        if cache is None:
            history = ids
            hashes = past = endings(ids, positions)
        else:
            memory = cache.memory(self, ids, cache.capacity, 1 + len(MATCH_LENGTHS))[:, : cache.horizon]
            rows, history, past = torch.arange(len(ids), device=ids.device)[:, None], memory[..., 0], memory[..., 1:]
            history[rows, positions] = ids
            past[rows, positions] = hashes = endings(history, positions)
        whole = not torch.compiler.is_exporting() and past.shape == hashes.shape
        length, place = match_by_sorting(hashes) if whole else match_plainly(hashes, past, positions)
        cursor = torch.minimum(place + 1, positions)
        guesses = torch.where(length > 0, history.gather(1, cursor), PAD)
        told = self.guess_embedding(guesses) + self.length_embedding(length)
        if rows_held := self.gram_embedding.num_embeddings:
            told = told + self.gram_embedding(hashes[..., LOOKED_UP] % rows_held).sum(2)
        return Recalled(told, cursor, history)


def endings(history: Tensor, positions: Tensor) -> Tensor:
    """[B, S] ids -> [B, T, N] hashes of the tokens that end at each position.

    ASCII letters lose their case. The instruction matches only itself, so an output starts from the text's first token.
    """
    instructing = ((history == INSTRUCTION).long() - (history == TEXT).long()).cumsum(1).gather(1, positions)
    back = positions[..., None] - torch.arange(len(_MULTIPLIERS), device=history.device)
    ids = history.gather(1, back.clamp(min=0).flatten(1)).view(back.shape) * (back >= 0)
    capital = (ids >= CONTROL_COUNT + ord("A")) & (ids <= CONTROL_COUNT + ord("Z"))
    ids = torch.where((ids == TEXT) | (ids == OUTPUT), CONTROL_COUNT + ord(" "), ids + 32 * capital)
    return (ids * beside(ids, _MULTIPLIERS)).cumsum(-1).index_select(2, beside(ids, _ENDS)) + instructing[..., None]


def match_plainly(hashes: Tensor, past: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """[B, T] how many of the lengths match at the best earlier place in `past` [B, S, N], and the first such place."""
    earlier = torch.arange(past.shape[1], device=past.device) < positions[..., None]
    length, place = ((hashes[:, :, None] == past[:, None]).sum(-1, dtype=torch.int32) * earlier).max(-1)
    return length.long(), place


def match_by_sorting(hashes: Tensor) -> tuple[Tensor, Tensor]:
    """The same for whole rows, without comparing every position with every other."""
    ranked, order = hashes.mT.contiguous().sort(stable=True)
    here = torch.arange(hashes.shape[1], device=hashes.device)
    group_starts = ((ranked != ranked.roll(1, -1)) * here).cummax(-1).values
    firsts = order.scatter(2, order, order.gather(2, group_starts))  # [B, N, T]
    length = (firsts < here).sum(1)
    return length, firsts.gather(1, (length[:, None] - 1).clamp(min=0))[:, 0] * (length > 0)
