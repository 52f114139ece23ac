"""Drafts from a log-linear transducer, for texts of any length. Exports carry this file.

Shapes: N characters, M live hypotheses, A actions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from ...runtime.proposals import Pair, Propose, RunNetwork
from ...text.symbols import END
from ...training.batches import by_length
from ...words.choices import Draft, propose_from_drafts
from ...words.model import WordModel
from ..transducer.actions import Actions
from ..transducer.drafting import draft, written
from ..transducer.features import cuts
from ..transducer.search import Effort, Search, Spans
from .features import Features, history, read
from .weights import Table

WINDOW, BATCH_CHARACTERS = 256, 65_536  # Windows are searched side by side. Features reach across their cuts.
TEMPERATURE = 0.7  # Of a draw. A model of few examples spreads its doubt over errors that nobody makes.
ONE_PATH = Effort(width=1, margin=7.0, paths=1)


@dataclass(frozen=True)
class LogLinear:
    table: Table
    actions: Actions
    vowels: list[int]
    instructions: list[str]  # The commonest first, which stands in for any other.

    def drafts(self, words: WordModel, pairs: Sequence[Pair]) -> list[Draft]:
        known = set(self.instructions)
        asked = [(instruction if instruction in known else self.instructions[0], text) for instruction, text in pairs]
        made: dict[int, Draft] = {}
        for group in by_length([len(text) + 1 for _, text in asked], BATCH_CHARACTERS):
            made.update(zip(group, self._batch(words, [asked[at] for at in group]), strict=True))
        return [made[at] for at in range(len(pairs))]

    def drawn(self, pairs: Sequence[Pair]) -> list[str | None]:
        """A rewrite of each, at random."""
        seen = self._read(pairs)
        search = Search(_Drawing(self.table, seen, len(self.actions)), self.actions, seen.forms)
        stops = seen.starts + [len(text + END) for _, text in pairs]
        paths = search.paths(Spans.with_no_past(seen.starts, stops), ONE_PATH)
        return written(search, seen.text, paths, paths.first_steps)

    def to_json(self) -> dict[str, Any]:
        parts = {"table": self.table.to_json(), "actions": self.actions.to_json()}
        return {"instructions": self.instructions, "vowels": self.vowels, **parts}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "LogLinear":
        table, actions = Table.from_json(saved["table"]), Actions.from_json(saved["actions"])
        return cls(table, actions, saved["vowels"], saved["instructions"])

    def _read(self, pairs: Sequence[Pair]) -> Features:
        return read(pairs, self.vowels, shares=len(self.instructions) > 1)

    def _batch(self, words: WordModel, pairs: Sequence[Pair]) -> list[Draft]:
        seen = self._read(pairs)
        windows = [
            [range(start + low, start + high) for low, high in cuts(text + END, WINDOW)]
            for start, (_, text) in zip(seen.starts.tolist(), pairs, strict=True)
        ]
        search = Search(_Scorer(self.table, seen, len(self.actions)), self.actions, seen.forms)
        made = iter(draft(search, words, seen.text, list(chain.from_iterable(windows))))
        return [list(chain.from_iterable(islice(made, len(own)))) for own in windows]


class _Scorer:
    certain = 0.0

    def __init__(self, table: Table, seen: Features, size: int) -> None:
        self._table, self._anchors, self._size = table, seen.anchors, size
        self._rows = table.rows(seen.features)
        self._change = table.change[self._rows].sum(1)
        self._scores, self._is_scored = np.empty((len(self._rows), size), np.float32), np.zeros(len(self._rows), bool)

    def log_probs(self, pointer: np.ndarray, done: np.ndarray, written: np.ndarray, margin: float) -> np.ndarray:
        past = self._table.rows(history(self._anchors[pointer], done, written))
        odds = self._change[pointer] + self._table.change[past].sum(1)
        copying = -np.logaddexp(0, odds)
        log_probs = np.full((len(pointer), self._size), -np.inf, np.float32)
        if len(open_ := np.flatnonzero(odds > -margin)):
            scores = self._own_scores(pointer[open_]) + self._table.scores(past[open_], self._size).astype(np.float32)
            scores[:, 0] = -np.inf
            scores -= scores.max(1, keepdims=True)
            log_probs[open_] = scores + ((copying + odds)[open_] - np.log(np.exp(scores).sum(1)))[:, None]
        log_probs[:, 0] = copying
        return log_probs

    def _own_scores(self, pointer: np.ndarray) -> np.ndarray:
        """[M, A] from the characters' own features. Most characters are surely copied, and never need them."""
        if len(new := np.unique(pointer[~self._is_scored[pointer]])):
            self._scores[new], self._is_scored[new] = self._table.scores(self._rows[new], self._size), True
        return self._scores[pointer]


class _Drawing(_Scorer):
    """With Gumbel noise, the best action is a random draw."""

    def __init__(self, table: Table, seen: Features, size: int) -> None:
        super().__init__(table, seen, size)
        self._rng = np.random.default_rng(0)

    def log_probs(self, pointer: np.ndarray, done: np.ndarray, written: np.ndarray, margin: float) -> np.ndarray:
        log_probs = super().log_probs(pointer, done, written, margin)
        return log_probs / TEMPERATURE + self._rng.gumbel(size=log_probs.shape)


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    words = WordModel.from_json(facts["words"])
    return partial(propose_from_drafts, LogLinear.from_json(facts["loglinear"]).drafts, words)
