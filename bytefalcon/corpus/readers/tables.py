"""Rows of cells, from CSV or a workbook: where the header is, or that there is none."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median

from bytefalcon.console import counted
from bytefalcon.corpus import limits
from bytefalcon.corpus.columns import KNOWN, Layout, chosen_layout, find_layout, guessed_layout, plain, unclear
from bytefalcon.corpus.jsonl import Row
from bytefalcon.corpus.problems import Problem, shown
from bytefalcon.corpus.readers.source import Rows
from bytefalcon.corpus.reading import Reading

Cells = list[str]
Line = tuple[int, Cells]

HEAD_ROWS = 30
HEAD_CHARACTERS = 1000
MOST_WIDE_TITLES = 3
NAME = re.compile(r"[^\W\d][\w ()/:#*-]{0,39}")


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

    def holds_row(self, number: int, cells: Cells) -> bool:
        if number <= self.header or not any(map(str.strip, cells)):
            return False
        may_repeat_header = self.header and cells[0].strip() in ("", self.names[0])  # As joined files do.
        return not (may_repeat_header and _names(cells) == self.names)

    def stops_short(self, cells: Cells) -> bool:
        """Whether a row ends before its output's cell."""
        return self.layout.output in self.names[len(cells) :]

    def rows(self, lines: Iterable[Line], needs_output: bool, spare_cells: bool = False) -> Rows:
        """Empty cells are left out of a row. Only in CSV do cells past the header suggest a stray comma."""
        output = self.layout.output or ""
        for number, cells in lines:
            if not self.holds_row(number, cells):
                continue
            row: Row = {name: cell for name, cell in zip(self.names, cells, strict=False) if cell != ""}
            if row.get(output, "").isspace():  # It looks empty.
                del row[output]
            if past := [
                (n, cell) for n, cell in enumerate(cells[len(self.names) :], len(self.names) + 1) if cell.strip()
            ]:
                if not spare_cells:
                    reason = f"there are {len(_trimmed(cells))} cells for {counted(len(self.names), 'column')}"
                    yield number, Problem(f"{reason}; put double quotes around a cell that holds the separator")
                    continue
                row |= {f"column {n}": cell for n, cell in past}
            if self.layout.text and not needs_output:
                row.setdefault(self.layout.text, "")
            yield number, row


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
            # A title is narrower than its table. Many full rows above mean that this one is data too.
            if sum(_filled(above) >= len(names) for _, above in head[:index]) > MOST_WIDE_TITLES:
                continue
            if find_layout(names, sought) and (layout := find_layout(names, by_name)):
                if len(set(names)) < len(names):
                    twice = Counter(names).most_common(1)[0][0]
                    raise Problem(f"two columns are named {shown(twice)}; rename one", number)
                return Table(names, layout, number, index)
    return None


def guessed_table(head: Sequence[Line], reading: Reading) -> Table | None:
    """The table under a first full row that names an output and one other likely column."""
    widest = max(_filled(cells) for _, cells in head[: MOST_WIDE_TITLES + 2])
    index, (number, cells) = next(each for each in enumerate(head) if _filled(each[1][1]) > min(1, widest - 1))
    names = _names(cells)
    layout = None if reading.columns or len(set(names)) < len(names) else guessed_layout(names)
    return Table(names, layout, number, index) if layout and NAME.fullmatch(layout.text or "") else None


def bare_table(head: Sequence[Line], reading: Reading) -> Table:
    """A table with no header that we know, whose columns go by number."""
    width = Counter(len(_trimmed(cells)) for _, cells in reversed(head)).most_common(1)[0][0]
    names = [str(n) for n in range(1, width + 1)]
    if reading.columns and (layout := chosen_layout(names, reading.columns, reading)):
        return Table(names, layout)
    index = next(index for index, (_, cells) in enumerate(head) if len(_trimmed(cells)) >= width)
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


def with_answer(cells: Cells, names: list[str], answer: Row) -> Cells:
    """`cells` with the values of `answer` under their names."""
    cells = cells[: max(len(_trimmed(cells)), len(names))] + [""] * (len(names) - len(cells))
    for name, value in answer.items():
        cells[names.index(name)] = value
    return cells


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
    return [cell.strip() or f"column {n}" for n, cell in enumerate(_trimmed(cells), 1)]


def _trimmed(cells: Cells) -> Cells:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)
