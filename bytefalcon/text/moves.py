"""Short moves, as of a month past its day. The word that moves has a change of its own, so that any word can."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from .alignment import align
from .edits import DROP, MOVE, NO_EDIT, Change, Edit, Piece, split, words_of

FARTHEST = 3  # Pieces that a word passes.
CONTEXT = 2 * FARTHEST + 2  # Pieces on either side, that are aligned again to try a move.

Item = TypeVar("Item")


def align_with_moves(text: Sequence[Piece], output: Sequence[Piece]) -> list[Edit]:
    """One edit for each piece. They give `output` once what they write is put `in_new_order`."""
    edits = align(text, output)
    for at in [at for at, edit in enumerate(edits) if edit.change == DROP]:
        near = slice(max(at - FARTHEST - 1, 0), at + FARTHEST + 2)
        if edits[at].change == DROP and any(text[at].word in words_of(edit.phrase) for edit in edits[near]):
            _try_moving(text, edits, at)
    return edits


def in_new_order(written: Sequence[Item], edits: Sequence[Edit]) -> list[Item]:
    def place(at: int) -> float:
        change = edits[at].change
        return at + change.tail + math.copysign(0.5, change.tail) if change.how == MOVE else at

    return [written[at] for at in sorted(range(len(edits)), key=place)]


def _try_moving(text: Sequence[Piece], edits: list[Edit], at: int) -> None:
    """Take the first move that leaves fewer words to be written."""
    start, stop = max(at - CONTEXT, 0), at + CONTEXT
    own, pieces = edits[start:stop], list(text[start:stop])
    if any(edit.change.how == MOVE for edit in own):
        return
    wanted = _pieces("".join(map(Edit.apply, own, pieces)))
    pieces += [Piece("", "")] if pieces[-1].word else []  # Both sides must have an end.
    for mover, distance in _moves(at - start, len(pieces) - 1):
        order = list(range(len(pieces)))
        order.insert(mover + distance, order.pop(mover))
        again = align([pieces[number] for number in order], wanted)
        if (
            again[mover + distance] == NO_EDIT
            and set(again[len(own) :]) <= {NO_EDIT}
            and _written(again) < _written(own)
        ):
            again[mover + distance] = Edit(change=Change(MOVE, tail=distance))
            for number, edit in zip(order[: len(own)], again, strict=False):
                edits[start + number] = edit
            return


def _moves(at: int, size: int) -> Iterator[tuple[int, int]]:
    """Of two neighbours that swap, it is always the first that moves."""
    distances = (sign * far for far in range(2, FARTHEST + 1) for sign in (1, -1))
    for mover, distance in (at, 1), (at - 1, 1), *((at, distance) for distance in distances):
        if mover >= 0 and 0 <= mover + distance < size:
            yield mover, distance


def _pieces(written: str) -> list[Piece]:
    first, *rest = split(written)
    return [Piece(first.space[1:], first.word), *rest]  # Without the space that `split` adds.


def _written(edits: Sequence[Edit]) -> int:
    return sum(len(words_of(edit.phrase)) for edit in edits)
