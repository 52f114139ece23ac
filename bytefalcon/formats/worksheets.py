"""The rows of a worksheet as it shows them: numbers in their formats, and what is hidden or struck out."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import compress, count
from string import digits
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.cell import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import from_ISO8601
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.functions import iterparse

from bytefalcon.formats import limits
from bytefalcon.formats.problems import Problem, library_errors
from bytefalcon.formats.workbook_numbers import formatted
from bytefalcon.formats.workbook_package import MAIN, tables_of
from bytefalcon.formats.workbook_strings import read_string, unescaped

DAMAGED = "this is not a readable .xlsx workbook; open it and save it again as .xlsx, with no password"
MOST_ROWS = 1 << 20  # Excel's own limit.
ROW, FORMULA, VALUE, INLINE = (MAIN + tag for tag in ("row", "f", "v", "is"))
SUM_OF_A_COLUMN = re.compile(r"(?:SUM\(|SUBTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


class ShownCells(list[str]):
    """Columns count from 0. Few rows have any of these marks, so the rest keep the class's."""

    hidden = False
    is_totals = False
    unstruck: Mapping[int, str] = {}  # For each cell with text that is struck out, what is left of it.
    unseen: frozenset[int] = frozenset()  # The cells that hold something, and show nothing.
    unsaved: frozenset[int] = frozenset()  # Those of them with a formula that was never worked out.

    def copy(self) -> "ShownCells":
        twin = ShownCells(self)
        twin.__dict__ = self.__dict__
        return twin

    def holding(self) -> list[int]:
        return [*compress(count(), self), *self.unseen]


Lines = Iterator[tuple[int, ShownCells]]


class Style(NamedTuple):
    number_format: str
    struck: bool


def shown_lines(sheet: Any) -> Lines:
    """From the XML, because openpyxl's streaming sheets tell neither hidden rows, runs of text nor formulas."""
    with library_errors(DAMAGED), sheet._get_source() as source:
        reader, totals, number = _RowReader(sheet), _totals_rows(sheet), 0
        for _, element in iterparse(source):
            if element.tag == ROW:
                if (number := number_of(element, number)) > MOST_ROWS:
                    raise Problem(DAMAGED)
                cells = reader.read(element, number)
                if number in totals:
                    cells.is_totals = True
                element.clear()
                yield number, cells


def number_of(row: Any, previous: int) -> int:
    """A row that does not say its number follows the last. Some programs write it as 1.0."""
    return int(float(row.get("r", previous + 1)))


def column_of(cell: Any, previous: int) -> int:
    """From 1. A cell that does not say its place follows the last."""
    place = cell.get("r")
    return column_index_from_string(place.rstrip(digits)) if place else previous + 1


class _RowReader:
    def __init__(self, sheet: Any) -> None:
        self._sheet, self._strings, self._epoch = sheet, sheet._shared_strings, sheet.parent.epoch
        self._style = cache(self._look_up_style)

    def read(self, row: Element, number: int) -> ShownCells:
        cells, column = ShownCells(), 0
        if row.get("hidden") in ("1", "true"):
            cells.hidden = True
        for cell in row:
            column = column_of(cell, column)
            value, formula, text = self._value(cell), cell.find(FORMULA), ""
            if value is not None:
                if column > limits.COLUMNS:
                    raise Problem(limits.TOO_WIDE, number)
                cells += [""] * (column - len(cells))
                text = cells[column - 1] = self._shown(value, self._style(cell.get("s")), cells, column - 1)
            if not text and (formula is not None or cell.findtext(VALUE)):
                cells.unseen |= {column - 1}
            if formula is not None:
                if value is None and cell.get("t") != "str":
                    cells.unsaved |= {column - 1}
                if (summed := SUM_OF_A_COLUMN.fullmatch(formula.text or "")) and summed[1] == get_column_letter(column):
                    cells.is_totals = True
        return cells

    def _value(self, cell: Element) -> object:
        if (kind := cell.get("t", "n")) == "inlineStr":
            return None if (inline := cell.find(INLINE)) is None else read_string(inline)
        if not (stored := cell.findtext(VALUE)):
            return None
        match kind:
            case "s":
                return self._strings[int(stored)]
            case "n":
                return int(stored) if stored.lstrip("-").isdecimal() else float(stored)
            case "b":
                return bool(int(stored))
            case "d":
                return from_ISO8601(stored)
        return unescaped(stored)

    def _shown(self, value: object, style: Style, cells: ShownCells, at: int) -> str:
        """What is struck out of it is noted in `cells`."""
        if isinstance(value, list):
            runs = [(text, style.struck if struck is None else struck) for text, struck in value]
        else:
            text = value if isinstance(value, str) else formatted(value, style.number_format, self._epoch)
            if not style.struck:
                return text
            runs = [(text, True)]
        if any(struck and text.strip() for text, struck in runs):
            cells.unstruck = {**cells.unstruck, at: _unstruck(runs)}
        return "".join(text for text, _ in runs)

    def _look_up_style(self, number: str | None) -> Style:
        cell = ReadOnlyCell(self._sheet, 1, 1, None, style_id=int(number or 0))
        return Style(cell.number_format, bool(cell.font.strike))


def merged_ranges(sheet: Any) -> list[CellRange]:
    """They are stored after all the rows, and a search finds them far sooner than a parser."""
    found, tail = set(), b""
    with library_errors(DAMAGED), sheet._get_source() as source:
        while chunk := source.read(1 << 20):
            found.update(MERGE.findall(tail + chunk))
            tail = chunk[-200:]
        return [CellRange(reference.decode()) for reference in found]


def _totals_rows(sheet: Any) -> set[int]:
    tables = tables_of(sheet.parent._archive, sheet._worksheet_path).values()
    return {CellRange(table.get("ref")).max_row for table in tables if table.get("totalsRowCount", "0") != "0"}


def _unstruck(runs: list[tuple[str, bool]]) -> str:
    """A word that goes takes one of its spaces with it."""
    left, after_struck = "", False
    for text, struck in runs:
        if not struck:
            left += text.removeprefix(" ") if after_struck and left[-1:] in ("", " ") else text
        after_struck = struck
    return left.removesuffix(" ") if after_struck else left
