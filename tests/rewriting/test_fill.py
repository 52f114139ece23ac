"""Half-filled tables: rows with no output, the column that is left, and `rewrite --fill`."""

import csv
import math
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from support.commands import read_jsonl, refusal, report, write_jsonl
from support.sheets import people, phones

import bytefalcon
from bytefalcon import paths
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.rewrite import REWRITE
from bytefalcon.corpus.ledger import location, open_ledger

PAIRS = phones(30)
HEADER = ["id", "phone", "fixed"]
FORMATS = "csv", "tsv", "xlsx", "jsonl", "parquet"


def half(filled=12):
    """Two in three of the first rows have their output, and the very first has none."""
    return [[n, text, output if n % 3 and n < 1.5 * filled else None] for n, (text, output) in enumerate(PAIRS)]


def save(path, rows, header=HEADER):
    (path := Path(path)).parent.mkdir(exist_ok=True)
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in header, *rows:
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), path)
    elif path.suffix == ".jsonl":
        write_jsonl(path, [{key: value for key, value in each.items() if value is not None} for each in objects])
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows([header, *rows])
    return path


def column(path, name):
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path).active.values
        return [row[header.index(name)] or None for row in rows]
    if path.suffix in (".csv", ".tsv"):
        rows = csv.DictReader(path.read_text().splitlines(), delimiter="," if path.suffix == ".csv" else "\t")
    else:
        rows = read_jsonl(path) if path.suffix == ".jsonl" else pyarrow.parquet.read_table(path).to_pylist()
    return [row.get(name) or None for row in rows]


def unlabelled():
    with open_ledger(location(paths.WORK / "sync", paths.CORPUS)) as ledger:
        return sorted(text for _, text in ledger.unlabelled())


@pytest.mark.parametrize("form", FORMATS)
def test_a_half_filled_table_is_learned_from_and_filled(form):
    sheet = save(f"new/a.{form}", half())
    result = report("cycle", "--inbox", "new")
    assert (result["sync"]["added"], result["sync"]["unlabelled"], result["choice"]["kind"]) == (12, 18, "rules")
    assert "text from 'phone' (the only likely column)" in CYCLE.summary(result)
    assert CYCLE.summary(result).endswith(f"rewrite --input {sheet} --output filled-a.{form} --fill")

    rows = [*half(), [30, "ask Bo", None], [31, "2015550143", "mine"], [32, None, None]]
    filled = report("rewrite", "--input", save(sheet, rows), "--output", f"b.{form}", "--fill")
    assert column(Path(f"b.{form}"), "fixed") == [output for _, output in PAIRS] + [None, "mine", None]
    assert column(Path(f"b.{form}"), "review") == [None] * 30 + ["no rule fits", None, None]
    line = 31 + (form in FORMATS[:3])
    place = f"sheet 'Sheet' row {line}" if form == "xlsx" else f"row {line}"
    assert REWRITE.summary(filled).startswith(
        f"Filled 18 cells in b.{form}, and left 1 empty. 1 wants a look ({place})"
    )


def test_a_row_that_is_filled_in_later_becomes_an_example():
    save("new/a.csv", half(4))
    report("sync-data", "--inbox", "new")
    save("new/a.csv", half(6))
    synced = report("sync-data", "--inbox", "new", "--archive", "old")
    assert (synced["added"], synced["unique_rows"], synced["unlabelled"]) == (2, 6, 24)
    assert unlabelled() == sorted(text for _, text, output in half(6) if not output)


def test_undo_takes_a_files_unlabelled_texts_too():
    save("new/a.csv", half())
    write_jsonl("new/b.jsonl", [{"text": "secret"}, {"text": PAIRS[0][0]}])
    assert report("sync-data", "--inbox", "new")["unlabelled"] == 19
    assert report("sync-data", "--undo", "new/b.jsonl")["unlabelled"] == 18 == len(unlabelled())


def test_in_json_an_empty_string_is_an_output_and_a_misspelt_key_is_a_fault():
    rows = [{"text": "a"}, {"text": "b", "output": None}, {"text": "c", "output": ""}]
    write_jsonl("new/a.jsonl", [*rows, {"text": "d", "outptu": "D"}])
    assert "line 4: 'output' is missing" in refusal("sync-data", "--inbox", "new")
    write_jsonl("new/a.jsonl", rows)
    report("sync-data", "--inbox", "new")
    assert ([row["text"] for row in read_jsonl("rewrite.jsonl")], unlabelled()) == (["c"], ["a", "b"])


