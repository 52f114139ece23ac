"""What an editor chooses from: the states that edits fall into, the phrases and changes that it has learned, and a
bigram model to choose between edits that are close.
"""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...text.edits import DROP, KEEP, NO_EDIT, TURKISH, Change, Edit, Piece, as_read, split

FEWEST_USES = 15  # A rarer word stands for all of its shape, as its own counts would say little.
MOST_WORDS, MOST_SHAPES = 900, 100
DISCOUNT = 0.8
USUAL_GAIN = 0.7  # Nats. Were it not taken off, every word that reads well would be a reason to drop none.
START, OTHER = 0, 1  # Entry `i` has number `i + 2`.

# Keeping has two states, before and after the first edit, so that a path knows whether it has made one.
UNTOUCHED, KEPT, DROPPED, CHANGED, PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED = range(STATES := 7)
WITH_PHRASE = (PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED)
WITH_CHANGE = (CHANGED, PHRASE_CHANGED)
WITH_DROP = (DROPPED, PHRASE_DROPPED)

UNKNOWN = 0  # The label of a phrase or change outside the vocabulary: learned as such, and never made.


@dataclass(frozen=True)
class BigramModel:
    """Which words follow which in a corpus's outputs.

    An editor reads the text and never its own result, so alone it would leave "the the", or end a question on "of".
    """

    entries: tuple[str, ...] = ()  # Common words, then shapes.
    pairs: bytes = b""  # Compressed [V, V] little-endian uint32: how often the column follows the row.

    @classmethod
    def of(cls, outputs: Sequence[Sequence[str]]) -> "BigramModel":
        uses = Counter(word for output in outputs for word in output)
        lower: Counter[str] = Counter()
        for word, count in uses.items():
            lower[word.lower()] += count
        common = {word for word, count in lower.most_common(MOST_WORDS) if count >= FEWEST_USES}
        shapes = Counter(_shape(word) for word in uses if word.lower() not in common)
        named = cls((*sorted(common), *(shape for shape, _ in shapes.most_common(MOST_SHAPES))))
        number = dict(zip(uses, named.numbers(uses), strict=True))
        stream = np.array([each for output in outputs for each in (START, *map(number.get, output))], np.int64)
        size = len(named.entries) + 2
        counts = np.bincount(stream[:-1] * size + stream[1:], minlength=size**2)
        return cls(named.entries, zlib.compress(counts.astype("<u4").tobytes()))

    def numbers(self, words: Iterable[str]) -> list[int]:
        listed, known = list(words), self._known
        each = {word: known.get(word.lower()) or known.get(_shape(word), OTHER) for word in set(listed)}
        return list(map(each.__getitem__, listed))

    @cached_property
    def gains(self) -> np.ndarray:
        """[V, V] nats by which the column is likelier after the row than anywhere, by absolute discounting."""
        if not self.pairs:
            return np.zeros((2, 2), np.float32)
        counts = np.frombuffer(zlib.decompress(self.pairs), "<u4").reshape(len(self.entries) + 2, -1).astype(np.float32)
        anywhere = (counts.sum(0) + 1) / (counts.sum() + len(counts))
        weights = (counts - DISCOUNT).clip(0) + DISCOUNT * (counts > 0).sum(1, keepdims=True).clip(1) * anywhere
        return np.log(weights / weights.sum(1, keepdims=True) / anywhere) - USUAL_GAIN

    def to_json(self) -> dict[str, Any]:
        return {"entries": list(self.entries), "pairs": base64.b64encode(self.pairs).decode()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "BigramModel":
        return cls(tuple(saved["entries"]), base64.b64decode(saved["pairs"]))

    @cached_property
    def _known(self) -> dict[str, int]:
        return {entry: number for number, entry in enumerate(self.entries, 2)}


def _shape(word: str) -> str:
    """It begins with a space, which no word does."""
    return " A" if word[:1].isupper() else " 0" if word[:1].isdigit() else f" -{word[-1:]}"


def can_follow(previous: int, state: int) -> bool:
    return state > KEPT or (previous == UNTOUCHED) == (state == UNTOUCHED)


def path(edits: Sequence[Edit]) -> list[int]:
    states, keeping = [], UNTOUCHED
    for edit in edits:
        if edit == NO_EDIT:
            states.append(keeping)
        else:
            keeping = KEPT
            plain = KEPT if edit.change == KEEP else DROPPED if edit.change == DROP else CHANGED
            states.append(plain + (PHRASE_KEPT - KEPT if edit.phrase else 0))
    return states


@dataclass(frozen=True)
class Vocabulary:
    """Entry `i` of either list has label `i + 1`. Lists only ever grow, so a label keeps its meaning."""

    phrases: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()  # Other than KEEP and DROP.
    bigrams: BigramModel = field(default_factory=BigramModel)
    composes: bool = True  # False for an editor that was trained on words as they are encoded.

    def read(self, pieces: Sequence[Piece]) -> Sequence[Piece]:
        """As the network is to see them."""
        if not self.composes:
            return pieces
        return [each if each.word.isascii() else Piece(each.space, as_read(each.word)) for each in pieces]

    @cached_property
    def made(self) -> tuple[Change, ...]:
        """The changes as they are made. Where the examples dot a capital i, every change of case does."""
        turkish = any(change.how.endswith(TURKISH) for change in self.changes)
        return tuple(change.in_turkish() for change in self.changes) if turkish else self.changes

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        phrases, changes = dict.fromkeys(self.phrases + other.phrases), dict.fromkeys(self.changes + other.changes)
        return Vocabulary(tuple(phrases), tuple(changes), other.bigrams)

    @cached_property
    def phrase_labels(self) -> dict[str, int]:
        return {phrase: label for label, phrase in enumerate(self.phrases, 1)}

    @cached_property
    def change_labels(self) -> dict[Change, int]:
        return {change: label for label, change in enumerate(self.changes, 1)}

    @cached_property
    def phrase_ends(self) -> np.ndarray:
        """[labels, 2] the numbers that `bigrams` has for each phrase's first and last word."""
        phrases = (
            self.bigrams.numbers(piece.word for piece in split(phrase)[:-1]) or [OTHER] for phrase in self.phrases
        )
        return np.array([(OTHER, OTHER), *((words[0], words[-1]) for words in phrases)])

    def to_json(self) -> dict[str, Any]:
        changes = [change._asdict() for change in self.changes]
        facts = {"fluency": self.bigrams.to_json(), "composes": self.composes}
        return {"phrases": list(self.phrases), "changes": changes, **facts}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Vocabulary":
        changes = tuple(Change(**change) for change in saved["changes"])
        return cls(
            tuple(saved["phrases"]), changes, BigramModel.from_json(saved["fluency"]), saved.get("composes", False)
        )
