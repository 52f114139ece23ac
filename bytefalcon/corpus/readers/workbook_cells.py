"""Writing cells into a workbook's XML, so that all else stays as it was.

openpyxl cannot do this: on saving it drops charts, pictures and the saved values of formulas.
"""

import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from openpyxl.xml.constants import SHEET_MAIN_NS, XML_NS

from bytefalcon.corpus.problems import Problem

MOST_CHARACTERS = 32_767  # Excel's own limit.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
MAIN = f"{{{SHEET_MAIN_NS}}}"


class Sheet:
    def __init__(self, root: Any) -> None:
        self.root, self.width = root, 0
        self._rows: dict[int, Any] = {}
        number = 0
        for row in root.iterfind(f"{MAIN}sheetData/{MAIN}row"):
            number = int(row.get("r", number + 1))
            self._rows[number] = row
            self.width = max(self.width, *_cells(row, number), 0)

    def put(self, number: int, column: int, value: str | float) -> None:
        """A string is always a text cell, so that no spreadsheet runs it. The cell keeps its style."""
        row = self._rows[number]
        cells = _cells(row, number)
        old = cells.get(column)
        if old is not None and old.find(f"{MAIN}f") is not None:
            raise Problem(f"cell {old.get('r')} holds a formula, which is never overwritten; clear it", number)
        cell = etree.Element(f"{MAIN}c", r=f"{get_column_letter(column)}{number}")
        if style := self._style(row, column) if old is None else old.get("s"):
            cell.set("s", style)
        if not isinstance(value, str):
            etree.SubElement(cell, f"{MAIN}v").text = repr(value)
        elif value:
            text = CONTROL.sub(lambda control: f"_x{ord(control[0]):04X}_", value)
            if len(text) > MOST_CHARACTERS:
                raise Problem("the prediction is longer than a cell can be; save the workbook as CSV", number)
            cell.set("t", "inlineStr")
            inline = etree.SubElement(cell, f"{MAIN}is")
            etree.SubElement(inline, f"{MAIN}t", {f"{{{XML_NS}}}space": "preserve"}).text = text
        if old is not None:
            row.remove(old)
        row.insert(sum(other < column for other in cells), cell)
        row.attrib.pop("spans", None)  # An optional hint, which may now be too narrow.
        self.width = max(self.width, column)

    def saved(self) -> Any:
        for size in self.root.iterfind(f"{MAIN}dimension"):
            size.set("ref", f"A1:{get_column_letter(self.width)}{max(self._rows)}")
        return self.root

    def _style(self, row: Any, column: int) -> str | None:
        """What a spreadsheet shows for a cell that is not stored."""
        if row.get("customFormat") in ("1", "true"):
            return row.get("s")
        groups = self.root.iterfind(f"{MAIN}cols/{MAIN}col")
        return next(
            (each.get("style") for each in groups if int(each.get("min")) <= column <= int(each.get("max"))), None
        )


def _cells(row: Any, number: int) -> dict[int, Any]:
    """By column. A cell that does not say its place follows the last, and is told it now."""
    cells, column = {}, 0
    for cell in row.iterfind(f"{MAIN}c"):
        if "r" not in cell.attrib:
            cell.set("r", f"{get_column_letter(column + 1)}{number}")
        column = coordinate_to_tuple(cell.get("r"))[1]
        cells[column] = cell
    return cells


@contextmanager
def editing(path: Path, file: BinaryIO) -> Iterator[Callable[[str], Sheet]]:
    """Yield a way to open a sheet by its title. Afterwards the workbook is copied to `file`, with those sheets."""
    with path.open("rb") as source:
        reader = ExcelReader(source, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        parser: WorkbookParser = reader.parser
        parts = {sheet.name: relation.target for sheet, relation in parser.find_sheets()}
        sheets: dict[str, Sheet] = {}

        def parse(name: str) -> Any:
            return etree.fromstring(reader.archive.read(name), etree.XMLParser(resolve_entities=False))

        yield lambda title: sheets.setdefault(parts[title], Sheet(parse(parts[title])))

        changed = {name: sheet.saved() for name, sheet in sheets.items()}
        book = changed[parser.workbook_part_name] = parse(parser.workbook_part_name)
        for calculation in book.iterfind(f"{MAIN}calcPr"):
            calculation.set("fullCalcOnLoad", "1")  # Formulas may read the new cells.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as copy:
            for name in reader.archive.namelist():
                with copy.open(name, "w") as part:
                    if name in changed:
                        changed[name].getroottree().write(part, encoding="UTF-8", xml_declaration=True, standalone=True)
                    else:
                        shutil.copyfileobj(reader.archive.open(name), part)
