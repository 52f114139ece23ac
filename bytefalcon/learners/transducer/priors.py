"""What the beam search knows besides its scorer, from counting the corpus. Exports carry this file.

An action that a character has seldom had costs something, which reins in a model that has learned a freak change by
heart.
"""

from typing import Any

import numpy as np

from ...text.symbols import SYMBOLS

WEIGHT = 0.5
ATTESTED = 10  # Uses at a character, by which an action is half believed.


class Priors:
    def __init__(self, uses: np.ndarray) -> None:
        """`uses` [SYMBOLS, A] counts each action at each symbol."""
        self._uses = uses
        spread = ((uses > 0).sum(0) + 0.01) ** 2  # What many characters undergo, a new one may.
        self._scores = WEIGHT * np.log((uses + spread / spread.sum()) / (uses + ATTESTED))

    def of_actions(self, symbol: np.ndarray, action: np.ndarray) -> np.ndarray:
        """[M] scores for taking each action at a character."""
        return self._scores[symbol, action]

    def to_json(self) -> dict[str, Any]:
        uses = np.column_stack([*self._uses.nonzero(), self._uses[self._uses > 0]])
        return {"actions": self._uses.shape[1], "uses": uses.tolist()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Priors":
        uses = np.zeros((SYMBOLS, saved["actions"]), int)
        for symbol, action, count in saved["uses"]:
            uses[symbol, action] = count
        return cls(uses)
