"""Excel workbooks. Every visible sheet with a known header is read, and the others are named."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import LeftOut, Problem, library_errors, shown
from bytefalcon.corpus.readers.source import Answers, Part, Rows
from bytefalcon.corpus.readers.tables import Table, bare_table, guessed_table, head_of, headed_table
from bytefalcon.corpus.readers.worksheets import DAMAGED, ShownCells, shown_lines
from bytefalcon.corpus.reading import Reading


class Workbook:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        with library_errors(DAMAGED):
            _check_size(path)
        with self._open() as book:
            heads = {sheet.title: head_of(shown_lines(sheet)) for sheet in book.worksheets}
            shown_sheets = [s.title for s in book.worksheets if s.sheet_state == "visible" and heads[s.title]]
        self.tables: dict[str, Table] = {}
        for find in headed_table, guessed_table, bare_table:
            self.tables = self.tables or {
                title: table for title in shown_sheets if (table := find(heads[title], reading))
            }
        self.left_out = [title for title, head in heads.items() if head and title not in self.tables]

    def parts(self) -> Iterator[Part]:
        with self._open() as book:
            for title, table in self.tables.items():
                sheet = f"sheet {shown(title)}"
                yield Part(f"{sheet}, {table.how}", self._rows(book[title], table), table.layout, f"{sheet} row")
        for title in self.left_out:
            yield Part(f"sheet {shown(title)} left out (hidden, or with no known header)", [])

    def _rows(self, sheet: Any, table: Table) -> Rows:
        """What is struck out of an output is a correction. Struck out of a text, it leaves the text in doubt."""
        for number, cells, names in table.named(shown_lines(sheet)):
            assert isinstance(cells, ShownCells)
            if names and not self.reading.to_rewrite:
                if cells.hidden:
                    yield number, LeftOut("hidden")
                    continue
                if struck := [n for n in cells.unstruck if n < len(names) and names[n] in table.layout.columns]:
                    yield number, LeftOut("struck_out")
                    if any(names[n] != table.layout.output or not cells.unstruck[n].strip() for n in struck):
                        continue
                    cells[struck[0]] = cells.unstruck[struck[0]]
            if names:
                yield number, table.row(names, cells, self.reading)

    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None:
        from bytefalcon.corpus.readers.workbook_cells import editing

        with self._open() as book, editing(self.path, file) as open_sheet:
            for title, table in self.tables.items():
                sheet = open_sheet(title)
                new = [name for name in answers.names if name not in table.names]
                added = {name: n for n, name in enumerate(new, sheet.width + 1)}
                for number, _, names in table.named(shown_lines(book[title])):
                    answer = next(answers.values) if names else {name: name for name in new if number == table.header}
                    for name, value in answer.items():
                        sheet.put(number, added.get(name) or names.index(name) + 1, value)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import openpyxl

        with self.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            with library_errors(DAMAGED):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, rich_text=True)
            with closing(book):
                yield book


def _check_size(path: Path) -> None:
    """The library holds a whole row, and all the shared strings, in memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.unpacked_bytes(path.stat().st_size):
            raise Problem(limits.TOO_PACKED)
        for part in archive.infolist():
            if part.filename.endswith("sharedStrings.xml") and part.file_size > limits.SHARED_STRINGS_BYTES:
                raise Problem(limits.TOO_MANY_STRINGS)
            if re.search(r"sharedStrings\.xml$|worksheets/[^/]*\.xml$", part.filename):
                with archive.open(part) as file:
                    while len(chunk := file.read(limits.RECORD_BYTES)) == limits.RECORD_BYTES:
                        if b"row>" not in chunk and b"si>" not in chunk and b"<row " not in chunk:
                            raise Problem(limits.TOO_LARGE)
