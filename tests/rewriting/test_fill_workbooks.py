"""Filling a workbook: cells like the typed ones, marks that stay with their rows, and the odd ways of saving one."""

import shutil
import subprocess
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import Font
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.worksheet.table import Table
from support.commands import report
from support.inboxes import corpus, sync
from support.sheets import at_rest, days, half_typed, names

from bytefalcon.cli.rewrite import REWRITE
from bytefalcon.formats.workbook_numbers import formatted, value_of

AMOUNTS = [1234.5, 12.25, 999.99, 5.05, 78123.45, 330.0, 19.95, 2750.25, 610.8, 42.42, 45.1, 1045.1]


def workbook(rows, header=("name", "fixed"), code=None):
    book = openpyxl.Workbook()
    for row in header, *rows:
        book.active.append([None if cell == "" else cell for cell in row])
    for cell in book.active["B"][1:]:
        if code and cell.value is not None:
            cell.number_format = code
    return book


def saved(book, path="a.xlsx"):
    Path(path).parent.mkdir(exist_ok=True)
    book.save(path)
    return at_rest(path)


def fill(source):
    return report("rewrite", "--input", source, "--output", "filled.xlsx", "--fill")


def filled(source):
    fill(source)
    return openpyxl.load_workbook("filled.xlsx").active


def learn(book):
    saved(book, "new/a.xlsx")
    report("cycle", "--inbox", "new", "--kind", "rules")
    return Path("new/a.xlsx")


def amounts():
    rows = [[f"{amount:,.2f} USD", amount if row < 10 else ""] for row, amount in enumerate(AMOUNTS)]
    return workbook([*rows, ["ask Bo", ""]], ("amount", "fixed"), "0.00")


def comes_back_as_nothing_new(path):
    before = corpus()
    at_rest(shutil.copy(path, "new/back.xlsx"))
    return any(file["guesses"] for file in sync()["files"]) and corpus() == before


def test_numbers_are_numbers_guesses_are_tinted_and_doubts_more_so():
    typed, guess, _, doubt = filled(learn(amounts()))["B"][10:]
    assert (guess.value, guess.number_format, doubt.value) == (45.1, "0.00", None)
    assert typed.fill.fill_type is None and doubt.fill.fgColor.rgb < guess.fill.fgColor.rgb
    assert comes_back_as_nothing_new("filled.xlsx")

    book = openpyxl.load_workbook("filled.xlsx")
    book.active["B12"] = 46
    corrected, guess = filled(saved(book))["B"][11:13]
    assert (corrected.value, corrected.fill.fill_type, guess.fill.fill_type) == (46, None, "solid")


def test_a_sheet_with_no_examples_gets_what_typing_would_give():
    learn(amounts())
    cell = filled(saved(workbook([["1,045.10 USD", ""]], ("amount", "fixed"))))["B2"]
    assert (cell.value, cell.number_format) == (1045.1, "0.00")


@pytest.mark.parametrize("code", ["mm-dd-yy", "dd.mm.yyyy", "d mmm yyyy"])
def test_dates_are_dates(code):
    rows = [[f"{day:%B %d, %Y}", day if row < 15 else ""] for row, day in enumerate(days(16))]
    cell = filled(learn(workbook(rows, ("date", "fixed"), code)))["B17"]
    assert (cell.value.date(), cell.number_format) == (days(16)[-1], code)
    assert comes_back_as_nothing_new("filled.xlsx")


def test_the_short_date_reads_the_same_as_libreoffice_saves_it():
    assert {formatted(45360, code, WINDOWS_EPOCH) for code in ("mm-dd-yy", "m/d/yyyy")} == {"2024-03-09"}


def test_digits_that_were_typed_as_text_stay_text():
    rows = [[f"zip {number}", str(number) if number < 10_010 else ""] for number in range(10_000, 10_011)]
    assert filled(learn(workbook(rows, ("zip", "fixed"))))["B12"].value == "10010"


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (-45.1, "0.00;[Red]0.00", "-45.10"),
        (-45.1, '"$"#,##0.00;[Red]"$"#,##0.00', "-$45.10"),
        (-45.1, "0.00;;", "-45.1"),
        (-1045.1, "#,##0.00;(#,##0.00)", "(1,045.10)"),
        (0.125, "0.0%", "12.5%"),
        (2025550177, "(000) 000-0000", "(202) 555-0177"),
        (501, "00000", "00501"),
        (openpyxl.utils.datetime.to_excel(datetime(2024, 3, 9, 15, 30)), "m/d/yyyy h:mm AM/PM", "3/9/2024 3:30 PM"),
    ],
)
def test_a_value_and_its_sign_survive_the_way_to_text_and_back(value, code, text):
    assert formatted(value, code, WINDOWS_EPOCH) == text
    assert value_of(text, code, WINDOWS_EPOCH) == pytest.approx(value)


@pytest.mark.parametrize("text", ["007", "1234567890123456", "n/a", "12 kg"])
def test_what_a_number_would_change_stays_text(text):
    assert value_of(text, "General", WINDOWS_EPOCH) is None


