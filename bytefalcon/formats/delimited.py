"""CSV and TSV, with whichever separator and quoting they were saved with."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, groupby, pairwise
from types import SimpleNamespace

from bytefalcon.console import counted, warn
from bytefalcon.formats import limits
from bytefalcon.formats.columns import Layout
from bytefalcon.formats.problems import Problem, missing
from bytefalcon.formats.reading import Reading
from bytefalcon.formats.source import Answers, Rows, Section
from bytefalcon.formats.tables import (
    ALIKE,
    Cells,
    Line,
    Table,
    bare_table,
    guessed_table,
    head_of,
    headed_table,
    trimmed,
)
from bytefalcon.formats.text_file import TextFile
from bytefalcon.text.resemblance import similarity

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}  # Least likely in prose first.
EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\s*')
WELL_QUOTED = re.compile(r'[^"]*|"(?:[^"]|"")*+"')
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
CALCULATION = re.compile(r"^\s*(=|[+-][\d.]+[+*/^])|\w[(|]|!\w")
# An amount or a phone number. It names no cell and no function, so there is nothing that it could call.
SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?\(?\d[\d ().,/\xa0-]*(?:%|[$€£¥]| [A-Z]{3}|(?<=\d) ?(?:x|ext\.?) ?\d+)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True
    padded: bool = False  # Typed by hand, with a space after each separator.


class Delimited:
    def __init__(self, file: TextFile, reading: Reading, usual: str) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
        self.file, self.reading = file, reading
        first = next(file.lines(), "")
        self.hint = EXCEL_HINT.fullmatch(first)
        self.newline = first[len(first.rstrip("\r\n")) :] or "\n"
        self.dialect, self.table = self._survey(self.hint[1] if self.hint else usual)
        self._writer = csv.writer(SimpleNamespace(write=str), delimiter=self.dialect.separator)  # It returns each line.

    def parts(self) -> Iterator[Section]:
        if self.table:
            quotes = "" if self.dialect.quoted else ", quotes as text"
            how = f"{SEPARATORS[self.dialect.separator]}{quotes}, {self.file.how}, {self.table.how}"
            yield Section(f"table with {how}", self._rows(self.table), self.table.layout, names=self.table.names)

    def _rows(self, table: Table) -> Rows:
        """A row may leave off its empty output, where many do or all that follow. Otherwise it is likely broken."""
        usual = cache(partial(self._short_rows_are_usual, table))

        def is_broken(cells: Cells, names: list[str]) -> bool:
            return self.reading.needs_output and table.layout.output in names[len(cells) :] and not usual()

        rows = (line for line in table.named(self._lines(self.dialect)) if line[2])
        before: Cells = []
        for (number, cells, names), (then, after, _) in pairwise(chain(rows, [(0, [], [])])):
            if len(cells) > len(names) and (width := len(trimmed(cells))) > len(names):
                reason = f"there are {width} cells for {counted(len(names), 'column')}"
                yield number, Problem(f"{reason}; put double quotes around a cell that holds the separator")
            elif is_broken(cells, names):
                yield number, missing(table.layout.output or "")
            elif after and is_broken(after, names) and _are_halves(cells, after, names, table.layout):
                yield number, Problem(f"the row seems to go on in line {then}; put double quotes around that cell")
            elif before and is_broken(before, names) and _are_halves(before, cells, names, table.layout):
                yield number, Problem("this seems to be the rest of the line above; put double quotes around that cell")
            else:
                yield number, table.row(names, cells, self.reading)
            before = cells

    def _short_rows_are_usual(self, table: Table) -> bool:
        lines = table.named(self._lines(self.dialect))
        rows = (table.layout.output in names[len(cells) :] for _, cells, names in lines if names)
        runs = [(short, sum(1 for _ in run)) for short, run in groupby(rows)]
        short = sum(length for short, length in runs if short)
        return short > 1 and (5 * short >= sum(length for _, length in runs) or runs[-1] == (True, short))

    def with_answers(self, answers: Answers) -> Iterator[str]:
        if not self.table:
            return
        new, escaped = [name for name in answers.names if name not in self.table.names], 0
        if self.hint:
            yield self.hint[0]
        for number, cells, names in self.table.named(self._lines(self.dialect)):
            if number == self.table.header:
                cells = [*trimmed(cells), *new]
            elif names:
                own, cells = cells, (cells + [""] * len(names + new))[: len(names)] + [""] * len(new)
                answer = next(answers.values)
                for name, value in answer.cells.items():
                    cell = self.table.spelt(value, is_reason=name == answers.added.get("review"))
                    if answers.escape_formulas and _may_run(cell, unchanged=cell in own):
                        cell, escaped = f"'{cell}", escaped + 1
                    if not self.dialect.quoted:  # With no quotes, a cell cannot hold a tab or a line end.
                        cell = re.sub(r"[\t\r\n]+", " ", cell)
                    if name == answer.column:
                        answers.respelt(cell)
                    cells[(names + new).index(name)] = cell
            yield self._format(cells) + self.newline
        if escaped:
            warn(
                f"A leading ' keeps {counted(escaped, 'cell')} from running as formulas; --no-escape-formulas omits it."
            )

    def _survey(self, usual: str) -> tuple[Dialect, Table | None]:
        """The separator under which a header shows, or else the one that gives the most even rows."""
        heads = {}
        for separator in [usual] if self.hint else SEPARATORS:
            dialect = Dialect(separator)
            try:
                heads[dialect] = head_of(self._lines(dialect, strict=False))
            except Problem:
                if separator == usual:
                    raise
        if not heads[Dialect(usual)]:
            return Dialect(usual), None
        tables = {d: table for d, head in heads.items() if (table := headed_table(head, self.reading))}
        if tables:
            dialect = max(tables, key=lambda d: (len(tables[d].names), d.separator == usual))
            header = dict(heads[dialect])[tables[dialect].header]
            padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
            dialect = replace(dialect, padded=padded)
        else:
            evenness = {d: _evenness(head) for d, head in heads.items()}
            dialect = max(heads, key=lambda d: evenness[d])
            if not evenness[dialect][0] or usual == "\t":  # In a TSV with no tabs, commas are prose.
                dialect = Dialect(usual)
        if dialect.separator == "\t" and self._quotes_are_text():
            dialect = replace(dialect, quoted=False)
        head = head_of(self._lines(dialect))
        if not head:
            return dialect, None
        reading = self.reading
        table = headed_table(head, reading) or guessed_table(head, reading, partial(self._lines, dialect))
        return dialect, table or bare_table(head, reading)

    def _quotes_are_text(self) -> bool:
        """Spreadsheets quote cells in TSV. Scripts just join them, and then a quote is part of the text."""
        widths, stray = set(), False
        for line in self.file.lines():
            if not line.isspace():
                widths.add(line.count("\t"))
                if '"' in line and not stray:
                    stray = not all(map(WELL_QUOTED.fullmatch, line.rstrip("\r\n").split("\t")))
        if not stray or (len(widths) == 1 and widths != {0}):
            return stray
        with suppress(Problem):
            for _ in self._lines(Dialect("\t")):
                pass
            return False
        return True

    def _lines(self, dialect: Dialect, strict: bool = True) -> Iterator[Line]:
        number, size = 1, 0

        def bounded() -> Iterator[str]:
            nonlocal size
            for line in self.file.lines():
                size += len(line)
                if size > limits.RECORD_BYTES:
                    raise Problem(f"{limits.TOO_LARGE}, or close the quote that opens here", number)
                yield line

        reader = csv.reader(
            bounded(),
            delimiter=dialect.separator,
            quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
            skipinitialspace=dialect.padded,
            strict=strict,
        )
        try:
            for cells in reader:
                if number > 1 or not self.hint:
                    yield number, cells
                number, size = reader.line_num + 1, 0
        except csv.Error:
            reason = 'a quoted cell does not end where it should; close it, and write a quote inside it as ""'
            raise Problem(reason, number) from None

    def _format(self, cells: Cells) -> str:
        if not self.dialect.quoted:
            return "\t".join(cells)
        return self._writer.writerow(cells).removesuffix("\r\n")


def _evenness(head: list[Line]) -> tuple[float, bool]:
    widths = Counter(len(cells) for _, cells in head if len(cells) > 1)
    width, rows = widths.most_common(1)[0] if widths else (0, 0)
    return (rows / len(head) if 2 * rows >= len(head) > 0 else 0), width == 2


def _are_halves(first: Cells, second: Cells, names: list[str], layout: Layout) -> bool:
    """Whether two lines are one row, with a line break in a cell that has no quotes."""
    joined = [*first[:-1], f"{first[-1]} {second[0]}", *second[1:]]
    if len(joined) > len(names) or max(len(first), len(second)) < len(joined) == len(names):
        return len(joined) == len(names)

    def fit(cells: Cells) -> float:
        row = dict(zip(names, cells, strict=False))
        return similarity(row.get(layout.text or "", ""), row.get(layout.output or "", "\0"))

    return fit(joined) > max(ALIKE, fit(first), fit(second))


def _may_run(cell: str, unchanged: bool) -> bool:
    """Whether a spreadsheet would take it for a formula. Words that the row already has add no risk."""
    starts = FORMULA.match(cell.lstrip('"')) and not SIGNED_NUMBER.fullmatch(cell)
    return bool(starts and (not unchanged or CALCULATION.search(cell)))
