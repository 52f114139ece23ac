"""Whether an edit of a sheet looks like an accident, such as one column sorted by itself. Decided from plain data."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bytefalcon.text.resemblance import CHANCE_FIT, CLEAR_FIT, fit

MANY = 5  # Rows. Fewer are taken as they are.
MANY_LABELS = 10  # Where outputs are unlike their texts, a few that change places may well be meant.
MOSTLY = 0.8
WORSE = 0.2  # A loss of fit that chance does not explain.
COMPARED = 200
BARE_NUMBER, MOST_ZEROS = re.compile(r"-?\d+([.,]\d+)?"), 6


class Edit(NamedTuple):
    text: str
    old: str
    new: str


class Row(NamedTuple):
    line: int
    text: str
    output: str | None


def is_mix_up(edits: Sequence[Edit], answers: int) -> bool:
    """`answers` is how many the sheet has. Outputs that are put right, or given a new style, still fit their texts."""
    if len(edits) < MANY:
        return False
    texts, old, new = zip(*edits[:COMPARED], strict=True)
    before, after = fit(texts, old), fit(texts, new)
    swapped = (Counter(edit.old for edit in edits) & Counter(edit.new for edit in edits)).total()
    moved = swapped >= MOSTLY * len(edits)
    if before >= CLEAR_FIT:
        return after < before - WORSE if moved else after < CHANCE_FIT and 2 * len(edits) > answers
    return moved and after < CHANCE_FIT and len(edits) >= MANY_LABELS and 3 * len(edits) > answers


def with_zeros(output: str) -> list[str]:
    """The spellings that a spreadsheet turns into this one when it opens a CSV file: `12.50` for `12.5`."""
    if not (number := BARE_NUMBER.fullmatch(output)):
        return []
    points = [""] if number[1] else [".", ","]
    paddings = ["0" * count for count in range(1, MOST_ZEROS + 1)]
    return [zeros + output for zeros in paddings] + [output + point + zeros for point in points for zeros in paddings]


def lost_zeros(edits: Sequence[Edit]) -> list[Edit]:
    """Those that only drop zeros from a number, if they are many."""
    lost = [edit for edit in edits if edit.old in with_zeros(edit.new)]
    return lost if len(lost) >= MANY else []


def is_wipe(cleared: int, answers_left: int) -> bool:
    """As when a fresh export is saved over the sheet."""
    return cleared >= MANY and cleared > answers_left


def cleared_rows(earlier: Sequence[Row], now: Sequence[Row]) -> list[Row]:
    """Of a file's `earlier` answers, those that are gone from beside a text that has an empty cell `now`.

    There are none if this is another batch under the same name, in which some texts merely come again. It is the
    same sheet if most of the answers are still there, or their texts are on the same lines.
    """
    answers = {(row.text, row.output) for row in now}
    places = {(row.text, row.line) for row in now}
    stayed = sum((row.text, row.output) in answers or (row.text, row.line) in places for row in earlier)
    if 2 * stayed <= min(len(earlier), len(now)):
        return []
    return [row for row in earlier if (row.text, None) in answers and (row.text, row.output) not in answers]
