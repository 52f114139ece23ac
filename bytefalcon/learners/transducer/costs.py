"""The costs of a stochastic edit distance, learned by expectation-maximisation (Ristad and Yianilos 1998).

Shapes: N changes, of I characters before and J after; K distinct edits.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bytefalcon.learners.transducer.phrases import Uses
from bytefalcon.text.alignment import Segment
from bytefalcon.training.batches import by_length, stack

CONTEXT = 3  # A character's fate depends on those after it too: the t of "two" is not the t of "three".
ROUNDS, SAMPLE_CELLS, LARGEST_SAMPLED, GROUP_CHARACTERS = 8, 250_000, 10_000, 6000
# What is believed before any example: the chances of staying the same letter, of going, and of anything else.
SAME, GONE, OTHER = 0.5, 0.05, 0.002
NEGLIGIBLE = 1e-4
REST = "rest"  # Among the shares of single characters: what is left to a less specific guess.


@dataclass
class Costs:
    """In nats. An edit writes one character for the first of a context, or none."""

    edits: dict[str, dict[str, float]] = field(default_factory=dict)  # Shares, for characters and for contexts.
    insertions: dict[str, float] = field(default_factory=dict)  # Probabilities, for each of `pairs`.
    phrases: Uses = field(default_factory=dict)  # What `phrases.py` has learned of whole words.

    def editing(self, context: str, letters: Iterable[str]) -> list[float]:
        narrow, wide, costs = self.edits.get(context[0], {}), self.edits.get(context, {}), []
        for letter in letters:
            prior = _prior(context[0], letter)
            chance = wide.get(letter, 0) + wide.get(REST, 1) * (narrow.get(letter, 0) + narrow.get(REST, 1) * prior)
            # Whatever is learned, or the e of "june" would go because that of "nine" does.
            costs.append(0.0 if prior == SAME else -math.log(chance))
        return costs

    def inserting(self, new: str) -> list[float]:
        return [-math.log(self.insertions.get(pair, OTHER)) for pair in pairs(new)]


def contexts(old: str) -> list[str]:
    return [old[at : at + CONTEXT].ljust(CONTEXT) for at in range(len(old))]


def pairs(new: str) -> list[str]:
    """Each character, after the one before it."""
    return [before + letter for before, letter in zip(" " + new, new, strict=False)]


@lru_cache(maxsize=2**16)
def _prior(character: str, letter: str) -> float:
    one, other = (unicodedata.normalize("NFKD", side)[:1].casefold() for side in (character, letter))
    return GONE if not letter else SAME if one == other else OTHER


class _Numbering(dict[str, int]):
    def of(self, names: Iterable[str]) -> list[int]:
        return [self.setdefault(name, len(self)) for name in names]


class _Lattices(NamedTuple):
    """Every way to make each of N changes, in numbered steps."""

    sizes: np.ndarray  # [N, 2]
    edits: np.ndarray  # [N, I, 1 + J]: dropping character i, then writing each of the J for it.
    insertions: np.ndarray  # [N, J]


class _Table:
    """The distinct edits among some, each of an owner: a context, or a character."""

    def __init__(self, owners: np.ndarray, letters: np.ndarray, discount: float) -> None:
        width, self._discount = letters.max() + 1, discount
        keys, self.rows = np.unique(owners * width + letters, return_inverse=True)
        self.owners, self.letters = np.divmod(keys, width)

    def estimate(self, uses: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        """[K] probabilities. With a discount of one, what only a single change has used counts for nothing."""
        self._shares = np.maximum(uses - self._discount, 0) / (np.bincount(self.owners, uses) + 1)[self.owners]
        self._rest = 1 - np.bincount(self.owners, self._shares)
        return self._shares + self._rest[self.owners] * fallback

    def named(self, owners: Sequence[str], letters: Sequence[str]) -> dict[str, dict[str, float]]:
        named = {owner: {REST: rest} for owner, rest in zip(owners, self._rest.tolist(), strict=True)}
        for at in np.flatnonzero(self._shares > NEGLIGIBLE).tolist():
            named[owners[self.owners[at]]][letters[self.letters[at]]] = round(self._shares[at].item(), 5)
        return {owner: shares for owner, shares in named.items() if len(shares) > 1}


def learn_costs(changes: Iterable[Segment]) -> Costs:
    """From the first distinct changes, in a time that does not grow with their number."""
    if not (sample := _sample(changes)):
        return Costs()
    sources, letters, followers, characters = _Numbering(), _Numbering({"": 0}), _Numbering(), _Numbering()
    grids = []
    for indices in by_length([len(old + new) for old, new in sample], GROUP_CHARACTERS):
        olds, news = zip(*(sample[at] for at in indices), strict=True)
        read, written = stack([sources.of(contexts(old)) for old in olds]), stack([letters.of(["", *n]) for n in news])
        sizes = np.array([list(map(len, sample[at])) for at in indices])
        cells = np.stack(np.broadcast_arrays(read[:, :, None], written[:, None]))
        grids.append((sizes, cells, stack([followers.of(pairs(new)) for new in news])))
    owners, made = np.concatenate([cells.reshape(2, -1) for _, cells, _ in grids], axis=1)
    wide = _Table(owners, made, discount=1)
    narrow = _Table(np.array(characters.of(source[0] for source in sources))[wide.owners], wide.letters, discount=0)
    rows = np.split(wide.rows, np.cumsum([cells[0].size for _, cells, _ in grids[:-1]], dtype=int))
    groups = [_Lattices(s, row.reshape(c[0].shape), p) for (s, c, p), row in zip(grids, rows, strict=True)]

    read_names, written_names = list(characters), list(letters)
    prior = np.array(
        [_prior(read_names[a], written_names[b]) for a, b in zip(narrow.owners, narrow.letters, strict=True)]
    )
    met = Counter(pair for _, new in sample for pair in pairs(new))
    after = Counter(pair[0] for pair in met.elements())
    occurrences, chances = np.array([(met[pair], after[pair[0]] + 1) for pair in followers]).T
    # At first, the letters that follow from the one before pass for insertions: the h of "sh", and not its s.
    edit, insert = prior[narrow.rows], _insertion_rate(sample) * occurrences / chances
    for turn in range(ROUNDS):
        edited, inserted = _expected(groups, edit, insert)
        edit = wide.estimate(edited, narrow.estimate(np.bincount(narrow.rows, edited), prior)[narrow.rows])
        if turn >= ROUNDS // 2:  # Cheap from the start, insertions would write all of 2014 at the t of "twenty".
            insert = (inserted + OTHER) / chances
    shares = narrow.named(read_names, written_names) | wide.named(list(sources), written_names)
    return Costs(shares, dict(zip(followers, insert.tolist(), strict=True)))


def _sample(changes: Iterable[Segment]) -> list[Segment]:
    sample, cells = dict[Segment, None](), 0
    for change in changes:
        if change not in sample and 0 < (size := len(change.old) * len(change.new)) <= LARGEST_SAMPLED:
            if (cells := cells + size) > SAMPLE_CELLS:
                break
            sample[change] = None
    return list(sample)


def _insertion_rate(sample: Sequence[Segment]) -> float:
    """A first guess, from how much of what is written has no character to stand for. Too low is the safer fault."""
    surplus = sum(max(len(new) - len(old), 0) for old, new in sample) / sum(len(new) for _, new in sample)
    return max(surplus**2, OTHER / 10)


def _expected(groups: Sequence[_Lattices], edit: np.ndarray, insert: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each edit and each insertion is used, given their probabilities."""
    edited, inserted = np.zeros(len(edit)), np.zeros(len(insert))
    for sizes, edits, insertions in groups:
        made, added = posteriors(np.log(edit)[edits], np.log(insert)[insertions], sizes)
        edited += np.bincount(edits.ravel(), made.ravel(), len(edit))
        inserted += np.bincount(insertions.ravel(), added.ravel(), len(insert))
    return edited, inserted


