"""What the beam search knows besides the network, from counting the corpus. Exports carry this file.

An action that a character has seldom had costs something, which reins in a network that has learned a freak change by
heart. So does a word that no output holds, which turns "wll" into "will" where the network is in two minds.
"""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from .actions import SYMBOLS, symbols

ACTION_WEIGHT, UNKNOWN_WORD = 0.5, 2.0  # The second is in nats.
ATTESTED = 10  # Uses at a character, by which an action is half believed.
MOST_WORDS = 100_000

Hash = TypeVar("Hash", int, np.ndarray)

# What each symbol adds to a word's hash, or 0 if it ends the word. Beyond ASCII, symbols cannot tell.
_LETTERS = np.array([at if at > 127 else ord(chr(at).lower()) * chr(at).isalnum() for at in range(SYMBOLS)], np.uint64)


class Priors:
    def __init__(self, uses: np.ndarray, words: np.ndarray) -> None:
        """`uses` [SYMBOLS, A] counts each action at each symbol. `words` are sorted hashes, with 0 for no word."""
        self._uses, self._words = uses, words
        spread = ((uses > 0).sum(0) + 0.01) ** 2  # What many characters undergo, a new one may.
        self._actions = np.log((uses + spread / spread.sum()) / (uses + ATTESTED))

    @classmethod
    def of(cls, uses: np.ndarray, outputs: Iterable[str]) -> "Priors":
        words = _LETTERS[symbols(" ".join(outputs))].astype(np.uint8).tobytes().split(b"\0")
        hashes = (reduce(_longer, word, 0) for word, _ in Counter(words).most_common(MOST_WORDS))
        return cls(uses, np.unique(np.array([0, *hashes], np.uint64)))

    def of_actions(self, symbol: np.ndarray, action: np.ndarray) -> np.ndarray:
        """[M] scores for taking each action at a character."""
        return ACTION_WEIGHT * self._actions[symbol, action]

    def of_words(self, word: np.ndarray, text: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[M] scores for adding `bits` of packed `text` to each unfinished `word`, and the words then unfinished."""
        scores = np.zeros(len(word))
        for done in range(8, int(bits.max()) + 1, 8):
            letter, writing = _LETTERS[(text >> (bits - done)) & 0xFF], bits >= done
            known = self._words[np.searchsorted(self._words, word, "right") - 1] == word
            scores -= UNKNOWN_WORD * (writing & (letter == 0) & ~known)
            word = np.where(writing, _longer(word, letter) * (letter > 0), word)
        return scores, word

    def to_json(self) -> dict[str, Any]:
        uses = np.column_stack([*self._uses.nonzero(), self._uses[self._uses > 0]])
        return {"actions": self._uses.shape[1], "uses": uses.tolist(), "words": self._words.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Priors":
        uses = np.zeros((SYMBOLS, saved["actions"]), int)
        for symbol, action, count in saved["uses"]:
            uses[symbol, action] = count
        return cls(uses, np.array(saved["words"], np.uint64))


def _longer(word: Hash, letter: Hash) -> Hash:
    return (word * 1_000_003 + letter) % 2**32
