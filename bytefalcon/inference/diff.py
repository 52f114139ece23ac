"""What changed between two texts, word by word."""

from itertools import groupby
from typing import NamedTuple

from bytefalcon.data.edits.align import align
from bytefalcon.data.edits.edit import KEEP
from bytefalcon.data.edits.pieces import split


class Segment(NamedTuple):
    old: str
    new: str


def segments(before: str, after: str) -> list[Segment]:
    """Changed and unchanged stretches in turn. Either side, joined, is its text."""
    pieces = split(before)
    steps = []
    for piece, edit in zip(pieces, align(pieces, split(after)), strict=True):
        old = piece.space + piece.word
        steps += [("", edit.phrase), (old, old)] if edit.change == KEEP else [(old, edit.apply(piece))]
    runs = groupby((step for step in steps if any(step)), lambda step: step[0] == step[1])
    (old, new), *rest = (Segment(*map("".join, zip(*run, strict=True))) for _, run in runs)
    if not (old and new):  # The first words came or went, and the space after them goes with them.
        kept, *rest = rest
        old, new, rest = old + " ", new + " ", [Segment(kept.old[1:], kept.new[1:]), *rest]
    return [segment for segment in (Segment(old[1:], new[1:]), *rest) if any(segment)]  # `split` adds a space.


def word_diff(before: str, after: str) -> str:
    """With `[-removed-]` and `{+added+}`. A space that only parts a change from its neighbour stays outside."""
    shown = []
    for old, new in segments(before, after):
        if old == new:
            shown.append(old)
            continue
        lead = " " * all(side.startswith(" ") and not side.isspace() for side in (old, new) if side)
        trail = " " * (not shown and (old + new).endswith(" ") and not (old and new) and not (old + new).isspace())
        old, new = (side.removeprefix(lead).removesuffix(trail) for side in (old, new))
        shown += [lead, old and f"[-{old}-]", new and f"{{+{new}+}}", trail]
    return "".join(shown)
