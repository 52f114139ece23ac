"""Writing cells into a workbook's XML, so that all else stays as it was.

openpyxl cannot do this: on saving it drops charts, pictures and the saved values of formulas.
"""

import re
import shutil
import zipfile
from copy import copy
from functools import cache, lru_cache
from typing import IO, Any

from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import write_stylesheet
from openpyxl.utils.cell import get_column_letter
from openpyxl.workbook import Workbook
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import REL_NS, STYLES_TYPE
from openpyxl.xml.functions import tostring

from bytefalcon.formats.office import CONTENT_TYPES
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.workbook_package import MAIN, STYLES, parse, tables_of
from bytefalcon.formats.workbook_strings import escaped
from bytefalcon.formats.workbook_styles import Styles
from bytefalcon.formats.worksheets import FORMULA, ROW, VALUE, column_of, number_of

CELL = f"{MAIN}c"
INLINE_TEXT = etree.fromstring(f'<is xmlns="{MAIN[1:-1]}"><t xml:space="preserve"/></is>')
MOST_CHARACTERS = 32_767  # Excel's own limit.


class Sheet:
    def __init__(self, root: Any, tables: list[Any], filter_names: list[Any]) -> None:
        self.root, self._tables, self._filter_names = root, tables, filter_names
        self._rows: dict[int, Any] = {}
        number = 0
        for row in root.iterfind(f"{MAIN}sheetData/{ROW}"):
            self._rows[number := number_of(row, number)] = row
        self._cells = lru_cache(1)(self._find_cells)  # Rows are written one after another.
        self._column_style = cache(self._find_column_style)
        self.width = 0  # The last column that holds anything.

    def cell(self, number: int, column: int) -> Any:
        """None if it is not stored."""
        return self._cells(number).get(column)

    def style(self, number: int, column: int) -> int:
        """For a cell that is not stored, what a spreadsheet shows there."""
        if (cell := self.cell(number, column)) is not None:
            return int(cell.get("s", 0))
        row = self._rows[number]
        return int(row.get("s", 0)) if row.get("customFormat") in ("1", "true") else self._column_style(column)

    def put(self, number: int, column: int, value: str | float, style: int) -> None:
        """A string is always a text cell, so that no spreadsheet runs it."""
        cell = self.restyle(number, column, style)
        if len(cell.attrib) > 2 or len(cell):  # It has more than its place and its style.
            if cell.find(FORMULA) is not None:
                raise Problem(f"cell {cell.get('r')} holds a formula, which is never overwritten; clear it", number)
            place = cell.get("r")
            cell.clear()
            cell.attrib.update({"r": place, "s": str(style)})
        if not isinstance(value, str):
            etree.SubElement(cell, VALUE).text = repr(value).removesuffix(".0")
        elif value:
            text = escaped(value)
            if len(text) > MOST_CHARACTERS:
                raise Problem("the prediction is longer than a cell can be; save the workbook as CSV", number)
            cell.set("t", "inlineStr")
            cell.append(inline := copy(INLINE_TEXT))
            inline[0].text = text

    def restyle(self, number: int, column: int, style: int) -> Any:
        """Returns the cell, which is made if it was not stored."""
        row, cells = self._rows[number], self._cells(number)
        if (cell := cells.get(column)) is None:
            cell = cells[column] = etree.SubElement(row, CELL, r=f"{get_column_letter(column)}{number}")
            if (place := sum(other < column for other in cells)) < len(row) - 1:
                row.insert(place, cell)
            row.attrib.pop("spans", None)  # An optional hint, which may now be too narrow.
        self.width = max(self.width, column)
        cell.set("s", str(style))
        return cell

    def right_edge(self, header: int, column: int) -> int:
        """Of the Excel table that has this cell in its header, or 0."""
        return max((CellRange(table.get("ref")).max_col for table in self._tables_at(header, column)), default=0)

    def is_in_a_table(self, column: int, first_row: int) -> bool:
        spans = (CellRange(table.get("ref")) for table in self._tables)
        return any(span.min_col <= column <= span.max_col and span.max_row >= first_row for span in spans)

    def take_in(self, header: int, beside: int, column: int, name: str) -> None:
        """Widen the table and the filter that hold the column `beside`, so that sorting takes the new one along."""
        for table in self._tables_at(header, beside):
            if CellRange(table.get("ref")).max_col == column - 1:
                for element in table, *table.iter(f"{MAIN}autoFilter", f"{MAIN}sortState"):
                    element.set("ref", _widened(element.get("ref"), column))
                columns = table.find(f"{MAIN}tableColumns")
                number = 1 + max(int(other.get("id")) for other in columns)
                etree.SubElement(columns, f"{MAIN}tableColumn", id=str(number), name=name)
                columns.set("count", str(len(columns)))
        for element in self.root.iterfind(f"{MAIN}autoFilter"):
            if _starts_with(element, header, beside):
                element.set("ref", _widened(element.get("ref"), column))
                for defined in self._filter_names:
                    defined.text = re.sub(r"(?<=:\$)[A-Z]+(?=\$\d+$)", get_column_letter(column), defined.text or "")

    def saved(self) -> Any:
        for size in self.root.iterfind(f"{MAIN}dimension"):
            size.set("ref", f"A1:{get_column_letter(max(self.width, 1))}{max(self._rows)}")
        return self.root

    def _find_cells(self, number: int) -> dict[int, Any]:
        """By column. A cell that does not say its place is told it now, as another may come before it."""
        cells, column = {}, 0
        for cell in self._rows[number].iterchildren(CELL):
            cells[column := column_of(cell, column)] = cell
            if cell.get("r") is None:
                cell.set("r", f"{get_column_letter(column)}{number}")
        return cells

    def _find_column_style(self, column: int) -> int:
        groups = self.root.iterfind(f"{MAIN}cols/{MAIN}col")
        around = (group for group in groups if int(group.get("min")) <= column <= int(group.get("max")))
        return next((int(group.get("style", 0)) for group in around), 0)

    def _tables_at(self, header: int, column: int) -> list[Any]:
        return [table for table in self._tables if _starts_with(table, header, column)]


