"""How common each word is, whatever its case. Words are kept as hashes. Exports carry this file."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..runtime.arrays import from_text, to_text
from ..text.symbols import END, symbols

UNKNOWN, REAL = 1e-8, 1e-6  # The frequency of a word that is not listed, and the least of one that is taken as real.
STEP = 0.1  # Nats, between the levels that are stored.
MULTIPLIER = 1_000_003
SIEVE = 2**22  # Bits of a hash that nearly always show at once that it is of no real word.


def letters_of(words: Sequence[str]) -> np.ndarray:
    """The symbols of them all as uint32, without case, and with a zero after each word."""
    joined = "\0".join([*words, ""])
    if joined.count("\0") > len(words) or END in joined:
        joined = "\0".join([*(word.replace("\0", "?").replace(END, "?") for word in words), ""])
    return symbols(unicodedata.normalize("NFC", joined.casefold().replace("’", "'"))).astype(np.uint32)


def word_keys(words: Sequence[str]) -> np.ndarray:
    """A polynomial hash of each, as uint32. Saved models hold these, so it may never change."""
    if not len(letters := letters_of(words)):
        return letters
    ends = np.flatnonzero(letters == 0)
    starts = np.concatenate([[0], ends[:-1] + 1])
    to_come = (ends.repeat(ends - starts + 1) - np.arange(len(letters)) - 1).clip(0)
    powers = np.concatenate([[np.uint32(1)], np.full(to_come.max(), MULTIPLIER, np.uint32)]).cumprod(dtype=np.uint32)
    return np.add.reduceat(letters * powers[to_come], starts, dtype=np.uint32)


@dataclass(frozen=True, eq=False)
class Frequencies:
    keys: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # Sorted.
    levels: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))  # Steps above `UNKNOWN`.

    @classmethod
    def of(cls, shares: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Frequencies":
        """From the keys and frequencies of several sources, which add up."""
        keys, frequencies = map(np.concatenate, zip(*shares, strict=True))
        distinct, numbers = np.unique(keys, return_inverse=True)
        nats = np.log(np.bincount(numbers, frequencies, len(distinct)) / UNKNOWN)
        return cls(distinct, np.ceil(nats / STEP).clip(1, 255).astype(np.uint8))

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        if not len(self.keys):
            return np.full(keys.shape, UNKNOWN)
        at = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return UNKNOWN * np.exp(STEP * np.where(self.keys[at] == keys, self.levels[at], 0))

    def are_real(self, keys: np.ndarray) -> np.ndarray:
        """Quick where few are."""
        found = self._sieve[keys % SIEVE]
        found[found] = self.look_up(keys[found]) >= REAL
        return found

    @cached_property
    def _sieve(self) -> np.ndarray:
        sieve = np.zeros(SIEVE, bool)
        sieve[self.keys % SIEVE] = True
        return sieve

    def to_json(self) -> dict[str, Any]:
        return {"keys": to_text(self.keys, "<u4"), "levels": to_text(self.levels, "u1")}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Frequencies":
        return cls(from_text(saved["keys"], "<u4"), from_text(saved["levels"], "u1"))
