"""Excel workbooks. Every visible sheet with a known header is read, and the others are named."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

from openpyxl.worksheet.cell_range import CellRange

from bytefalcon.formats.jsonl import Row
from bytefalcon.formats.open_files import opened
from bytefalcon.formats.open_workbook import OpenWorkbook, open_workbook
from bytefalcon.formats.problems import LeftOut, NotFillable, Problem, library_errors, shown
from bytefalcon.formats.reading import Reading
from bytefalcon.formats.source import Answers, Section
from bytefalcon.formats.tables import Table, bare_table, guessed_table, head_of, headed_table
from bytefalcon.formats.workbook_cells import Editor
from bytefalcon.formats.workbook_filling import Filling
from bytefalcon.formats.worksheets import DAMAGED, ShownCells

TOTALS, BANNER = "it is a row of totals", "its cells are merged into one"  # Nothing at all is written in these.
TOTALS_LABEL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)


class Workbook:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        with opened(path, open_workbook) as book:
            heads = {title: head_of(book.lines(title)) for title in book.is_visible}
            visible = [title for title in heads if book.is_visible[title] and heads[title]]
            found = {
                title: headed_table(heads[title], reading)
                or guessed_table(heads[title], reading, partial(book.lines, title))
                for title in visible
            }
        self.tables = {title: table for title, table in found.items() if table}
        self.tables = self.tables or {title: bare_table(heads[title], reading) for title in visible}
        self.left_out = {
            title: "hidden, or with no known header" for title in heads if heads[title] and title not in self.tables
        }
        if reading.only:
            self._leave_out([title for title, table in self.tables.items() if table.layout.chosen not in reading.only])
        elif reading.to_rewrite and not reading.takes_any_table:
            self._keep_to_one_job()

    def parts(self) -> Iterator[Section]:
        with opened(self.path, open_workbook) as book:
            for title, table in self.tables.items():
                sheet = f"sheet {shown(title)}"
                rows = ((number, row) for number, _, row in self._rows(book, title, table))
                yield Section(f"{sheet}, {table.how}", rows, table.layout, f"{sheet} row", table.names)
        for title, why in self.left_out.items():
            yield Section(f"sheet {shown(title)} left out ({why})", [])

    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None:
        with opened(self.path, open_workbook) as book:
            with library_errors(DAMAGED):
                editor = Editor(book.file)
            for title, table in self.tables.items():
                filling = Filling(book, editor, title, table, answers)
                for number, names, row in self._rows(book, title, table):
                    addition = next(answers.values)
                    if not (isinstance(row, Problem) and row.reason in (TOTALS, BANNER)):
                        filling.write(number, names, addition)
            editor.save(file)

    def _keep_to_one_job(self) -> None:
        """The sheets with the columns that were given, or that the corpus was read from, or else with the first's."""

        def job(table: Table) -> tuple[str, str]:
            output = table.layout.output if self.reading.needs_output else None
            return (table.layout.text or "").casefold(), (output or "").casefold()

        jobs = [job(table) for table in self.tables.values()]
        wanted = (columns for columns in (self.reading.columns, *self.reading.learned) if columns)
        matching = (
            (text, output)
            for columns in wanted
            for text, output in jobs
            if text == columns.text.casefold() and (not output or output == (columns.output or "").casefold())
        )
        chosen = next(matching, jobs[0] if jobs else None)
        self._leave_out([title for title, table in self.tables.items() if job(table) != chosen])

    def _leave_out(self, titles: list[str]) -> None:
        for title in titles:
            del self.tables[title]
            self.left_out[title] = "its columns are another job's"

    def _rows(self, book: OpenWorkbook, title: str, table: Table) -> Iterator[tuple[int, list[str], Row | Problem]]:
        """Each with the names of its cells."""
        merged = defaultdict(list)
        for span in book.merged(title) if self.reading.to_rewrite else []:
            for number in range(span.min_row, span.max_row + 1):
                merged[number].append(span)
        for number, cells, names in table.named(book.lines(title)):
            assert isinstance(cells, ShownCells)
            if not self.reading.to_rewrite:
                if names:
                    yield from ((number, names, row) for row in self._as_example(table, names, cells))
            elif names or (number > table.header and cells.unsaved):
                row = table.row(names := names or table.names, cells, self.reading)
                obstacle = isinstance(row, dict) and self._obstacle(table, names, cells, row, merged.get(number, []))
                yield number, names, NotFillable(obstacle) if obstacle else row

    def _as_example(self, table: Table, names: list[str], cells: ShownCells) -> Iterator[Row | Problem]:
        """What is struck out of an output is a correction. Struck out of a text, it leaves the text in doubt."""
        if cells.hidden or cells.is_totals:
            yield LeftOut("hidden" if cells.hidden else "totals")
            return
        if struck := [n for n in cells.unstruck if n < len(names) and names[n] in table.layout.columns]:
            yield LeftOut("struck_out")
            if any(names[n] != table.layout.output or not cells.unstruck[n].strip() for n in struck):
                return
            cells[struck[0]] = cells.unstruck[struck[0]]
        yield table.row(names, cells, self.reading)

    def _obstacle(self, table: Table, names: list[str], cells: ShownCells, row: Row, merged: list[CellRange]) -> str:
        """Why a row that would get a prediction cannot."""
        layout, filling = table.layout, self.reading.needs_output
        if cells.is_totals:
            return TOTALS
        if filling and not layout.is_unlabelled(row):
            return ""
        texts = _text_columns(layout.columns, layout.output, tuple(names))
        if texts & cells.unsaved:
            return "its text is a formula with no saved value; open the workbook and save it"
        if filling and TOTALS_LABEL.fullmatch(row.get(layout.text or "", "").strip()):
            return "it looks like a row of totals"
        if merged and filling and layout.output in names and layout.has_text(row):
            output = names.index(layout.output) + 1
            for span in (span for span in merged if span.min_col <= output <= span.max_col):
                if any(span.min_col <= n + 1 <= span.max_col for n in texts):
                    return BANNER
                if span.min_col < output or span.min_row < span.max_row:
                    return f"its cell is merged with others, in {span.coord}"
        return ""


@lru_cache(64)
def _text_columns(used: tuple[str, ...], output: str | None, names: tuple[str, ...]) -> frozenset[int]:
    return frozenset(at for at, name in enumerate(names) if name in used and name != output)
