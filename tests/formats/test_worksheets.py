"""Our quick reading of a sheet's XML, beside openpyxl's."""

import zipfile
from pathlib import Path

import openpyxl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from bytefalcon.formats.open_workbook import open_workbook
from bytefalcon.formats.workbook_numbers import formatted

words = st.text("ab <&é😀", min_size=1, max_size=6).map("w{}w".format)
runs = st.lists(st.builds(TextBlock, st.builds(InlineFont, strike=st.booleans()), words), min_size=1, max_size=3)
values = st.none() | words | st.booleans() | st.integers(-(10**12), 10**12) | st.floats(-1e20, 1e20)


def lines(path):
    with open_workbook(Path(path)) as book:
        return [cells for _, cells in book.lines("Sheet")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(st.lists(st.lists(values | runs.map(CellRichText), max_size=4).map(lambda row: [*row, "end"]), min_size=1))
def test_cells_are_read_as_openpyxl_reads_them(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("a.xlsx")
    plain = openpyxl.load_workbook("a.xlsx", rich_text=True)
    for ours, row in zip(lines("a.xlsx"), plain.active.values, strict=True):
        theirs = row[: row.index("end") + 1]
        assert ours == ["" if value is None else formatted(value, "General", plain.epoch) for value in theirs]
        rich = ((at, value) for at, value in enumerate(theirs) if isinstance(value, CellRichText))
        assert set(ours.unstruck) == {at for at, value in rich if any(run.font.strike for run in value)}


def test_an_escape_is_undone_once():
    book = openpyxl.Workbook()
    book.active.append(["FIRST", "SECOND", "ax005F_b"])
    book.save("a.xlsx")
    with zipfile.ZipFile("a.xlsx") as source, zipfile.ZipFile("b.xlsx", "w") as changed:
        for name in source.namelist():
            content = source.read(name).replace(b"FIRST", b"a_x000D_b").replace(b"SECOND", b"a_x005F_x000D_b")
            changed.writestr(name, content)
    assert lines("b.xlsx") == [["a\rb", "a_x000D_b", "ax005F_b"]]
