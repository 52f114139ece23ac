"""The rows of a worksheet as it shows them: numbers in their formats, and what is hidden or struck out."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils.cell import get_column_letter
from openpyxl.worksheet._reader import WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange

from bytefalcon.formats import limits
from bytefalcon.formats.problems import Problem, library_errors
from bytefalcon.formats.workbook_numbers import formatted
from bytefalcon.formats.workbook_package import MAIN, tables_of

DAMAGED = "this is not a readable .xlsx workbook; open it and save it again as .xlsx, with no password"
MOST_ROWS = 1 << 20  # Excel's own limit.
ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f]|FFF[EF])_")
SUM_OF_A_COLUMN = re.compile(r"(?:SUM\(|SUBTOTAL\(\d+,)\$?([A-Z]+)\$?\d+:\$?\1\$?\d+\)")
MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s[^>]*?ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


class ShownCells(list[str]):
    def __init__(self, width: int, hidden: bool) -> None:
        super().__init__([""] * width)
        self.hidden = hidden
        self.unstruck: dict[int, str] = {}  # For each cell with text that is struck out, what is left of it.
        self.unsaved: set[int] = set()  # The cells with a formula that was never worked out.
        self.is_totals = False


class Style(NamedTuple):
    number_format: str
    struck: bool


class _Parser(WorkSheetParser):
    """Asked for values, openpyxl does not say which cells are formulas."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell, formula = super().parse_cell(element), element.find(f"{MAIN}f")
        summed = None if formula is None else SUM_OF_A_COLUMN.fullmatch(formula.text or "")
        cell["is_total"] = summed is not None and summed[1] == get_column_letter(cell["column"])
        cell["unsaved"] = formula is not None and cell["value"] is None and element.get("t") != "str"
        return cell


def shown_lines(sheet: Any) -> Iterator[tuple[int, ShownCells]]:
    """Through openpyxl's parser, because its streaming sheets tell neither hidden rows nor runs of text."""

    @cache
    def style_of(number: int) -> Style:
        cell = ReadOnlyCell(sheet, 1, 1, None, style_id=number)
        return Style(cell.number_format, bool(cell.font.strike))

    with library_errors(DAMAGED), sheet._get_source() as source:
        parser, totals = _Parser(source, sheet._shared_strings, data_only=True, rich_text=True), _totals_rows(sheet)
        for number, stored in parser.parse():
            filled = {cell["column"] - 1: cell for cell in stored if cell["value"] is not None}
            if number > MOST_ROWS:
                raise Problem(DAMAGED)
            if (width := max(filled, default=-1) + 1) > limits.COLUMNS:
                raise Problem(limits.TOO_WIDE, number)
            cells = ShownCells(width, parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true"))
            cells.unsaved = {cell["column"] - 1 for cell in stored if cell["unsaved"]}
            cells.is_totals = number in totals or any(cell["is_total"] for cell in stored)
            for column, cell in filled.items():
                runs = _runs(cell["value"], style_of(cell["style_id"] or 0), sheet.parent.epoch)
                cells[column] = "".join(text for text, _ in runs)
                if any(struck and text.strip() for text, struck in runs):
                    cells.unstruck[column] = _unstruck(runs)
            yield number, cells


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


def _runs(value: Any, style: Style, epoch: datetime) -> list[tuple[str, bool]]:
    """Each with whether it is struck out. A run with no font of its own has the cell's."""
    if not isinstance(value, str | list | tuple):
        return [(formatted(value, style.number_format, epoch), style.struck)]
    runs = [value] if isinstance(value, str) else value
    return [
        (
            ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), str(run)),
            style.struck if isinstance(run, str) else bool(run.font.strike),
        )
        for run in runs
    ]


def _unstruck(runs: list[tuple[str, bool]]) -> str:
    """A word that goes takes one of its spaces with it."""
    left, after_struck = "", False
    for text, struck in runs:
        if not struck:
            left += text.removeprefix(" ") if after_struck and left[-1:] in ("", " ") else text
        after_struck = struck
    return left.removesuffix(" ") if after_struck else left
