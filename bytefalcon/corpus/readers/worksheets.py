"""The rows of a worksheet as it shows them: numbers in their formats, and what is hidden or struck out."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from functools import cache
from typing import Any, NamedTuple

from xlfmt import format_value

from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import Problem, library_errors

DAMAGED = "this is not a readable .xlsx workbook; open it and save it again as .xlsx, with no password"
MOST_ROWS = 1 << 20  # Excel's own limit.
ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f]|FFF[EF])_")
# Dates that each computer shows in its own way, that name months in another language than xlfmt's English, or that
# a program stamped with its default. They are read as ISO 8601.
NO_ONE_SPELLING = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|yyyy-mm-dd hh?:mm:ss$|\[\$-(?!0?[48]09\]|en-).*(mmm|ddd)", re.I)
BARE_DOT = re.compile(r'("[^"]*"|\\.)|\.(?!0)')


class ShownCells(list[str]):
    def __init__(self, width: int, hidden: bool) -> None:
        super().__init__([""] * width)
        self.hidden = hidden
        self.unstruck: dict[int, str] = {}  # For each cell with text that is struck out, what is left of it.


class Style(NamedTuple):
    number_format: str
    is_date: bool
    struck: bool


def shown_lines(sheet: Any) -> Iterator[tuple[int, ShownCells]]:
    """Through openpyxl's parser, because its streaming sheets tell neither hidden rows nor runs of text."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.worksheet._reader import WorkSheetParser

    @cache
    def style_of(number: int) -> Style:
        cell = ReadOnlyCell(sheet, 1, 1, None, style_id=number)
        return Style(cell.number_format, is_date_format(cell.number_format), bool(cell.font.strike))

    with library_errors(DAMAGED), sheet._get_source() as source:
        parser = WorkSheetParser(source, sheet._shared_strings, data_only=True, rich_text=True)
        for number, stored in parser.parse():
            filled = {cell["column"] - 1: cell for cell in stored if cell["value"] is not None}
            if number > MOST_ROWS:
                raise Problem(DAMAGED)
            if (width := max(filled, default=-1) + 1) > limits.COLUMNS:
                raise Problem(limits.TOO_WIDE, number)
            cells = ShownCells(width, parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true"))
            for column, cell in filled.items():
                runs = _runs(cell["value"], style_of(cell["style_id"] or 0), sheet.parent.epoch)
                cells[column] = "".join(text for text, _ in runs)
                if any(struck and text.strip() for text, struck in runs):
                    cells.unstruck[column] = _unstruck(runs)
            yield number, cells


def _runs(value: Any, style: Style, epoch: datetime) -> list[tuple[str, bool]]:
    """Each with whether it is struck out. A run with no font of its own has the cell's."""
    if not isinstance(value, str | list | tuple):
        return [(_formatted(value, style, epoch), style.struck)]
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


def _formatted(value: Any, style: Style, epoch: datetime) -> str:
    """A number with no format keeps all its digits, however narrow its column."""
    from openpyxl.utils.datetime import from_excel

    code = style.number_format
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        try:
            if style.is_date and NO_ONE_SPELLING.match(code):
                value = from_excel(value, epoch)
            elif code.lower() not in ("general", "@"):
                # xlfmt 0.1 drops the dots of dd.mm.yyyy unless they are escaped.
                code = BARE_DOT.sub(lambda found: found[1] or "\\.", code) if style.is_date else code
                return format_value(value, code, date1904=epoch.year == 1904).strip()
        except (ArithmeticError, ValueError):  # It is beyond its format, and the sheet shows only #####.
            pass
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return f"{value:.15g}" if isinstance(value, float) else str(value)
