"""Windows of pieces, and their edits, as the arrays that an editor takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bytefalcon.corpus.edits import Edit, Piece
from bytefalcon.data.batches import Batch, stack
from bytefalcon.data.edits.features import features, instruction_length
from bytefalcon.data.edits.states import UNTOUCHED, WITH_CHANGE, WITH_PHRASE, path
from bytefalcon.data.edits.vocabulary import UNKNOWN, Vocabulary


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
