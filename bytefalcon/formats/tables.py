"""Rows of cells, from CSV or a workbook: where the header is, or that there is none."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean, median

from bytefalcon.console import counted
from bytefalcon.formats import limits
from bytefalcon.formats.columns import KNOWN, Layout, chosen_layout, find_layout, guessed_layout, plain, unclear
from bytefalcon.formats.evidence import TIDY, are_unrelated, evident_layout
from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.problems import NotFillable, Problem, shown
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.text.resemblance import similarity

Cells = list[str]
Line = tuple[int, Cells]

HEAD_ROWS = 30
EVIDENCE_ROWS = 2000  # Where the names do not tell the columns, the typed outputs are looked for in these.
HEAD_CHARACTERS = 1000
MOST_WIDE_TITLES = 3
ALIKE = 0.6  # The similarity of two cells that are an example.
MARK = "review: "  # With no header to name our column, each reason in it starts with this.
NAME = re.compile(r"[^\W\d][\w ()/:#*-]{0,39}")
DIGIT, DIGITS = re.compile(r"\d"), re.compile(r"\d+")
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
        below = f" below {counted(self.titles, 'title line')}" if self.titles else ""
        return f"header on line {self.header}{below}"

    def named(self, lines: Iterable[Line]) -> Iterator[tuple[int, Cells, list[str]]]:
        """Each line with the names of its cells, or with none if it is no row.

        Files that were joined repeat their header, perhaps in another case or order, which then holds.
        """
        names, spelt = self.names, {name.casefold(): name for name in self.names}
        starts = {"", *spelt} if self.header else ()
        for number, cells in lines:
            if not self.header and len(cells) > len(names):
                _drop_mark(cells)
            is_row = number > self.header and any(map(str.strip, cells))
            if is_row and cells[0].strip().casefold() in starts:
                again = [name if name in names else spelt.get(name.casefold(), "") for name in _names(cells)]
                if sorted(again) == sorted(names) and (len(names) > 1 or _names(cells) == names):
                    names, is_row = again, False
            yield number, cells, names if is_row else []

    def spelt(self, value: object, is_reason: bool) -> str:
        """A cell that we add."""
        return f"{MARK}{value}" if is_reason and value and not self.header else str(value)

    def row(self, names: list[str], cells: Cells, reading: Reading) -> Row | Problem:
        """Empty cells are left out of it."""
        row: Row = {name: cell for name, cell in zip(names, cells, strict=False) if cell != ""}
        if len(cells) > len(names):
            row |= {f"column {n}": cell for n, cell in enumerate(cells, 1) if n > len(names) and cell.strip()}
        if row.get(self.layout.output or "", "").isspace():  # It looks empty.
            del row[self.layout.output or ""]
        if ERRORS.isdisjoint(cells):
            return row
        if reading.to_rewrite:
            if reading.needs_output and self.layout.is_unlabelled(row) and row.get(self.layout.text or "") in ERRORS:
                return NotFillable("its text is an error")
        else:
            for name in self.layout.columns:
                if row.get(name) in ERRORS:
                    return Problem(f"{shown(name)} is the error {row[name]}; mend its formula or remove the row")
        return row


def head_of(lines: Iterable[Line], rows: int = HEAD_ROWS) -> list[Line]:
    """The first rows that hold anything, cut down to what shows the table's shape."""
    head = []
    for number, cells in islice(((n, cells) for n, cells in lines if any(map(str.strip, cells))), rows):
        if any(cells[limits.COLUMNS :]):
            raise Problem(limits.TOO_WIDE, number)
        head.append((number, [cell[:HEAD_CHARACTERS] for cell in cells[: limits.COLUMNS]]))
        _drop_mark(head[-1][1])
    return head


def _drop_mark(cells: Cells) -> None:
    if len(cells) > 2 and cells[-1].startswith(MARK):
        cells[-1] = ""


def headed_table(head: Sequence[Line], reading: Reading) -> Table | None:
    """The table under the first row that names its columns. Columns given by number are for `bare_table`."""
    if reading.columns and reading.columns.numbered and not reading.names_first:
        return None
    by_name = replace(reading, columns=None, remembered=tuple(c for c in reading.choices if not c.numbered))
    # Where a text alone would do, a row that names both sides still beats a title such as "Source".
    for sought in dict.fromkeys([replace(by_name, needs_output=True), by_name]):
        for index, (number, cells) in enumerate(head):
            names = _names(cells)
            layout = find_layout(names, by_name) if find_layout(names, sought) else None
            if layout and reading.takes_any_table and not (layout.chosen or layout.output):
                continue  # A status such as "Draft" is no header.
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


def guessed_table(head: Sequence[Line], reading: Reading, lines: Callable[[], Iterable[Line]]) -> Table | None:
    """The table under a first full row whose names are not the usual ones, if one pair of its columns stands out."""
    widest = max(_filled(cells) for _, cells in head[: MOST_WIDE_TITLES + 2])
    index, (number, cells) = next(
        (at, (line, row)) for at, (line, row) in enumerate(head) if _filled(row) > min(1, widest - 1)
    )
    names = _names(cells)
    if any(columns.numbered for columns in reading.choices) or len(set(names)) < len(names):
        return None
    if reading.takes_any_table and _may_be_header(cells, head[index + 1 :]):
        return Table(names, Layout(names[0]), number, index)
    layout = guessed_layout(names)
    if not layout and _looks_like_header(cells, head[index + 1 :]):
        layout = evident_layout(names, _rows(names, head_of(lines(), EVIDENCE_ROWS)[index + 1 :]), reading)
    return Table(names, layout, number, index) if layout and NAME.fullmatch(layout.text or "") else None


