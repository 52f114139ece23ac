"""Which examples make up each step. A batch is a function of the seed, the step and the pack."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

IGNORED = -100  # A target that is not scored.
BUCKETS = 15  # With the one short step of an epoch, that makes 16 shapes.


@dataclass(frozen=True)
class Batch:
    arrays: dict[str, np.ndarray]  # What the model's `losses` takes.
    scored: tuple[int, int]  # How many targets each of those two losses sums over.
    tokens: int  # Real positions, without padding.

    @property
    def shape(self) -> tuple[int, ...]:
        """Its rows, and their length."""
        return next(iter(self.arrays.values())).shape[:2]


class Examples(Protocol):
    """One split of a pack, as one kind of model reads it."""

    lengths: np.ndarray  # [N] positions that each example is padded to.
    keys: np.ndarray  # [N] the pack's key for the record that each comes from.
    left_out: int  # Records too long for this model.

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        """One example to a row, so that no example sees another. Training passes a seed for its noise."""


class Order:
    """Steps of examples of like length. Every example comes once in each epoch."""

    def __init__(self, lengths: np.ndarray, seed: int, tokens: int, rows: int | None = None) -> None:
        """A step holds `rows` examples if that is given, and otherwise about `tokens` positions."""
        self.lengths, self.seed = lengths, seed
        if rows is None:
            self._cuts = cuts(np.sort(lengths), tokens)
        else:
            self._cuts = [*range(0, len(lengths), rows), len(lengths)]
        self._epoch = -1

    @property
    def steps_per_epoch(self) -> int:
        return len(self._cuts) - 1

    def __getitem__(self, step: int) -> list[int]:
        epoch, turn = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.seed, epoch])
            self._by_length = np.argsort(self.lengths + rng.random(len(self.lengths)))
            self._turns, self._epoch = rng.permutation(self.steps_per_epoch), epoch
        group = self._turns[turn]
        return self._by_length[self._cuts[group] : self._cuts[group + 1]].tolist()


def cuts(ascending: np.ndarray, tokens: int) -> list[int]:
    """Where to cut sorted lengths into groups that pad to at most `tokens`, or hold one longer example.

    Groups are filled from the top, so all whose longest example is as long have as many rows.
    """
    points = [len(ascending)]
    while stop := points[-1]:
        points.append(max(0, stop - max(1, tokens // max(int(ascending[stop - 1]), 1))))
    return points[::-1]


def by_length(lengths: Sequence[int] | np.ndarray, tokens: int) -> list[list[int]]:
    """All indices, in groups of like length that pad to at most `tokens`."""
    order = np.argsort(lengths, kind="stable")
    points = cuts(np.asarray(lengths)[order], tokens)
    return [order[start:stop].tolist() for start, stop in pairwise(points)]


def stack(rows: Sequence[np.ndarray | Sequence[int]], fill: int = 0, length: int = 0) -> np.ndarray:
    """[B, T, ...], padded on the right to at least `length`."""
    stacked = np.full((len(rows), max(length, *map(len, rows)), *np.shape(rows[0])[1:]), fill, np.int64)
    for line, row in zip(stacked, rows, strict=True):
        line[: len(row)] = row
    return stacked


def bucketed(lengths: np.ndarray) -> np.ndarray:
    """Each rounded up to one of a few, as kernels are planned anew for every shape.

    The length that costs the least padding to do without joins the next, until few enough are left.
    """
    edges, counts = np.unique(lengths, return_counts=True)
    while len(edges) > BUCKETS:
        cheapest = int(np.argmin(counts[:-1] * np.diff(edges)))
        counts[cheapest + 1] += counts[cheapest]
        edges, counts = np.delete(edges, cheapest), np.delete(counts, cheapest)
    return edges[np.searchsorted(edges, lengths)]


def padded_length(examples: Examples, indices: Sequence[int]) -> int:
    return int(examples.lengths[list(indices)].max())
