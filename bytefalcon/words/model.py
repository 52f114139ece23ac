"""What is known of the words that outputs are made of, and how far to trust it. Exports carry this file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..text.edits import words_of
from .bigrams import BigramModel
from .frequencies import REAL, UNKNOWN, Frequencies, word_keys
from .spelling import Spelling

VERSION = 1
USUAL = 1e-3  # A word of this frequency is no reason to write more words, or fewer.


class Weights(NamedTuple):
    """One for each sort of evidence about a candidate."""

    own: float = 1.0  # The log-probability that the model itself gives it.
    suggested: float = 0.0  # Whether it is a real word, one slip away from what the model would write.
    changed: float = 0.0
    changed_real: float = 0.0  # Whether it changes words that are real as they stand.
    frequency: float = 0.0  # From here on, what it adds to each of a text's `Totals`.
    unknown: float = 0.0
    strange: float = 0.0
    context: float = 0.0


class Totals(NamedTuple):
    """[N] sums over the words of N texts."""

    frequency: np.ndarray  # In nats above the usual.
    unknown: np.ndarray  # Those in no list,
    strange: np.ndarray  # and their runs of letters that no real word has.
    context: np.ndarray  # In nats: how well each follows the one before.


@dataclass(eq=False)
class WordModel:
    frequencies: Frequencies = field(default_factory=Frequencies)
    bigrams: BigramModel = field(default_factory=BigramModel)
    spelling: Spelling = field(default_factory=Spelling)
    language: str = ""  # Whose list from `wordfreq` it holds, if any.
    weights: Weights = field(default_factory=Weights)

    def are_real(self, texts: Sequence[str]) -> np.ndarray:
        """[N], True where every word of a text is."""
        distinct, running, owners = _numbered(texts)
        is_unreal = _are_words(distinct) & (self.frequencies.look_up(word_keys(distinct)) < REAL)
        return np.bincount(owners, is_unreal[running], len(texts)) == 0

    def totals(self, texts: Sequence[str]) -> Totals:
        distinct, running, owners = _numbered(texts)
        are_words, frequency = _are_words(distinct), self.frequencies.look_up(word_keys(distinct))
        is_unknown = are_words & (frequency == UNKNOWN)
        nats = np.where(are_words, np.log(frequency / USUAL), 0)
        strange = np.where(is_unknown, self.spelling.strangeness(distinct), 0)
        entries = np.array(self.bigrams.numbers(distinct), int)[running]
        context = np.where(np.diff(owners, prepend=-1) == 0, self.bigrams.gains[np.roll(entries, 1), entries], 0)
        columns = *(values[running] for values in (nats, is_unknown, strange)), context
        return Totals(*(np.bincount(owners, column, len(texts)) for column in columns))

    def to_json(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).to_json() for name in ("frequencies", "bigrams", "spelling")}
        return {"format_version": VERSION, "language": self.language, "weights": self.weights._asdict(), **parts}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "WordModel":
        return cls(
            Frequencies.from_json(saved["frequencies"]),
            BigramModel.from_json(saved["bigrams"]),
            Spelling.from_json(saved["spelling"]),
            saved["language"],
            Weights(**saved["weights"]),
        )


def _numbered(texts: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct words and marks. Then, for each as it comes, its number among those and that of its text."""
    split = list(map(words_of, texts))
    numbers = {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(split)))}
    running = np.fromiter(map(numbers.__getitem__, chain.from_iterable(split)), int)
    return list(numbers), running, np.arange(len(texts)).repeat(list(map(len, split)))


def is_word(piece: str) -> bool:
    """Numbers and marks are not. "2015season" is, and so is in no list."""
    return piece[:1].isalpha() or piece[-1:].isalpha()


def _are_words(pieces: Sequence[str]) -> np.ndarray:
    return np.array([is_word(piece) for piece in pieces], bool)