def posteriors(edit: np.ndarray, insert: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Forward-backward: from the log-probabilities of steps, shaped as in `_Lattices`, to their chances of use.

    A row's insertions are one running sum, once the cost of inserting everything so far is taken out.
    """
    rows, length, width = edit.shape
    drop, replace, run = edit[:, :, :1], edit[:, :, 1:], np.pad(insert.cumsum(1), ((0, 0), (1, 0)))
    forward, backward = np.full((2, rows, length + 1, width), -np.inf)
    forward[:, 0], backward[np.arange(rows), sizes[:, 0], sizes[:, 1]] = run, 0
    for i in range(length):
        reached = forward[:, i] + drop[:, i]
        reached[:, 1:] = np.logaddexp(reached[:, 1:], forward[:, i, :-1] + replace[:, i])
        forward[:, i + 1] = np.logaddexp.accumulate(reached - run, axis=1) + run
    for i in reversed(range(length + 1)):
        left = backward[:, i]
        if i < length:
            left = np.logaddexp(left, backward[:, i + 1] + drop[:, i])
            left[:, :-1] = np.logaddexp(left[:, :-1], backward[:, i + 1, 1:] + replace[:, i])
        backward[:, i] = np.logaddexp.accumulate((left + run)[:, ::-1], axis=1)[:, ::-1] - run
    forward -= backward[:, :1, :1]
    dropped = np.exp(forward[:, :-1] + drop + backward[:, 1:]).sum(2, keepdims=True)
    replaced = np.exp(forward[:, :-1, :-1] + replace + backward[:, 1:, 1:])
    inserted = np.exp(forward[:, :, :-1] + insert[:, None] + backward[:, :, 1:]).sum(1)
    return np.concatenate([dropped, replaced], axis=2), inserted
