"""Rows of cells, from CSV or a workbook: where the header is, or that there is none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean, median

from bytefalcon.console import counted
from bytefalcon.corpus import limits
from bytefalcon.corpus.columns import KNOWN, Layout, chosen_layout, find_layout, guessed_layout, plain, unclear
from bytefalcon.corpus.jsonl import Row
from bytefalcon.corpus.problems import Problem, shown
from bytefalcon.corpus.reading import Reading
from bytefalcon.corpus.resemblance import similarity

Cells = list[str]
Line = tuple[int, Cells]

HEAD_ROWS = 30
HEAD_CHARACTERS = 1000
MOST_WIDE_TITLES = 3
ALIKE = 0.6  # The similarity of two cells that are an example.
NAME = re.compile(r"[^\W\d][\w ()/:#*-]{0,39}")
# Pairs of these are as likely to be an example, in a list of opposites or of misspellings.
EVERYDAY = {"wrong", "incorrect", "correct", "old", "new", "before", "after", "question", "answer", "raw", "fixed"}
ERRORS = {
    *("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"),
    *("#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA"),
}


@dataclass(frozen=True)
class Table:
    names: list[str]
    layout: Layout
    header: int = 0  # Its line, or 0 where there is none.
    titles: int = 0

    @property
    def how(self) -> str:
        if not self.header:
            return "no header"
        return f"header on line {self.header}" + f" below {counted(self.titles, 'title line')}" * (self.titles > 0)

    def named(self, lines: Iterable[Line]) -> Iterator[tuple[int, Cells, list[str]]]:
        """Each line with the names of its cells, or with none if it is no row.

        Files that were joined repeat their header, perhaps in another case or order, which then holds.
        """
        names, spelt = self.names, {name.casefold(): name for name in self.names}
        starts = {"", *spelt} if self.header else ()
        for number, cells in lines:
            is_row = number > self.header and any(map(str.strip, cells))
            if is_row and cells[0].strip().casefold() in starts:
                again = [name if name in names else spelt.get(name.casefold(), "") for name in _names(cells)]
                if sorted(again) == sorted(names) and (len(names) > 1 or _names(cells) == names):
                    names, is_row = again, False
            yield number, cells, names if is_row else []

    def row(self, names: list[str], cells: Cells, reading: Reading) -> Row | Problem:
        """Empty cells are left out of it."""
        row: Row = {name: cell for name, cell in zip(names, cells, strict=False) if cell != ""}
        if len(cells) > len(names):
            row |= {f"column {n}": cell for n, cell in enumerate(cells, 1) if n > len(names) and cell.strip()}
        if row.get(self.layout.output or "", "").isspace():  # It looks empty.
            del row[self.layout.output or ""]
        if not (reading.to_rewrite or ERRORS.isdisjoint(cells)):
            for name in self.layout.columns:
                if row.get(name) in ERRORS:
                    return Problem(f"{shown(name)} is the error {row[name]}; mend its formula or remove the row")
        return row


def head_of(lines: Iterable[Line]) -> list[Line]:
    """The first rows that hold anything, cut down to what shows the table's shape."""
    head = []
    for number, cells in islice(((n, cells) for n, cells in lines if any(map(str.strip, cells))), HEAD_ROWS):
        if any(cells[limits.COLUMNS :]):
            raise Problem(limits.TOO_WIDE, number)
        head.append((number, [cell[:HEAD_CHARACTERS] for cell in cells[: limits.COLUMNS]]))
    return head


def headed_table(head: Sequence[Line], reading: Reading) -> Table | None:
    """The table under the first row that names its columns. Columns given by number are for bare tables."""
    by_name = replace(reading, columns=None, remembered=tuple(c for c in reading.choices if not c.numbered))
    # Where a text alone would do, a row that names both sides still beats a title such as "Source".
    for sought in dict.fromkeys([replace(by_name, needs_output=True), by_name]):
        for index, (number, cells) in enumerate(head):
            names = _names(cells)
            layout = find_layout(names, by_name) if find_layout(names, sought) else None
            if layout and _only_titles_above(head, index, layout, reading):
                if len(set(names)) < len(names):
                    twice = Counter(names).most_common(1)[0][0]
                    raise Problem(f"two columns are named {shown(twice)}; rename one", number)
                return Table(names, layout, number, index)
    return None


