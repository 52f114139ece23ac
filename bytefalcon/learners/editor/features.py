"""An editor's arrays. Of each piece it sees hashes of its bytes, of its ends, and of where it is repeated.

There is no word list, so an unseen word is still read by its parts. Saved editors depend on every detail
here: a change needs a new model format version.
"""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from zlib import crc32

import numpy as np

from bytefalcon.corpus.edits import Edit, Piece, split
from bytefalcon.learners.editor.vocabulary import UNKNOWN, UNTOUCHED, WITH_CHANGE, WITH_PHRASE, Vocabulary, path
from bytefalcon.training.batches import Batch, stack

MOST_INSTRUCTION_PIECES = 32
SPELLING = 8  # The first columns say which word it is; the rest say how it is set and where it stands.
FEATURES = SPELLING + 6
_FAR = 24  # Pieces. A repeat further off than this is no repeat.


def features(instruction: str, pieces: Sequence[Piece]) -> np.ndarray:
    """[T, FEATURES] hashes for the instruction's pieces, then for `pieces`."""
    return np.concatenate([_instruction(instruction), _rows(pieces, _hash("task", instruction))])


def instruction_length(instruction: str) -> int:
    return len(_instruction(instruction))


@lru_cache(maxsize=1024)
def _instruction(instruction: str) -> np.ndarray:
    return _rows(split(instruction)[:-1][:MOST_INSTRUCTION_PIECES], _hash("instruction", ""))


def _rows(pieces: Sequence[Piece], role: int) -> np.ndarray:
    rows = np.empty((len(pieces), FEATURES), np.uint32)
    if pieces:
        rows[:, : SPELLING + 1] = np.frombuffer(b"".join(map(_own, pieces)), np.uint32).reshape(len(pieces), -1)
        rows[:, SPELLING + 1] = role
        words = rows[:, 0].astype(np.int64)
        rows[:, SPELLING + 2 :] = np.take_along_axis(_REPEATS, _repeats(words), axis=0)
    return rows


@lru_cache(maxsize=200_000)
def _own(piece: Piece) -> bytes:
    word = piece.word.lower()
    shape = "".join(kind for kind, _ in groupby(map(unicodedata.category, piece.word[:16])))
    hashes = [
        _hash("word", word),
        *(_hash(f"start{size}", word[:size]) for size in (1, 3, 5)),
        *(_hash(f"end{size}", word[-size:]) for size in (1, 2, 3, 4)),
        _hash("shape", piece.space[:3] + shape),
    ]
    return np.array(hashes, np.uint32).tobytes()


def _repeats(words: np.ndarray) -> np.ndarray:
    """[T, 4] distances, 0 for none: ahead and back to the same word, and to the same pair of words."""
    distances = np.zeros((len(words), 4), np.int64)
    pairs = words * 31 + np.append(words[1:], 0)
    for column, keys in (0, words), (2, pairs):
        order = np.argsort(keys, kind="stable")
        gaps = order[1:] - order[:-1]
        gaps[(keys[order[1:]] != keys[order[:-1]]) | (gaps > _FAR)] = 0
        distances[order[:-1], column] = distances[order[1:], column + 1] = gaps
    return distances


def _hash(name: str, value: str) -> int:
    return crc32(f"{name} {value}".encode("utf-8", "surrogatepass"))


_REPEATS = np.array([[_hash(f"repeat{column}", str(gap)) for column in range(4)] for gap in range(_FAR + 1)])


class Window(NamedTuple):
    features: np.ndarray  # [T, FEATURES]
    start: int  # The text begins here, after the instruction.


class Labels(NamedTuple):
    states: np.ndarray  # [T]
    phrases: list[tuple[int, int]]  # Position and label.
    changes: list[tuple[int, int]]


def window(instruction: str, pieces: Sequence[Piece]) -> Window:
    return Window(features(instruction, pieces), instruction_length(instruction))


def inputs(windows: Sequence[Window]) -> dict[str, np.ndarray]:
    """`features` [B, T, FEATURES]; `real` [B, T], False on padding; `editable` [B, T], True on the text."""
    stacked = stack([each.features for each in windows])
    positions = np.arange(stacked.shape[1])
    real = positions < np.array([[len(each.features)] for each in windows])
    return {"features": stacked, "real": real, "editable": real & (positions >= [[each.start] for each in windows])}


def labels(seen: Window, edits: Sequence[Edit], vocabulary: Vocabulary) -> Labels:
    states = path(edits)
    found = Labels(np.array([UNTOUCHED] * seen.start + states, np.int8), [], [])
    for position, (state, edit) in enumerate(zip(states, edits, strict=True), seen.start):
        if state in WITH_PHRASE:
            found.phrases.append((position, vocabulary.phrase_labels.get(edit.phrase, UNKNOWN)))
        if state in WITH_CHANGE:
            found.changes.append((position, vocabulary.change_labels.get(edit.change, UNKNOWN)))
    return found


def labelled_batch(examples: Sequence[tuple[Window, Labels]]) -> Batch:
    """`inputs`, with `states` [B, T], and `phrases` and `changes` as [N, 3] rows, positions and labels."""
    windows, wanted = zip(*examples, strict=True)
    arrays = inputs(windows)
    paths = stack([each.states for each in wanted])
    arrays["states"] = np.where(arrays["real"], paths, [each.states[-1:] for each in wanted])
    for name in "phrases", "changes":
        marks = [(row, *mark) for row, each in enumerate(wanted) for mark in getattr(each, name)]
        arrays[name] = np.array(marks, np.int64).reshape(-1, 3)
    return Batch(arrays, (int(arrays["editable"].sum()), 0), int(arrays["real"].sum()))