def test_rows_may_leave_off_their_empty_cell_but_a_lone_short_row_is_broken():
    rows = [f"t{n},T{n}\n" for n in range(9)]
    Path("new").mkdir()
    Path("new/a.csv").write_text("".join(["text,output\n", *rows[:3], "the rest of a cell\n", *rows[3:]]))
    assert "line 5: 'output' is missing" in refusal("sync-data", "--inbox", "new")
    Path("new/a.csv").write_text("".join(["text,output\n", *rows, "x\n", "y\n", "z, \n"][:-1]))
    assert report("sync-data", "--inbox", "new")["unlabelled"] == 2


def test_a_table_with_no_output_filled_in_says_so():
    save("new/a.xlsx", half(0))
    assert "fill in the outputs of some rows" in refusal("cycle", "--inbox", "new")


def test_two_likely_columns_are_asked_about_and_may_be_joined():
    rows = [[*name, f"{name[0][0]}.{name[1]}@example.org".lower()] for name in people(20)]
    sheet = save("new/a.csv", rows[:10] + [[*row[:2], None] for row in rows[10:]], ["first", "last", "fixed"])
    assert "say which with --columns" in refusal("cycle", "--inbox", "new")
    report("cycle", "--inbox", "new", "--columns", "text=first+last,output=fixed")
    report("rewrite", "--input", sheet, "--output", sheet, "--fill")
    assert column(sheet, "fixed") == [row[2] for row in rows]


def test_the_column_that_was_taken_is_remembered_for_other_files():
    save("new/a.csv", half())
    report("cycle", "--inbox", "new")
    report("rewrite", "--input", save("b.csv", [row[:2] for row in half()], HEADER[:2]), "--output", "b.csv")
    assert column(Path("b.csv"), "prediction") == [output for _, output in PAIRS]


def test_the_rest_of_a_workbook_stays_as_it_was():
    bytefalcon.cycle(PAIRS)
    book = openpyxl.load_workbook(save("a.xlsx", half()))
    sheet = book.active
    sheet["C2"].font = Font(bold=True)
    (chart := BarChart()).add_data(Reference(sheet, 1, 2, 1, 9))
    sheet.add_chart(chart)
    book.create_sheet("Notes")["A1"] = sheet["E2"] = "=1+2"
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("a.xlsx", "w") as saved:
        before = {name: plain.read(name).replace(b"</f><v></v>", b"</f><v>3</v>") for name in plain.namelist()}
        for name, content in before.items():
            saved.writestr(name, content)
    report("rewrite", "--input", "a.xlsx", "--output", "a.xlsx", "--fill")
    with zipfile.ZipFile("a.xlsx") as after:
        changed = {name for name in before if after.read(name) != before[name]}
    assert changed == {"xl/worksheets/sheet1.xml", "xl/workbook.xml", "xl/styles.xml"}
    book = openpyxl.load_workbook("a.xlsx", data_only=True)
    assert book.active["E2"].value == 3
    assert (book["Notes"]["A1"].value, book.active["C2"].font.b, book.active["C2"].value) == (3, True, PAIRS[0][1])


def test_a_formula_is_never_filled_over():
    bytefalcon.cycle(PAIRS)
    before = save("a.xlsx", [*half(), [30, "2015550143", '=IF(1,"","x")']]).read_bytes()
    assert "C32 holds a formula" in refusal("rewrite", "--input", "a.xlsx", "--output", "a.xlsx", "--fill")
    assert Path("a.xlsx").read_bytes() == before


def test_python_takes_pairs_and_passes_missing_cells_through():
    result = bytefalcon.cycle([*PAIRS, ("2015550143", math.nan), (None, None)])
    assert (result["sync"]["added"], result["sync"]["unlabelled"]) == (30, 1)
    rewrite = bytefalcon.Rewriter.load(result["model"]).rewrite
    assert rewrite([None, 2015550143.0, math.nan, "2015550143"]) == [None, "(201) 555-0143", math.nan, "(201) 555-0143"]
    assert rewrite(None) is None and math.isnan(rewrite(math.nan))
    for mistake in [], ["ab"], [("a", "b", "c")]:
        with pytest.raises(bytefalcon.UserError, match="pairs"):
            bytefalcon.cycle(mistake)


def test_python_takes_the_options_that_messages_recommend():
    Path("new/deep").mkdir(parents=True)
    Path("new/deep/a.csv").write_text("text,output\nżółć,ŻÓŁĆ\n,lost\nłza,ŁZA\n", encoding="cp1250")
    Path("new/b.json").write_text("[")
    options = {"recursive": True, "encoding": "cp1250", "skip_invalid_rows": True, "skip_invalid_files": True}
    assert bytefalcon.cycle("new", kind="rules", **options)["sync"]["added"] == 2
    assert bytefalcon.Rewriter.load().rewrite("źle") == "ŹLE"
