"""An editor's examples: windows of pieces, with their edits as labels."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bytefalcon.data.batches import Batch, stack
from bytefalcon.data.edits import states
from bytefalcon.data.edits.align import align
from bytefalcon.data.edits.edit import Edit
from bytefalcon.data.edits.features import SPELLING, features, instruction_length
from bytefalcon.data.edits.pieces import Piece, split
from bytefalcon.data.edits.vocabulary import UNKNOWN, Vocabulary
from bytefalcon.data.records import Record

HIDDEN_WORDS = 0.1  # The share of words whose spelling is hidden in training, as an unseen word's would be.
HIDDEN_PARTS = 0.1
REMEMBERED_WINDOWS = 30_000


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
    return {
        "features": stacked,
        "real": real,
        "editable": real & (positions >= [[each.start] for each in windows]),
    }


class EditExamples:
    """Records of any length, cut into equal windows of at most `size` pieces. None is left out."""

    left_out = 0

    def __init__(
        self, record: Callable[[int], Record], keys: np.ndarray, vocabulary: Vocabulary, size: int
    ) -> None:
        self._record, self._vocabulary = record, vocabulary
        spans = (span for index in range(len(keys)) for span in self._cut(index, size))
        self._spans = np.fromiter(spans, np.dtype((np.int32, 4)))
        self.lengths, self.keys = self._spans[:, 3], keys[self._spans[:, 0]]
        self._aligned = lru_cache(maxsize=256)(self._align)
        self._example = lru_cache(maxsize=REMEMBERED_WINDOWS)(self._label)

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        windows, labels = zip(*map(self._example, indices), strict=True)
        if noise_seed is not None:
            windows = tuple(
                _noisy(w, np.random.default_rng([*noise_seed, i]))
                for w, i in zip(windows, indices, strict=True)
            )
        arrays = inputs(windows)
        paths = stack([each.states for each in labels])
        arrays["states"] = np.where(arrays["real"], paths, [each.states[-1:] for each in labels])
        for name in "phrases", "changes":
            marks = [(row, *mark) for row, each in enumerate(labels) for mark in getattr(each, name)]
            arrays[name] = np.array(marks, np.int64).reshape(-1, 3)
        return Batch(arrays, (int(arrays["editable"].sum()), 0), int(arrays["real"].sum()))

    def _cut(self, index: int, size: int) -> list[tuple[int, int, int, int]]:
        """Record, first piece, end, and length with the instruction, for each window of a record."""
        record = self._record(index)
        total, extra = len(split(record.text)), instruction_length(record.instruction)
        parts = -(-total // size)
        ends = [(total * part // parts, total * (part + 1) // parts) for part in range(parts)]
        return [(index, start, stop, extra + stop - start) for start, stop in ends]

    def _align(self, index: int) -> tuple[str, list[Piece], list[Edit]]:
        record = self._record(index)
        pieces = split(record.text)
        return record.instruction, pieces, align(pieces, split(record.output))

    def _label(self, example: int) -> tuple[Window, Labels]:
        index, start, stop, _ = self._spans[example].tolist()
        instruction, pieces, edits = self._aligned(index)
        seen, path = window(instruction, pieces[start:stop]), states.path(edits[start:stop])
        labels = Labels(np.array([states.UNTOUCHED] * seen.start + path, np.int8), [], [])
        for position, (state, edit) in enumerate(zip(path, edits[start:stop], strict=True), seen.start):
            if state in states.WITH_PHRASE:
                labels.phrases.append((position, self._vocabulary.phrase_labels.get(edit.phrase, UNKNOWN)))
            if state in states.WITH_CHANGE:
                labels.changes.append((position, self._vocabulary.change_labels.get(edit.change, UNKNOWN)))
        return seen, labels


def _noisy(seen: Window, rng: np.random.Generator) -> Window:
    noisy = seen.features.copy()
    draws = rng.random((len(noisy), 1 + SPELLING))
    noisy[:, :SPELLING][(draws[:, :1] < HIDDEN_WORDS) | (draws[:, 1:] < HIDDEN_PARTS)] = 0
    return Window(noisy, seen.start)
