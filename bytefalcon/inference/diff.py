"""A rewrite shown as a word diff: `[-removed-]` and `{+added+}`."""

from itertools import groupby
from typing import NamedTuple

from bytefalcon.data.edits.align import align
from bytefalcon.data.edits.edit import KEEP
from bytefalcon.data.edits.pieces import split


class Segment(NamedTuple):
    old: str
    new: str


def segments(before: str, after: str) -> list[Segment]:
    """Changed and unchanged stretches in turn. Either side, joined, is its text with one space in front."""
    pieces = split(before)
    steps = []
    for piece, edit in zip(pieces, align(pieces, split(after)), strict=True):
        old = piece.space + piece.word
        steps += [("", edit.phrase), (old, old)] if edit.change == KEEP else [(old, edit.apply(piece))]
    runs = groupby((step for step in steps if any(step)), lambda step: step[0] == step[1])
    return [Segment(*map("".join, zip(*run, strict=True))) for _, run in runs]


def word_diff(before: str, after: str) -> str:
    shown = []
    for old, new in segments(before, after):
        if old == new:
            shown.append(old)
            continue
        if all(side.startswith(" ") for side in (old, new) if side) and (old + new).strip():
            shown.append(" ")
            old, new = old[1:], new[1:]
        shown.append((f"[-{old}-]" if old else "") + (f"{{+{new}+}}" if new else ""))
    return "".join(shown).removeprefix(" ")
