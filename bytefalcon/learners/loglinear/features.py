"""What a log-linear transducer sees at a character: hashes of what stands around it, and of what it has just done.

Saved models depend on every detail here: a change needs a new format version. Exports carry this file.

Shapes: N characters, with the gaps between the texts; M steps.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.proposals import Pair
from ...runtime.records import stable_hash
from ...text.symbols import END
from ..transducer.features import characters, mix

LONGEST, REACH = 5, 3  # Characters of a window, and how far from its own it goes on either side.
GAP = "\0" * REACH  # Between texts. Each of these is a word, so no feature reaches another text.
FAR = 6  # Places in a word, beyond which all are alike.

# Each feature of the past: whether it is of symbols written or of actions done, how many bits of them, and its anchor.
_PAST = [(0, 16, 0), (0, 32, 0), (0, 64, 0), (0, 16, 1), (0, 32, 1), (0, 16, 2), (0, 16, 3)]
_PAST += [(1, 8, 1), (1, 16, 1), (1, 24, 3)]
_SOURCES, _BITS, _ANCHORS = np.array(_PAST).T
_MASKS = np.array([2**bits - 1 for bits in _BITS.tolist()], np.uint64)
_SALTS = mix(np.arange(len(_PAST), dtype=np.uint64), np.uint64(1))


class Features(NamedTuple):
    text: str  # All the texts, each with END, and a GAP on either side.
    starts: np.ndarray  # Of each text.
    features: np.ndarray  # [N, any] uint32.
    anchors: np.ndarray  # [N, 4] hashes that the past is paired with: of the task, letter, edge and place in a word.
    forms: np.ndarray  # [N, 4] the symbols that each character can be copied as.


def read(pairs: Sequence[Pair], vowels: Sequence[int], shares: bool) -> Features:
    """Each instruction has features of its own. A model that `shares` also has each for them all (Daumé 2007)."""
    text = GAP + "".join(own + END + GAP for _, own in pairs)
    sizes = np.array([len(own + END + GAP) for _, own in pairs])
    tasks = np.array([stable_hash(instruction) for instruction, _ in pairs], np.uint64)
    task = np.pad(tasks.repeat(sizes), (len(GAP), 0))
    known = characters(text)
    itself, bare, category, small = known.itself, known.bare, known.category, known.small

    neighbours = mix(mix(np.roll(category, 1), category), np.roll(category, -1))
    columns = [np.zeros_like(task), itself, bare, category, *_windows(small)]
    columns += [neighbours, mix(neighbours, itself), mix(neighbours, mix(np.roll(category, 2), np.roll(category, -2)))]
    columns += [mix(itself, mix(np.roll(category, side), np.roll(category, 2 * side))) for side in (1, -1)]

    sound = np.where(known.in_word, np.isin(bare, np.array(vowels, np.uint64)), category)
    before, after = np.roll(sound, 1), np.roll(sound, -1)
    columns += [mix(small, after), mix(small, before), mix(mix(small, before), after)]
    columns += [mix(mix(small, after), np.roll(sound, -2))]
    columns += [mix(mix(small, np.roll(small, -1)), np.roll(sound, -2)), mix(mix(small, np.roll(small, 1)), after)]

    words = _Words(small, known.in_word, known.is_space)
    spot, edge = mix(words.at(0), words.place), words.edge
    columns += [spot, words.at(0), mix(spot, itself), mix(spot, mix(words.at(-1), words.at(1)))]
    columns += [mix(anchor, words.at(offset)) for anchor in (spot, edge) for offset in (-2, -1, 1, 2)]
    columns += [mix(small, words.place.clip(max=FAR)), mix(small, words.left.clip(max=FAR))]
    columns += [mix(category, mix(edge, (words.place + words.left).clip(max=FAR)))]

    starts = len(GAP) + sizes.cumsum() - sizes
    features = (
        np.hstack([_keys(columns, task), _keys(columns, np.zeros_like(task))]) if shares else _keys(columns, task)
    )
    return Features(text, starts, features, np.stack([task, small, edge, spot], axis=1), known.forms)


def history(anchors: np.ndarray, done: np.ndarray, written: np.ndarray) -> np.ndarray:
    """[M, any] uint32, from [M, 4] of a `Features`'s anchors and [M] packed actions and symbols, as in a `Beam`."""
    past = np.stack([done, written], axis=1)[:, _SOURCES] & _MASKS
    return ((mix(past + _SALTS, anchors[:, _ANCHORS]) + anchors[:, :1] * _SALTS) >> 32).astype(np.uint32)


def _windows(letters: np.ndarray) -> Iterator[np.ndarray]:
    """Every run that holds the character, and the shortest runs on either side of it."""
    run = letters
    for size in range(1, LONGEST + 1):
        yield from (np.roll(run, back) for back in range(size) if back <= REACH and size - 1 - back <= REACH)
        if size <= 2:
            yield from (np.roll(run, size), np.roll(run, -1))
        run = mix(run, np.roll(letters, -size))


def _keys(columns: Sequence[np.ndarray], task: np.ndarray) -> np.ndarray:
    keys = np.empty((len(columns), len(task)), np.uint32)
    for number, column in enumerate(columns):
        keys[number] = mix(column, task + np.uint64(number << 32)) >> 32
    return np.ascontiguousarray(keys.T)


class _Words:
    """The word of each character. A mark is a word too, and white space belongs to the word after it."""

    def __init__(self, letters: np.ndarray, in_word: np.ndarray, is_space: np.ndarray) -> None:
        begins = ~np.roll(is_space, 1) & ~(in_word & np.roll(in_word, 1))
        starts, at = np.flatnonzero(begins), np.arange(len(letters))
        stops, self._number = np.append(starts[1:], len(letters)), begins.cumsum() - 1
        first_letters = starts + np.add.reduceat(is_space.astype(int), starts)
        self.place = (at + 1 - first_letters[self._number]).clip(0).astype(np.uint64)  # Zero on white space.
        self.left = (stops[self._number] - at).astype(np.uint64)
        self.edge = np.where(self.left == 1, np.uint64(3), self.place.clip(max=2))  # Before, first, inner or last.
        self._hashes = np.add.reduceat(np.where(is_space, np.uint64(0), mix(letters, self.place)), starts)

    def at(self, offset: int) -> np.ndarray:
        return np.roll(self._hashes, -offset)[self._number]
