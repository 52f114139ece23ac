"""Proposals from an editor, for texts of any length."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import torch

from bytefalcon.data.batches import by_length
from bytefalcon.data.edits import states
from bytefalcon.data.edits.edit import DROP, KEEP, NO_EDIT, Edit
from bytefalcon.data.edits.pieces import Piece, split
from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.data.edits.windows import inputs, window
from bytefalcon.inference.proposals import Part, Proposal
from bytefalcon.model.editor import Editor

BATCH_PIECES = 4096
MARGIN = 0.125  # Of a window, at each inner end: read for context, but decided by the neighbouring window.

Chosen = tuple[Edit, float]


def edit(editor: Editor, pairs: Sequence[tuple[str, str]]) -> list[Proposal]:
    layouts = [_passages(text, editor.vocabulary.multiline) for _, text in pairs]
    passages = [
        (instruction, split(passage))
        for (instruction, _), layout in zip(pairs, layouts, strict=True)
        for passage in layout[::2]
    ]
    edited = map(_parts, (pieces for _, pieces in passages), _choose(editor, passages))
    proposals = []
    for layout in layouts:
        parts = []
        for at, passage in enumerate(layout):
            made = [] if at % 2 else next(edited)
            parts += made if passage.strip() else [Part(passage, passage, 1.0)]
        proposals.append(Proposal(parts))
    return proposals


def _passages(text: str, multiline: bool) -> list[str]:
    """Passages, with the line breaks between them. A model that never saw a break must not get to drop one."""
    return [text] if multiline else re.split(r"((?<!\s)[^\S\r\n]*[\r\n]\s*)", text)


@torch.inference_mode()
def _choose(editor: Editor, passages: Sequence[tuple[str, list[Piece]]]) -> list[list[Chosen]]:
    """An edit and its probability for every piece."""
    size = editor.config.window_size
    spans = [
        (at, *span) for at, (_, pieces) in enumerate(passages) for span in overlapping(len(pieces), size)
    ]
    chosen = [[(NO_EDIT, 1.0)] * len(pieces) for _, pieces in passages]
    for group in by_length([len(read) for _, read, _ in spans], BATCH_PIECES):
        batch = [spans[index] for index in group]
        windows = [window(passages[at][0], passages[at][1][read.start : read.stop]) for at, read, _ in batch]
        arrays = {
            name: torch.from_numpy(array).to(editor.barred.device) for name, array in inputs(windows).items()
        }
        rows = zip(*(column.tolist() for column in editor.choose(arrays)), strict=True)
        for (at, read, decided), seen, row in zip(batch, windows, rows, strict=True):
            first = seen.start + decided.start - read.start
            labels = islice(zip(*row, strict=True), first, first + len(decided))
            chosen[at][decided.start : decided.stop] = [
                _decode(editor.vocabulary, *label) for label in labels
            ]
    return chosen


def overlapping(length: int, size: int) -> Iterator[tuple[range, range]]:
    """The pieces that each window reads, and those that it decides. Each piece is decided once."""
    margin, done = int(size * MARGIN), 0
    while done < length:
        start = max(0, min(done - margin, length - size))
        stop = min(start + size, length)
        decided = range(done, stop if stop == length else stop - margin)
        yield range(start, stop), decided
        done = decided.stop


def _decode(vocabulary: Vocabulary, state: int, phrase: int, change: int, probability: float) -> Chosen:
    if state <= states.KEPT:
        return NO_EDIT, probability
    plain = DROP if state in states.WITH_DROP else KEEP
    return Edit(
        vocabulary.phrases[phrase - 1] if state in states.WITH_PHRASE else "",
        vocabulary.changes[change - 1] if state in states.WITH_CHANGE else plain,
    ), probability


def _parts(pieces: list[Piece], chosen: list[Chosen]) -> list[Part]:
    """Neighbouring edits make one change, so that a threshold never leaves half of it."""
    parts = []
    for _, group in groupby(zip(pieces, chosen, strict=True), lambda pair: pair[1][0] == NO_EDIT):
        run = list(group)
        old = "".join(piece.space + piece.word for piece, _ in run)
        new = "".join(made.apply(piece) for piece, (made, _) in run)
        parts.append(Part(old, new, min(probability for _, (_, probability) in run)))
    first, *rest = parts
    if not first.new and rest:  # The space that `split` put first now stands before the next part.
        after = rest.pop(0)
        first = Part(first.old + after.old, after.new, first.confidence)
    return [Part(first.old.removeprefix(" "), first.new.removeprefix(" "), first.confidence), *rest]
