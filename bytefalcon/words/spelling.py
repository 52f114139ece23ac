"""How real words are spelled, and which are one slip away from a word that is not. Exports carry this file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..runtime.arrays import from_text, to_text
from ..text.symbols import symbols
from .frequencies import MULTIPLIER, Frequencies, letters_of

MOST_LETTERS, SURVEYED = 40, 5000  # Of the alphabet, and the words that it is taken from.
SHORTEST, LONGEST = 2, 30  # Letters of a word that may have a slip.
RUN_BITS = 20

_POWERS = np.array([pow(MULTIPLIER, exponent, 2**32) for exponent in range(LONGEST + 1)], np.uint32)
_INVERSE = np.uint32(pow(MULTIPLIER, -1, 2**32))


@dataclass(frozen=True, eq=False)
class Spelling:
    alphabet: str = ""  # The commonest letters.
    runs: np.ndarray = field(default_factory=lambda: np.zeros(2**RUN_BITS, bool))  # True at the hashes of `_runs`.

    @classmethod
    def of(cls, words: Sequence[str]) -> "Spelling":
        """From distinct real words, in lower case."""
        letters = Counter(filter(str.isalpha, "".join(words[:SURVEYED]))).most_common(MOST_LETTERS)
        spelling = cls("".join(letter for letter, _ in letters))
        for _, hashes in _runs(words):
            spelling.runs[hashes] = True
        return spelling

    def beside(self, other: "Spelling") -> "Spelling":
        alphabet = "".join(dict.fromkeys(self.alphabet + other.alphabet))[:MOST_LETTERS]
        return Spelling(alphabet, self.runs | other.runs)

    def strangeness(self, words: Sequence[str]) -> np.ndarray:
        """[N] counts of each word's runs of letters that no real word has."""
        return np.sum([np.bincount(owners, ~self.runs[hashes], len(words)) for owners, hashes in _runs(words)], axis=0)

    def near_words(self, words: Sequence[str], frequencies: Frequencies) -> list[set[str]]:
        """For each, the real ones with a letter more, a letter fewer, or another letter in one place."""
        found: list[set[str]] = [set() for _ in words]
        tried = [at for at, word in enumerate(words) if _may_have_a_slip(word)]
        if not (tried and self.alphabet):
            return found
        owners, places, keys = _slips([words[at].casefold() for at in tried], symbols(self.alphabet))
        slips = [*((letter, taken) for taken in (0, 1) for letter in self.alphabet), ("", 1)]
        rows, columns = frequencies.are_real(keys).nonzero()
        for owner, place, column in zip(owners[rows].tolist(), places[rows].tolist(), columns.tolist(), strict=True):
            word, (letter, taken) = words[tried[owner]], slips[column]
            if place + taken <= len(word):
                found[tried[owner]].add(_cased_like(word, word[:place] + letter + word[place + taken :]))
        return found

    def to_json(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet, "runs": to_text(np.packbits(self.runs), "u1")}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Spelling":
        return cls(saved["alphabet"], np.unpackbits(from_text(saved["runs"], "u1"), count=2**RUN_BITS).view(bool))


def _runs(words: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For runs of two, three and four: the word that each is in, and its hash. A word's ends count as letters."""
    letters = np.pad(letters_of(words), (1, 0))
    owners, packed, is_whole = (letters == 0).cumsum() - 1, letters, np.ones(len(letters), bool)
    for size in 2, 3, 4:
        packed = packed[:-1] << 8 | letters[size - 1 :]
        is_whole = is_whole[:-1] & (owners[size - 2 : -1] == owners[: 1 - size])
        yield owners[: 1 - size][is_whole], (packed[is_whole] + size) * np.uint32(0x9E3779B1) >> 32 - RUN_BITS


def _may_have_a_slip(word: str) -> bool:
    return word.isalpha() and SHORTEST <= len(word) == len(word.casefold()) <= LONGEST


def _slips(words: Sequence[str], alphabet: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each place before or after a letter: its word, its number there, and the `word_keys` of the slips at it.

    Those are each letter put in, each put in place of the next, and the next left out. Nothing is spelled out, as a
    polynomial hash follows from those of a word's two halves.
    """
    sizes, letters = np.array([len(word) + 1 for word in words]), alphabet.astype(np.uint32)
    owners, starts = np.arange(len(words)).repeat(sizes), sizes.cumsum() - sizes
    places = np.arange(len(owners)) - starts[owners]
    left = sizes[owners] - 1 - places
    own = symbols("\0".join([*words, ""])).astype(np.uint32) * _POWERS[left - 1]
    running = own.cumsum(dtype=np.uint32) - own
    head = running - running[starts][owners]
    tail = np.add.reduceat(own, starts, dtype=np.uint32)[owners] - head
    inserted = (head * np.uint32(MULTIPLIER) + tail)[:, None] + letters * _POWERS[left, None]
    replaced = (head + tail - own)[:, None] + letters * _POWERS[left - 1, None]
    return owners, places, np.column_stack([inserted, replaced, head * _INVERSE + tail - own])


def _cased_like(word: str, other: str) -> str:
    return other.upper() if word.isupper() else other.capitalize() if word[0].isupper() else other.lower()