def in_a_table(book):
    sheet = book.active
    sheet.append(["Total", f"=SUBTOTAL(109,B2:B{sheet.max_row})"])
    table = Table(displayName="Amounts", ref=f"A1:B{sheet.max_row}", totalsRowCount=1)
    table._initialise_columns()
    table.autoFilter.ref = f"A1:B{sheet.max_row - 1}"
    for column, cell in zip(table.tableColumns, sheet[1], strict=True):
        column.name = cell.value
    sheet.add_table(table)
    return book


def test_marks_go_inside_the_table_and_not_in_its_totals_row():
    book = in_a_table(amounts())
    book.active["B15"], book.active["E3"], book.active["Z1"].font = None, "a note", Font(bold=True)
    sheet = filled(learn(book))
    table = sheet.tables["Amounts"]
    assert (table.ref, table.autoFilter.ref, table.column_names) == ("A1:C15", "A1:C14", ["amount", "fixed", "review"])
    assert [cell.value for cell in (*sheet["C"][13:], sheet["B15"], sheet["E3"])] == [
        "no rule fits",
        None,
        None,
        "a note",
    ]


def test_marks_go_inside_a_filter_and_a_sum_is_no_example():
    book = amounts()
    book.active.auto_filter.ref = "A1:B14"
    book.active.append(["All", "=SUM(B2:B14)"])
    assert filled(learn(book)).auto_filter.ref == "A1:C14"
    assert sync()["unlabelled"] == 3


def test_rows_that_cannot_be_filled_are_named_with_their_sheet(names_sheet):
    book = workbook(
        [["ada berg", "Ada Berg"], ["bo li", ""], ["=A2", ""], ["#N/A", ""], ["eva lund", ""], ["checked, monday", ""]]
    )
    book.active.title = "May"
    book.active.merge_cells("B2:B3")
    book.active.merge_cells("A7:B7")
    result = fill(saved(book))
    sheet = openpyxl.load_workbook("filled.xlsx", read_only=True).active  # This way, cells under a merge show too.
    assert [row[1] for row in sheet.values] == ["fixed", "Ada Berg", None, None, None, "Eva Lund", None]
    assert "left 4 empty" in REWRITE.summary(result) and "sheet 'May' row 3, 4, 5" in REWRITE.summary(result)


def test_only_the_sheets_of_this_job_are_filled(names_sheet):
    book = workbook([["what is due?", ""]], ("question", "answer"))
    for title in "May", "June":
        for row in ["name", "fixed"], ["bo li"]:
            (book[title] if title in book else book.create_sheet(title)).append(row)
    assert fill(saved(book))["sheets_left_out"] == ["Sheet"]
    rows = [list(sheet.values)[1][:2] for sheet in openpyxl.load_workbook("filled.xlsx")]
    assert rows == [("what is due?", None), ("bo li", "Bo Li"), ("bo li", "Bo Li")]


def test_a_literal_escape_stays_literal(names_sheet):
    Path("new/correction-1.jsonl").write_text('{"text": "a", "output": "a_x0020_b"}\n')
    at_rest("new/correction-1.jsonl")
    sync()
    fill(saved(workbook([["a", ""]])))
    assert b"a_x005F_x0020_b" in zipfile.ZipFile("filled.xlsx").read("xl/worksheets/sheet1.xml")
    assert comes_back_as_nothing_new("filled.xlsx")


def strict(name, content):
    for area in b"spreadsheetml", b"officeDocument", b"drawingml":
        content = content.replace(b"schemas.openxmlformats.org/%b/2006/" % area, b"purl.oclc.org/ooxml/%b/" % area)
    return name, content


def styles_elsewhere(name, content):
    moved = content.replace(b"/xl/styles.xml", b"/styles.xml").replace(
        b'Target="styles.xml"', b'Target="../styles.xml"'
    )
    return name.replace("xl/styles", "styles"), moved


def no_styles(name, content):
    return ("unused.bin", b"") if name == "xl/styles.xml" else (name, content)


@pytest.mark.parametrize(
    "odd", [strict, styles_elsewhere, no_styles, lambda name, content: (name.replace("/", "\\"), content)]
)
def test_a_workbook_that_was_saved_oddly_is_learned_from_and_filled(odd):
    Path("new").mkdir()
    with zipfile.ZipFile(saved(workbook(half_typed()))) as usual, zipfile.ZipFile("new/a.xlsx", "w") as other:
        for name in usual.namelist():
            other.writestr(*odd(name, usual.read(name)))
    report("cycle", "--inbox", at_rest("new/a.xlsx"), "--kind", "rules")
    assert [cell.value for cell in filled("new/a.xlsx")["B"][1:]] == [output for _, output in names(30)]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_sums_the_filled_cells_and_keeps_the_marks(folder):
    fill(learn(in_a_table(amounts())))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "filled.xlsx"], check=True
    )
    sheet = openpyxl.load_workbook("saved/filled.xlsx", data_only=True).active
    assert sheet["B15"].value == pytest.approx(sum(AMOUNTS))
    assert ([cell.value for cell in sheet[14]], sheet.tables["Amounts"].ref) == (
        ["ask Bo", None, "no rule fits"],
        "A1:C15",
    )
    assert comes_back_as_nothing_new("saved/filled.xlsx")