def bare_table(head: Sequence[Line], reading: Reading) -> Table:
    """A table with no header that we know, whose columns go by number."""
    width = Counter(len(trimmed(cells)) for _, cells in reversed(head)).most_common(1)[0][0]
    if reading.takes_any_table:
        return Table(_numbers(width), Layout("1"))
    for columns in reading.choices:
        if columns.numbered and (table := _numbered_table(head, columns, reading, width)):
            return table
    index = next(index for index, (_, cells) in enumerate(head) if len(trimmed(cells)) >= width)
    number, first = head[index]
    if _looks_like_header(first, head[index + 1 :]):
        problem = unclear(_names(first), reading, number)
        raise Problem(problem.reason + (", or by number if this line is no header" if width > 1 else ""), number)
    names = _numbers(max(width, *(min(2, len(trimmed(cells))) for _, cells in head)) if reading.needs_output else width)
    used = [name for n, name in enumerate(names) if any(cells[n : n + 1] not in ([], [""]) for _, cells in head)]
    counts_rows = len(head) > 1 and all("".join(cells[:1]).isdecimal() for _, cells in head)
    if len(used) == 1 and not reading.needs_output:
        return Table(names, Layout(used[0]))
    if len(used) == 2 and not counts_rows and not are_unrelated(used[0], used[1], _rows(names, head)):
        return Table(names, Layout(used[0], used[1]))
    if len(names) == 1:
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


def _numbered_table(head: Sequence[Line], columns: Columns, reading: Reading, usual_width: int) -> Table | None:
    """Numbers may be given for a table that has a header all the same. Its columns then go by their names."""
    numbers = _numbers(max(len(trimmed(cells)) for _, cells in head))
    if not (layout := chosen_layout(numbers, columns, reading)):
        return None
    if layout.output and layout.output not in numbers:  # It is still to be added.
        return Table(numbers[:usual_width], layout)
    last = max(map(int, (name for name in layout.columns if name.isdecimal())))
    index, (number, first) = next(line for line in enumerate(head) if len(trimmed(line[1][1])) >= last)
    names = _names(first)
    if len(set(names)) < len(names) or not _is_surely_header(first, head[index + 1 :], layout):
        return Table(numbers[: max(usual_width, last)], layout)
    found = layout.text, layout.output, layout.instruction
    text, output, instruction = (role and "+".join(names[int(n) - 1] for n in role.split("+")) for role in found)
    named = chosen_layout(names, Columns(text or "", output, instruction), reading)
    return Table(names, replace(named, chosen=columns), number, index) if named else None


def _is_surely_header(cells: Cells, below: Sequence[Line], layout: Layout) -> bool:
    """A row of single words may be an example, so this asks for more than `_looks_like_header` does."""
    names = [cell.strip() for cell in cells if cell.strip()]
    if not all(map(NAME.fullmatch, names)):
        return False
    words = {word for name in names for word in plain(name).split("_")}
    if _heads_numbers(cells, below) or (len(words) <= 2 * len(names) and words & (KNOWN | TIDY) - EVERYDAY):
        return True
    if not (layout.text and layout.output and layout.text.isdecimal()):
        return False
    text, output = int(layout.text) - 1, int(layout.output) - 1
    pairs = [(row[text], row[output]) for _, row in below if len(row) > max(text, output) and row[output]]
    alike = [similarity(*pair) for pair in pairs]
    return len(alike) > 2 and median(alike) >= ALIKE and similarity(cells[text], cells[output]) < min(0.5, *alike)


def _heads_numbers(cells: Cells, below: Sequence[Line]) -> bool:
    """Whether it has no digit, above a column in which every value has one."""
    if any(map(DIGIT.search, cells)):
        return False
    columns = ([row[n] for _, row in below if n < len(row) and row[n].strip()] for n in range(len(trimmed(cells))))
    return any(len(values) > 2 and all(map(DIGIT.search, values)) for values in columns)


def _may_be_header(cells: Cells, below: Sequence[Line]) -> bool:
    """Most sheets of several columns have one. A row with a date or a number like those below it is none."""
    if _filled(cells) < 2:
        return _looks_like_header(cells, below)
    numeric = [(n, DIGITS.sub("0", cell)) for n, cell in enumerate(cells) if DIGIT.search(cell)]
    return not any(DIGITS.sub("0", "".join(row[n : n + 1])) == form for n, form in numeric for _, row in below)


def _looks_like_header(cells: Cells, below: Sequence[Line]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    if any(plain(name) in KNOWN and NAME.fullmatch(name) for name in names):
        return True
    if not all(map(NAME.fullmatch, names)) or len({name.casefold() for name in names}) < len(names):
        return False
    if _heads_numbers(cells, below):
        return True
    words = max(len(name.split()) for name in names)
    if words == 1 or not below:
        return words == 1
    longest = [max(map(str.strip, row), key=len) for _, row in below]
    shorter = median(len(cell.split()) for cell in longest) > 1.5 * words
    return words <= 4 and (shorter or not any(map(NAME.fullmatch, longest)))


def _rows(names: Sequence[str], lines: Iterable[Line]) -> list[Row]:
    return [{name: cell for name, cell in zip(names, cells, strict=False) if cell.strip()} for _, cells in lines]


def _numbers(width: int) -> list[str]:
    return [str(n) for n in range(1, width + 1)]


def _names(cells: Cells) -> list[str]:
    return [cell.strip() or f"column {n}" for n, cell in enumerate(trimmed(cells), 1)]


def trimmed(cells: Cells) -> Cells:
    end = len(cells)
    while end and not cells[end - 1].strip():
        end -= 1
    return cells[:end]


def _filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)
