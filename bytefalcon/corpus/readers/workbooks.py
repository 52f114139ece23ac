"""Excel workbooks. Every visible sheet with a known header is read, and the others are named."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any, BinaryIO

from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import Problem, library_errors, shown
from bytefalcon.corpus.readers.source import Answers, Part
from bytefalcon.corpus.readers.tables import Line, Table, bare_table, guessed_table, head_of, headed_table
from bytefalcon.corpus.reading import Reading

DAMAGED = "this is not a readable .xlsx workbook; open it and save it again as .xlsx, with no password"
MOST_ROWS = 1 << 20  # Excel's own limit.
ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f]|FFF[EF])_")


class Workbook:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        with library_errors(DAMAGED):
            _check_size(path)
        with self._open() as book:
            heads = {sheet.title: head_of(_lines(sheet)) for sheet in book.worksheets}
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
                rows = table.rows(_lines(book[title]), self.reading.needs_output, spare_cells=True)
                sheet = f"sheet {shown(title)}"
                yield Part(f"{sheet}, {table.how}", rows, table.layout, f"{sheet} row")
        for title in self.left_out:
            yield Part(f"sheet {shown(title)} left out (hidden, or with no known header)", [])

    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None:
        from bytefalcon.corpus.readers.workbook_cells import editing

        with self._open() as book, editing(self.path, file) as open_sheet:
            for title, table in self.tables.items():
                sheet = open_sheet(title)
                new = [name for name in answers.names if name not in table.names]
                columns = {name: n for n, name in enumerate(table.names, 1)}
                columns |= {name: n for n, name in enumerate(new, sheet.width + 1)}
                for number, cells in _lines(book[title]):
                    if number == table.header:
                        answer = {name: name for name in new}
                    else:
                        answer = next(answers.values) if table.holds_row(number, cells) else {}
                    for name, value in answer.items():
                        sheet.put(number, columns[name], value)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import openpyxl

        with self.path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            with library_errors(DAMAGED):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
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


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some writers state a size of one cell, and the rest would be cut off.
    with library_errors(DAMAGED):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > MOST_ROWS:
                raise Problem(DAMAGED)
            if any(cell.value is not None for cell in cells[limits.COLUMNS :]):
                raise Problem(limits.TOO_WIDE, number)
            yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    """A cell as it was typed, as near as its stored value and format tell."""
    value = cell.value
    if value is None or isinstance(value, str):
        return ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if style := re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%?)", cell.number_format or ""):
            commas, whole, places, percent = style.groups("")
            width = len(whole) + len(places) + bool(places)
            return f"{value * (100 if percent else 1):0{width}{',' * bool(commas)}.{len(places)}f}{percent}"
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
