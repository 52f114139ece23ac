"""A workbook that is open for reading. While files are kept open, each of its rows is parsed only once."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import IO

import openpyxl
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS

from bytefalcon.formats.open_files import are_files_kept, open_bytes
from bytefalcon.formats.problems import Problem, library_errors
from bytefalcon.formats.workbook_package import check_size, in_usual_form
from bytefalcon.formats.workbook_strings import read_shared_strings
from bytefalcon.formats.worksheets import DAMAGED, Lines, ShownCells, merged_ranges, shown_lines


class OpenWorkbook:
    def __init__(self, file: IO[bytes], book: openpyxl.Workbook) -> None:
        self.file, self.epoch, self._book = file, book.epoch, book
        self.is_visible = {sheet.title: sheet.sheet_state == "visible" for sheet in book.worksheets}
        self._parsed = {sheet.title: _Parsed(shown_lines(sheet)) for sheet in book.worksheets}
        self._merged: dict[str, list[CellRange]] = {}

    def lines(self, title: str) -> Lines:
        return iter(self._parsed[title]) if are_files_kept() else shown_lines(self._book[title])

    def merged(self, title: str) -> list[CellRange]:
        if title not in self._merged:
            self._merged[title] = merged_ranges(self._book[title])
        return self._merged[title]


@contextmanager
def open_workbook(path: Path) -> Iterator[OpenWorkbook]:
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
        with library_errors(DAMAGED):
            check_size(saved := stack.enter_context(open_bytes(path)))
            file = stack.enter_context(in_usual_form(saved))
            (reader := _Reader(file, read_only=True)).read()
        with closing(reader.wb):
            yield OpenWorkbook(file, reader.wb)


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            with self.archive.open(part.PartName[1:]) as source:
                self.shared_strings = read_shared_strings(source)


class _Parsed:
    """A sheet's lines, as far as anyone has read. A reader gets copies, and meets the same problem as the first did."""

    def __init__(self, unread: Lines) -> None:
        self._unread, self._read = unread, list[tuple[int, ShownCells]]()
        self._problem: Problem | None = None

    def __iter__(self) -> Lines:
        for at in count():
            if at == len(self._read) and not self._read_on():
                return
            number, cells = self._read[at]
            yield number, cells.copy()

    def _read_on(self) -> bool:
        if self._problem:
            raise self._problem
        try:
            self._read.append(next(self._unread))
        except StopIteration:
            return False
        except Problem as problem:
            self._problem = problem
            raise
        return True
