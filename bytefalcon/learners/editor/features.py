"""An editor's arrays. Of each piece it sees hashes of its bytes, of its ends, and of where it is repeated.

There is no word list, so an unseen word is still read by its parts. Saved editors depend on every detail
here: a change needs a new model format version.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from ...runtime.records import stable_hash
from ...text.edits import Edit, Piece, split
from ...training.batches import Batch
from .vocabulary import UNKNOWN, UNTOUCHED, WITH_CHANGE, WITH_PHRASE, Vocabulary, path

MOST_INSTRUCTION_PIECES = 32
SPELLING = 8  # The first columns say which word it is; the rest say how it is set and where it stands.
FEATURES = SPELLING + 6
_FAR = 24  # Pieces. A repeat further off than this is no repeat.


class Window(NamedTuple):
    instruction: str
    pieces: Sequence[Piece]

    @property
    def start(self) -> int:
        """The text begins here, after the instruction."""
        return len(_instruction(self.instruction))


class Labels(NamedTuple):
    states: list[int]
    phrases: list[tuple[int, int]]  # Position in the text, and label.
    changes: list[tuple[int, int]]


def inputs(windows: Sequence[Window], length: int = 0) -> dict[str, np.ndarray]:
    """`features` [B, T, FEATURES]; `real` [B, T], False on padding; `editable` [B, T], True on the text."""
    starts, sizes = np.array([(window.start, len(window.pieces)) for window in windows]).T
    positions = np.arange(max(length, (starts + sizes).max()))
    real = positions < (starts + sizes)[:, None]
    editable, features = real & (positions >= starts[:, None]), np.zeros((*real.shape, FEATURES), np.int64)
    features[real & ~editable] = np.concatenate([_instruction(window.instruction) for window in windows])
    features[editable] = _rows(
        [window.pieces for window in windows], [stable_hash("task", window.instruction) for window in windows]
    )
    return {"features": features, "real": real, "editable": editable}


def labels(edits: Sequence[Edit], vocabulary: Vocabulary) -> Labels:
    found = Labels(path(edits), [], [])
    for position, (state, edit) in enumerate(zip(found.states, edits, strict=True)):
        if state in WITH_PHRASE:
            found.phrases.append((position, vocabulary.phrase_labels.get(edit.phrase, UNKNOWN)))
        if state in WITH_CHANGE:
            found.changes.append((position, vocabulary.change_labels.get(edit.change, UNKNOWN)))
    return found


def labelled_batch(examples: Sequence[tuple[Window, Labels]], length: int) -> Batch:
    """`inputs`, with `states` [B, T], and `phrases` and `changes` as [N, 3] rows, positions and labels."""
    windows, wanted = zip(*examples, strict=True)
    arrays = inputs(windows, length)
    arrays["states"] = np.where(arrays["real"], UNTOUCHED, [labels.states[-1:] for labels in wanted])
    arrays["states"][arrays["editable"]] = list(chain.from_iterable(labels.states for labels in wanted))
    for name in "phrases", "changes":
        marks = [
            (row, seen.start + at, label)
            for row, (seen, own) in enumerate(examples)
            for at, label in getattr(own, name)
        ]
        arrays[name] = np.array(marks, np.int64).reshape(-1, 3)
    return Batch(arrays, (int(arrays["editable"].sum()), 0), int(arrays["real"].sum()))


@lru_cache(maxsize=1024)
def _instruction(instruction: str) -> np.ndarray:
    return _rows([split(instruction)[:-1][:MOST_INSTRUCTION_PIECES]], [stable_hash("instruction", "")])


def _rows(texts: Sequence[Sequence[Piece]], roles: Sequence[int]) -> np.ndarray:
    """[N, FEATURES] for the pieces of all the texts, end to end."""
    owners = np.arange(len(texts)).repeat(list(map(len, texts)))
    own = np.frombuffer(b"".join(map(_own, chain.from_iterable(texts))), np.uint32).reshape(-1, SPELLING + 1)
    repeats = np.take_along_axis(_REPEATS, _repeats(own[:, 0].astype(np.int64), owners), axis=0)
    return np.column_stack([own, np.array(roles)[owners], repeats])


@lru_cache(maxsize=200_000)
def _own(piece: Piece) -> bytes:
    word = piece.word.lower()
    shape = "".join(kind for kind, _ in groupby(map(unicodedata.category, piece.word[:16])))
    hashes = [
        stable_hash("word", word),
        *(stable_hash(f"start{size}", word[:size]) for size in (1, 3, 5)),
        *(stable_hash(f"end{size}", word[-size:]) for size in (1, 2, 3, 4)),
        stable_hash("shape", piece.space[:3] + shape),
    ]
    return np.array(hashes, np.uint32).tobytes()


def _repeats(words: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """[N, 4] distances within a text, 0 for none: ahead and back to the same word, and to the same pair of words."""
    distances, places = np.zeros((len(words), 4), np.int64), np.arange(len(words)) + _FAR * owners
    pairs = words * 31
    pairs[:-1] += words[1:] * (owners[1:] == owners[:-1])
    for column, keys in (0, words), (2, pairs):
        order = np.argsort(keys, kind="stable")
        gaps = np.diff(places[order])
        gaps[(np.diff(keys[order]) != 0) | (gaps > _FAR)] = 0
        distances[order[:-1], column] = distances[order[1:], column + 1] = gaps
    return distances


_REPEATS = np.array([[stable_hash(f"repeat{column}", str(gap)) for column in range(4)] for gap in range(_FAR + 1)])
