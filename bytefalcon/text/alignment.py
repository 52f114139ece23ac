"""Finding the edits that turn a text into its output.

Where equal words leave a choice, the same one must be made every time, or the labels are noise. The rule
here: match from the end and ignore case, so of a false start and its repair, the repair is kept.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from ..runtime.boundaries import SENTENCE_END
from ..runtime.records import Record
from .edits import DROP, KEEP, NO_EDIT, Change, Edit, Piece, change_between, shared_start, split

# Aligning takes time and memory for each pair of pieces, so longer texts are first cut into stretches.
_MOST_PAIRS = 400_000_000
_LANDMARK, _LANDMARKS_TRIED = 12, 16


def align(text: Sequence[Piece], output: Sequence[Piece]) -> list[Edit]:
    """One edit for each piece of `text`. Applied, they give `output` exactly."""
    edits: list[Edit] = []
    done = 0
    for i, j in _matches(text, output):
        if i == len(edits) and j == done and text[i] == output[j]:
            edits.append(NO_EDIT)
        else:
            edits += _bridge(text[len(edits) : i + 1], output[done : j + 1])
        done = j + 1
    return edits


def _matches(text: Sequence[Piece], output: Sequence[Piece]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that hold the same word, in order. The two end pieces are always the last pair."""
    numbers: dict[str, int] = {}
    a, b = ([numbers.setdefault(piece.word.lower(), len(numbers)) for piece in side] for side in (text, output))
    # With both common ends taken off first, one removed phrase is always found in one piece.
    tail = shared_start(a[::-1], b[::-1])
    a_end, b_end = len(a) - tail, len(b) - tail
    head = shared_start(a[:a_end], b[:b_end])
    yield from zip(range(head), range(head), strict=True)
    if head < min(a_end, b_end):
        for i, j, size in reversed(list(_common_blocks(a[head:a_end][::-1], b[head:b_end][::-1]))):
            yield from ((a_end - i - k, b_end - j - k) for k in range(size, 0, -1))
    yield from zip(range(a_end, len(a)), range(b_end, len(b)), strict=True)


def _common_blocks(a: list[int], b: list[int]) -> Iterator[tuple[int, int, int]]:
    """Where each starts on either side, and its size."""
    spans = [(slice(0, None), slice(0, None))]
    if len(a) * len(b) > _MOST_PAIRS:
        spans = list(stretches(*("".join(chr(number % sys.maxunicode) for number in side) for side in (a, b))))
    for ours, theirs in spans:
        blocks = LCSseq.editops(a[ours], b[theirs]).as_matching_blocks()
        yield from ((ours.start + block.a, theirs.start + block.b, block.size) for block in blocks)


def stretches(a: str, b: str) -> Iterator[tuple[slice, slice]]:
    """Two texts as matching stretches that are short enough to align, by halving where both have the same passage."""
    waiting = [(0, len(a), 0, len(b))]
    while waiting:
        start, end, low, high = waiting.pop()
        if (end - start) * (high - low) <= _MOST_PAIRS or end - start < 2:
            yield slice(start, end), slice(low, high)
            continue
        cut = (start + end) // 2, (low + high) // 2
        for at in range(cut[0], end - _LANDMARK, _LANDMARK)[:_LANDMARKS_TRIED]:
            landmark = a[at : at + _LANDMARK]
            found = b.find(landmark, low, high)
            if found >= 0 and found == b.rfind(landmark, low, high) and a.count(landmark, start, end) == 1:
                cut = at, found
                break
        waiting += [(cut[0], end, cut[1], high), (start, cut[0], low, cut[1])]


def _bridge(text: Sequence[Piece], output: Sequence[Piece]) -> list[Edit]:
    """Edits for a stretch in which only the last pieces match."""
    if len(text) == len(output):
        return [_one_for_one(before, after) for before, after in zip(text, output, strict=True)]
    if len(output) == 2 and "".join(piece.word for piece in text[:-1]) == output[0].word:
        # Words that are joined lose a space. As "health" respelt and "care" dropped, either could be made alone.
        joined = [
            _one_for_one(piece, Piece("" if at else output[0].space, piece.word)) for at, piece in enumerate(text[:-1])
        ]
        return [*joined, _one_for_one(text[-1], output[-1])]
    shorter = min(len(text), len(output))
    last = [_one_for_one(text[-1], output[-1])]
    while len(last) < shorter and (change := change_between(text[-1 - len(last)], output[-1 - len(last)])):
        last.insert(0, Edit(change=change))
    first: list[Change] = []
    while len(first) + len(last) < shorter and (change := change_between(text[len(first)], output[len(first)])):
        first.append(change)
    rest = [Edit(change=DROP)] * (len(text) - len(first) - len(last)) + last
    phrase = "".join(map("".join, output[len(first) : -len(last)]))
    rest[0] = Edit(phrase + rest[0].phrase, rest[0].change)
    return [Edit(change=change) for change in first] + rest


def _one_for_one(before: Piece, after: Piece) -> Edit:
    change = KEEP if before == after else change_between(before, after)
    return Edit(change=change) if change else Edit("".join(after), DROP)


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


def sentences(record: Record) -> list[Record]:
    """A record is cut where the mark that ends a sentence, and the gap after it, stand in the output too."""
    gaps = {found.start(): found[1] for found in SENTENCE_END.finditer(record.text)}
    pieces = split(record.text)
    parts, text_start, output_start = [], 0, 0
    read, written, last = -1, -1, NO_EDIT  # `split` puts a space first.
    for piece, edit in zip(pieces, align(pieces, split(record.output)), strict=True):
        gap = gaps.get(read)
        if gap is not None and last == NO_EDIT and piece.word and record.output.startswith(gap, written):
            parts.append(record._replace(text=record.text[text_start:read], output=record.output[output_start:written]))
            text_start, output_start = read + len(gap), written + len(gap)
        read, written, last = read + len(piece.space + piece.word), written + len(edit.apply(piece)), edit
    return [*parts, record._replace(text=record.text[text_start:], output=record.output[output_start:])]


def word_diff(before: str, after: str) -> str:
    """With `[-removed-]` and `{+added+}`. A space that only parts a change from its neighbour stays outside."""
    shown = []
    for old, new in segments(before, after):
        if old == new:
            shown.append(old)
            continue
        opens_with_a_space = all(side.startswith(" ") and not side.isspace() for side in (old, new) if side)
        is_first_and_one_sided = not shown and not (old and new)
        ends_with_a_space = (old + new).endswith(" ") and not (old + new).isspace()
        lead = " " if opens_with_a_space else ""
        trail = " " if is_first_and_one_sided and ends_with_a_space else ""
        old, new = (side.removeprefix(lead).removesuffix(trail) for side in (old, new))
        shown += [lead, old and f"[-{old}-]", new and f"{{+{new}+}}", trail]
    return "".join(shown)
