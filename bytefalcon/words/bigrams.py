"""Which words follow which in clean text. Exports carry this file.

A model reads the text and not its own result, so alone it would leave "the the", or end a question on "of".
"""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

FEWEST_USES = 15  # A rarer word stands for all of its shape, as its own counts would say little.
MOST_WORDS, MOST_SHAPES = 900, 100
DISCOUNT = 0.8
USUAL_GAIN = 0.7  # Nats. Were it not taken off, every word that reads well would be a reason to drop none.
START, OTHER = 0, 1  # Entry `i` has number `i + 2`.


@dataclass(frozen=True)
class BigramModel:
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
        stream = np.array([token for output in outputs for token in (START, *map(number.get, output))], np.int64)
        size = len(named.entries) + 2
        counts = np.bincount(stream[:-1] * size + stream[1:], minlength=size**2)
        return cls(named.entries, zlib.compress(counts.astype("<u4").tobytes()))

    def numbers(self, words: Iterable[str]) -> list[int]:
        listed, known = list(words), self._known
        numbers = {word: known.get(word.lower()) or known.get(_shape(word), OTHER) for word in set(listed)}
        return list(map(numbers.__getitem__, listed))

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