class Editor:
    """The parts that are opened through it are written anew by `save`, and all others are copied."""

    def __init__(self, source: IO[bytes]) -> None:
        reader = ExcelReader(source, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        self._archive, self._book_part = reader.archive, reader.parser.workbook_part_name
        self._parts = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        self._sheets: dict[str, Sheet] = {}
        self._changed = {self._book_part: parse(self._archive, self._book_part)}
        self._changed[STYLES] = (
            parse(self._archive, STYLES) if STYLES in self._archive.namelist() else self._new_styles()
        )
        self.styles = Styles(self._changed[STYLES])

    def sheet(self, title: str) -> Sheet:
        part, book = self._parts[title], self._changed[self._book_part]
        self._changed |= (tables := tables_of(self._archive, part))
        place = [sheet.get("name") for sheet in book.iter(f"{MAIN}sheet")].index(title)
        filters = book.findall(f".//{MAIN}definedName[@name='_xlnm._FilterDatabase'][@localSheetId='{place}']")
        self._sheets[part] = Sheet(parse(self._archive, part), list(tables.values()), filters)
        return self._sheets[part]

    def save(self, file: IO[bytes]) -> None:
        changed = self._changed | {name: sheet.saved() for name, sheet in self._sheets.items()}
        for calculation in changed[self._book_part].iterfind(f"{MAIN}calcPr"):
            calculation.set("fullCalcOnLoad", "1")  # Formulas may read the new cells.
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as saved:
            for name in dict.fromkeys([*self._archive.namelist(), *changed]):
                with saved.open(name, "w") as part:
                    if name in changed:
                        changed[name].getroottree().write(part, encoding="UTF-8", xml_declaration=True, standalone=True)
                    else:
                        shutil.copyfileobj(self._archive.open(name), part)

    def _new_styles(self) -> Any:
        """For a workbook that a program wrote with none."""
        folder, _, name = self._book_part.rpartition("/")
        links = {"Id": "rIdStyles", "Type": f"{REL_NS}/styles", "Target": f"/{STYLES}"}
        for part, tag, attributes in (
            (CONTENT_TYPES, "Override", {"PartName": f"/{STYLES}", "ContentType": STYLES_TYPE}),
            (f"{folder}/_rels/{name}.rels".lstrip("/"), "Relationship", links),
        ):
            root = self._changed[part] = parse(self._archive, part)
            etree.SubElement(root, etree.QName(root.nsmap.get(root.prefix), tag), attributes)
        return etree.fromstring(tostring(write_stylesheet(Workbook())))


def _starts_with(element: Any, row: int, column: int) -> bool:
    span = CellRange(element.get("ref"))
    return span.min_row == row and span.min_col <= column <= span.max_col


def _widened(reference: str, column: int) -> str:
    span = CellRange(reference)
    span.expand(right=max(0, column - span.max_col))
    return span.coord