def _only_titles_above(head: Sequence[Line], index: int, layout: Layout, reading: Reading) -> bool:
    """A title is narrower than its table, or set apart from it. Other rows above may be examples, as this may."""
    number, names = head[index][0], _names(head[index][1])
    wide = [(n, cells) for n, cells in head[:index] if _filled(cells) >= len(names)]
    if len(wide) > MOST_WIDE_TITLES:
        return False
    if not wide or layout.chosen or layout.chat:
        return True
    set_apart = head[index - 1][0] < number - 1 and all(n == number + 1 for n, _ in head[index + 1 : index + 2])
    if set_apart or not (layout.text and layout.output):
        return set_apart or len(names) > 2
    text, output = names.index(layout.text), names.index(layout.output)

    def alike(lines: Sequence[Line]) -> bool:
        pairs = [(cells[text], cells[output]) for _, cells in lines if len(cells) > max(text, output)]
        return fmean([similarity(*pair) for pair in pairs] or [0]) >= ALIKE

    if len(names) > 2 or not {plain(layout.text), plain(layout.output)} <= EVERYDAY:
        return not alike(wide)
    if alike(wide) or alike(head[index + 1 :]) or any(columns.numbered for columns in reading.choices):
        return alike(head[index + 1 :]) and not alike(wide)
    raise Problem("this may be a header or an example; remove the lines above it, or say --columns 1,2", number)


def guessed_table(head: Sequence[Line], reading: Reading) -> Table | None:
    """The table under a first full row that names an output and one other likely column."""
    widest = max(_filled(cells) for _, cells in head[: MOST_WIDE_TITLES + 2])
    index, (number, cells) = next(each for each in enumerate(head) if _filled(each[1][1]) > min(1, widest - 1))
    names = _names(cells)
    layout = None if reading.columns or len(set(names)) < len(names) else guessed_layout(names)
    return Table(names, layout, number, index) if layout and NAME.fullmatch(layout.text or "") else None


def bare_table(head: Sequence[Line], reading: Reading) -> Table:
    """A table with no header that we know, whose columns go by number."""
    width = Counter(len(trimmed(cells)) for _, cells in reversed(head)).most_common(1)[0][0]
    names = [str(n) for n in range(1, width + 1)]
    if reading.columns and (layout := chosen_layout(names, reading.columns, reading)):
        return Table(names, layout)
    index = next(index for index, (_, cells) in enumerate(head) if len(trimmed(cells)) >= width)
    number, first = head[index]
    if _looks_like_header(first, head[index + 1 :]):
        problem = unclear(_names(first), reading, number)
        raise Problem(problem.reason + ", or by number if this line is no header" * (width > 1), number)
    for columns in reading.remembered:
        if layout := chosen_layout(names, columns, reading):
            return Table(names, layout)
    used = [name for n, name in enumerate(names) if any(cells[n : n + 1] not in ([], [""]) for _, cells in head)]
    counts_rows = len(head) > 1 and all("".join(cells[:1]).isdecimal() for _, cells in head)
    if (len(used) == 2 and not counts_rows) or (len(used) == 1 and not reading.needs_output):
        return Table(names, Layout(used[0], used[1] if len(used) == 2 else None))
    if width == 1:
        raise Problem(
            "there is one column; put each output beside its text, after a tab in .tsv or a comma in .csv", number
        )
    found = ", ".join(f"{n}: {shown(cell, 20)}" for n, cell in enumerate(first[:6], 1))
    raise Problem(
        f"cannot tell the text and the output among {found}; say which by number, as in --columns 2,3"
        if width > 2
        else f"cannot tell whether {found} are a text and its output; if so, say --columns 1,2",
        number,
    )


def _looks_like_header(cells: Cells, below: Sequence[Line]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    if any(plain(name) in KNOWN and NAME.fullmatch(name) for name in names):
        return True
    if not all(map(NAME.fullmatch, names)) or len({name.casefold() for name in names}) < len(names):
        return False
    words = max(len(name.split()) for name in names)
    if words == 1 or not below:
        return words == 1
    longest = [max(map(str.strip, row), key=len) for _, row in below]
    shorter = median(len(cell.split()) for cell in longest) > 1.5 * words
    return words <= 4 and (shorter or not any(map(NAME.fullmatch, longest)))


def _names(cells: Cells) -> list[str]:
    return [cell.strip() or f"column {n}" for n, cell in enumerate(trimmed(cells), 1)]


def trimmed(cells: Cells) -> Cells:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)
