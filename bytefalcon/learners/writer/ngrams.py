"""What a writer is told at each position besides its token: what came next the last time that the text ran so.

Most of a rewrite is copying, and attention takes a small model thousands of steps to discover how. This finds the
longest earlier match outright, so that the model starts from a guess and only learns when to leave it.
Just after an edit that match is short, and may be anywhere. So a second guess comes from near the anchor, which is
where the last long match with the text ended.
Saved writers depend on every detail here: a change needs a new model format version.

Shapes are as in `layers.py`, with N for the lengths of match.
"""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...nn.config import ModelConfig
from ...nn.layers import Constant, Context
from ...packing.framing import CONTROL_COUNT, INSTRUCTION, OUTPUT, PAD, TEXT
from .config import MATCH_LENGTHS

LOOKED_UP = slice(1, 5)  # The last 2, 3, 4 and 6 tokens also each pick a row of a table.
SURE = MATCH_LENGTHS.index(8) + 1  # A match of so many of the lengths moves the anchor.
NEAR = 32  # Tokens past the anchor.
_MULTIPLIERS = Constant(np.array([pow(1_000_003, 7 + back, 2**40 - 87) for back in range(MATCH_LENGTHS[-1])]))
_ENDS = Constant(np.array(MATCH_LENGTHS) - 1)


class Matches(NamedTuple):
    told: Tensor  # [B, T, D], to add to the tokens' embeddings.
    anchor: Tensor  # [B, T] the place after the last long match.
    history: Tensor  # [B, S] the ids so far.


