"""A log-linear transducer's weights. Exports carry this file.

A step is two decisions: whether to copy, and if not, what to do. Most characters are copied, and need only the first.
For the second, a feature has weights only for the actions that it was met with, so the table is a sparse matrix.

Shapes: R features, M steps, F features of a step, A actions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...runtime.arrays import from_text, to_text

_STORED_AS = {"keys": "<u4", "change": "<f2", "counts": "<u2", "actions": "<u2", "values": "<f2"}


@dataclass(frozen=True, eq=False)
class Table:
    keys: np.ndarray  # [R] sorted hashes.
    change: np.ndarray  # [R + 1] what each adds to the log-odds against copying. The last row is for all others.
    counts: np.ndarray  # [R + 1] how many actions each has weights for,
    actions: np.ndarray  # and, row after row, those actions
    values: np.ndarray  # and their weights.

    def rows(self, features: np.ndarray) -> np.ndarray:
        """Quicker than a binary search. Hashes are spread evenly, so a guess is near."""
        keys, guesses, shift = self._index
        wanted = features.ravel()
        at = guesses[wanted >> shift]
        behind = np.flatnonzero(keys[at] < wanted)
        while len(behind):
            at[behind] += 1
            behind = behind[keys[at[behind]] < wanted[behind]]
        return np.where(keys[at] == wanted, at, len(self.keys)).reshape(features.shape)

    def entries(self, rows: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """For [M, F] rows: the places of their weights, and those of the [M, `size`] scores that they add to."""
        counts = self.counts[rows]
        ends = counts.cumsum()
        places = (self._ends[rows.ravel()] - ends).repeat(counts.ravel()) + np.arange(ends[-1] if len(ends) else 0)
        return places, (size * np.arange(len(rows))).repeat(counts.sum(1)) + self.actions[places]

    def scores(self, rows: np.ndarray, size: int) -> np.ndarray:
        """[M, A]."""
        places, cells = self.entries(rows, size)
        return np.bincount(cells, self.values[places], len(rows) * size).reshape(-1, size)

    def to_json(self) -> dict[str, Any]:
        return {name: to_text(getattr(self, name), dtype) for name, dtype in _STORED_AS.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Table":
        keys, change, counts, actions, values = (from_text(saved[name], dtype) for name, dtype in _STORED_AS.items())
        return cls(keys, change.astype(np.float32), counts.astype(int), actions, values.astype(np.float32))

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The keys, with the highest hash last; the first row for each start of a hash; and the bits after a start."""
        shift = 32 - (2 * len(self.keys)).bit_length()
        sizes = np.bincount(self.keys >> shift, minlength=2 ** (32 - shift))
        return np.append(self.keys, np.uint32(2**32 - 1)), (sizes.cumsum() - sizes).astype(np.int32), shift

    @cached_property
    def _ends(self) -> np.ndarray:
        return self.counts.cumsum()