class NgramLookup(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.guess_embedding = nn.Embedding(2 * config.padded_vocab_size, config.hidden_size)
        self.length_embedding = nn.Embedding((1 + len(MATCH_LENGTHS)) ** 2, config.hidden_size)
        self.gram_embedding = nn.Embedding(config.feature_rows, config.hidden_size)
        nn.init.normal_(self.guess_embedding.weight, std=0.4)
        nn.init.normal_(self.length_embedding.weight, std=0.5)
        nn.init.zeros_(self.gram_embedding.weight)

    def forward(self, ids: Tensor, context: Context) -> Matches:
        """`ids` is [B, T]. With no match, the first guess is PAD."""
        positions, cache = context.positions.expand_as(ids), context.cache

        def so_far(new: Tensor, columns: int | slice) -> Tensor:
            """[B, T, ...] -> [B, S, ...], after what earlier calls kept in those columns."""
            if cache is None:
                return new
            memory = cache.memory(self, ids, cache.capacity, 2 + len(MATCH_LENGTHS))[:, : cache.horizon, columns]
            memory[torch.arange(len(ids), device=ids.device)[:, None], positions] = new
            return memory

        history = so_far(ids, 0)
        hashes, written = endings(history, positions), (history == OUTPUT).long().cumsum(1) > 0
        past = so_far(hashes, slice(2, None))
        whole = not torch.compiler.is_exporting() and past.shape == hashes.shape
        length, place = match_by_sorting(hashes, written) if whole else match_plainly(hashes, past, written, positions)
        sure = (length >= SURE) & ~written.gather(1, place)
        anchor = _latest(so_far((place + 1) * sure, 1)).gather(1, positions)
        near_length, near_place = match_near(hashes, past, written, anchor, positions)
        guess, near_guess = (history.gather(1, torch.minimum(found + 1, positions)) for found in (place, near_place))
        told = (
            self.guess_embedding(2 * torch.where(length > 0, guess, PAD))
            + self.guess_embedding(2 * near_guess + 1)
            + self.length_embedding(length * (1 + len(MATCH_LENGTHS)) + near_length)
        )
        if rows_held := self.gram_embedding.num_embeddings:
            told = told + self.gram_embedding(hashes[..., LOOKED_UP] % rows_held).sum(2)
        return Matches(told, anchor, history)


def endings(history: Tensor, positions: Tensor) -> Tensor:
    """[B, S] ids -> [B, T, N] hashes of the tokens that end at each position.

    ASCII letters lose their case. No hash reaches back past the start of its text or output, so an output starts
    from the text's first token. The instruction matches only itself.
    """
    opens = (history == TEXT) | (history == OUTPUT)
    capital = (history >= CONTROL_COUNT + ord("A")) & (history <= CONTROL_COUNT + ord("Z"))
    folded = torch.where(opens, CONTROL_COUNT + ord(" "), history + 32 * capital)
    back = positions[..., None] - torch.arange(MATCH_LENGTHS[-1], device=history.device)
    ids, part = (
        values.gather(1, back.clamp(min=0).flatten(1)).view(back.shape) for values in (folded, opens.long().cumsum(1))
    )
    terms = ids * ((back >= 0) & (part == part[..., :1])) * _MULTIPLIERS.beside(ids)
    instructing = ((history == INSTRUCTION).long() - (history == TEXT).long()).cumsum(1).gather(1, positions)
    return terms.cumsum(-1).index_select(2, _ENDS.beside(ids)) + instructing[..., None]


def match_plainly(hashes: Tensor, past: Tensor, written: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
    """[B, T] how many of the lengths match at the best earlier places in `past` [B, S, N], and one of those places.

    The nth time that the output (`written`, [B, S]) holds a phrase, it is the text's nth place, or its last. Were it
    always the first, a text that repeats itself would send the writer round in circles.
    """
    earlier = torch.arange(past.shape[1], device=past.device) < positions[..., None]
    lengths = (hashes[:, :, None] == past[:, None]).sum(-1, dtype=torch.int32) * earlier  # [B, T, S]
    length = lengths.amax(-1).long()
    best = (lengths == length[..., None]) & earlier
    turn = _turn(best.sum(-1), (best & written[:, None]).sum(-1))
    return length, (best.long().cumsum(-1) <= turn[..., None]).sum(-1) * (length > 0)


def match_by_sorting(hashes: Tensor, written: Tensor) -> tuple[Tensor, Tensor]:
    """The same for whole rows, without comparing every position with every other."""
    ranked, order = hashes.mT.contiguous().sort(stable=True)  # [B, N, T]
    here = torch.arange(hashes.shape[1], device=hashes.device)
    group_starts = ((ranked != ranked.roll(1, -1)) * here).cummax(-1).values
    in_output = written[:, None].expand_as(order).gather(2, order).long()
    before = in_output.cumsum(-1) - in_output
    turns = _turn(here - group_starts, before - before.gather(2, group_starts))
    places = order.scatter(2, order, order.gather(2, group_starts + turns))
    length = (places < here).sum(1)
    return length, places.gather(1, (length[:, None] - 1).clamp(min=0))[:, 0] * (length > 0)


def match_near(
    hashes: Tensor, past: Tensor, written: Tensor, anchor: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor]:
    """The first of the longest short matches in the text, from the anchor on. With none, just before the anchor."""
    start = (anchor - 1).clamp(min=0)
    wanted = start[..., None] + torch.arange(NEAR, device=anchor.device)
    spots = torch.minimum(wanted, positions[..., None]).flatten(1)
    equal = (past[..., n].gather(1, spots).view(wanted.shape) == hashes[..., n, None] for n in range(SURE))
    in_text = (wanted < positions[..., None]) & ~written.gather(1, spots).view(wanted.shape)
    length, offset = (sum(matches.int() for matches in equal) * in_text).max(-1)
    return length.long(), start + offset


def _latest(marks: Tensor) -> Tensor:
    """[B, S]: each zero becomes the last mark before it. ONNX has no `cummax`."""
    count = (marks > 0).long().cumsum(1)
    return F.pad(torch.zeros_like(marks), (0, 1)).scatter(1, count * (marks > 0), marks).gather(1, count)


def _turn(matches: Tensor, in_output: Tensor) -> Tensor:
    return torch.minimum(in_output, matches - in_output - 1).clamp(min=0)
