"""However a file was saved, it gives the clean file's corpus or a sentence that names the cause."""

import csv
import gzip
import io
import json
import sys
import zipfile
from datetime import datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from support.commands import call, read_jsonl
from support.inboxes import SYNC, corpus, drop, refused, sync

from bytefalcon.formats import limits

HEADER = ("text", "output")
PAIRS = [
    ("the café, it is shut", "The café’s shut; sorry."),
    ('"hi" said Müller', 'Müller said "hi".'),
    ("007", "NA"),
    ("null", " null "),
]
ROWS = [dict(zip(HEADER, pair, strict=True)) for pair in PAIRS]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(rows=(HEADER, *PAIRS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file, compression="zstd")
    return file.getvalue()


SAVED = {
    "plain.ndjson": JSONL,
    "windows.jsonl": ("\n" + JSONL).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "joined.jsonl": "".join("\ufeff" + line for line in JSONL.splitlines(keepends=True)),
    "utf16.jsonl": JSONL.encode("utf-16"),
    "unmarked-utf16.jsonl": JSONL.encode("utf-16-be"),
    "packed.JSONL.GZ": gzip.compress(JSONL.encode()),
    "list.jsonl": json.dumps(ROWS),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "lines.json": JSONL,
    "list.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"meta": {"v": 1}, "data": ROWS, "count": 4}),
    "row-a-line.json": '{"data": [\n' + ",\n".join(JSONL.splitlines()) + "]}",
    "keyed.json": json.dumps(dict(enumerate(ROWS))),
    "plain.csv": table(),
    "notepad.csv.txt": table(),
    "western.csv": table().encode("cp1252"),
    "semicolons.csv": table(delimiter=";").encode("utf-8-sig"),
    "hint.csv": "sep=|\r\n" + table(delimiter="|"),
    "old-mac.csv": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "typed.csv": "text, output\n"
    + "".join(", ".join(table([[c]], quoting=1).strip() for c in p) + "\n" for p in PAIRS),
    "titled.csv": table([["Week 3", ""], [], ["By", "Ada"], HEADER, *PAIRS[:2], ["", ""], HEADER, *PAIRS[2:]]),
    "bare.csv": table(PAIRS),
    "bare-semicolons.csv": table(PAIRS, delimiter=";"),
    "quoted.tsv": table(delimiter="\t"),
    "joined.tsv": "".join("\t".join(pair) + "\n" for pair in PAIRS),
    "excel-unicode.txt": table(delimiter="\t").encode("utf-16"),
    "packed.tsv.gz": gzip.compress(table(delimiter="\t").encode()),
    "book.xlsx": workbook(
        Notes=[["a note", "to self"]], One=[["Title"], [], HEADER, PAIRS[0]], Two=[HEADER, *PAIRS[1:]]
    ),
    "bare.xlsx": workbook(Sheet=PAIRS),
    "plain.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_corpus(name):
    drop(name, SAVED[name])
    sync()
    assert corpus() == sorted(("", *pair) for pair in PAIRS)


def test_a_pair_of_files_is_split_at_line_ends_alone():
    drop("x.src", "a\u2028b\x85c\x0cd\r\n\r\ne\r\n\r\n")
    drop("x.tgt.gz", gzip.compress("A\u2029B\n\nE".encode()))
    sync()
    assert corpus() == [("", "a\u2028b\x85c\x0cd", "A\u2029B"), ("", "e", "E")]
    drop("x.src", "a\nb\nc\nd\n")
    assert "it has 4 lines and x.tgt.gz has 3" in refused()


def test_a_cell_may_be_longer_than_the_csv_modules_limit():
    drop("a.csv", table([HEADER, ["x" * 200_000, "two\nlines"]]))
    sync()
    assert corpus() == [("", "x" * 200_000, "two\nlines")]


def test_spreadsheet_values_read_as_they_were_typed():
    book = openpyxl.load_workbook(io.BytesIO(workbook(S=[HEADER, [7, 1.5], [datetime(2024, 1, 2), 0.25], [0, False]])))
    for cell, style in {"A2": "000", "B2": "0.00", "B3": "0%"}.items():
        book["S"][cell].number_format = style
    book.save(file := io.BytesIO())
    drop("a.xlsx", file.getvalue())
    sync()
    assert corpus() == [("", "0", "FALSE"), ("", "007", "1.50"), ("", "2024-01-02", "25%")]


def test_the_other_keys_of_json_are_kept_and_the_other_columns_of_a_table_are_not():
    drop("a.parquet", parquet([{"text": "a", "output": "A", "tags": ["x"], "day": datetime(2024, 1, 2)}]))
    drop("b.json", '{"k1": {"text": "b", "output": "B"}}')
    drop("c.csv", ",text,output,note\n0,c,C,checked\n")
    sync()
    assert {row["text"]: dict(list(row.items())[3:]) for row in read_jsonl("rewrite.jsonl")} == {
        "a": {},
        "b": {"id": "k1"},
        "c": {},
    }


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("cp1252", "Où est le garçon ? Il a mangé une crêpe, naïvement"),
        ("cp1252", "Größe: 5 m², für 3 €; ¿qué año? «Não», disse João"),
        ("cp1251", "Вчора ми довго гуляли містом і говорили про те, що робити далі, коли настане зима"),
        ("gb18030", "昨天我和朋友一起在城里散步，我们谈了很长时间关于未来的事情。"),
        ("cp932", "昨日は町を歩きました。"),
        ("cp1250", "Zażółć gęślą jaźń, mała była"),
        ("cp1250", "Příliš žluťoučký kůň"),
        ("cp1250", "Köszönöm, a tűz előtt állt"),
        ("cp1254", "Dışarıda yağmur yağıyor"),
    ],
)
def test_a_code_page_is_recognised_and_named(page, text):
    drop("a.tsv", f"text\toutput\nx\t{text}\n".encode(page))
    result = call(*SYNC)
    assert corpus() == [("", "x", text)] and page in json.loads(result.out)["files"][0]["read_as"]
    assert f"reads as {page}, as in '{text[:2]}" in result.err


def test_the_flag_overrules_a_guess_and_leaves_unicode_alone():
    drop("a.tsv", "text\toutput\nx\tMüller aß im Café\n".encode("cp850"))
    drop("b.tsv", "text\toutput\ny\tcafé\n")
    assert "cp850" in sync("--encoding", "cp850")["files"][0]["read_as"]
    assert corpus() == [("", "x", "Müller aß im Café"), ("", "y", "café")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accents_may_come_late(encoding):
    drop("a.csv", table([HEADER, *[["the gate " * 9000, "shut"]] * 4, ["x", "le café est fermé"]]).encode(encoding))
    sync()
    assert corpus()[-1] == ("", "x", "le café est fermé")


GOOD = '{"text": "a", "output": "A"}\n'
FAULTY = {
    "list.jsonl": (GOOD + '{"text": ["a"], "output": "A"}', "line 2: 'text' is a list"),
    "object.jsonl": ('{"text": "a", "output": {}}', "line 1: 'output' is an object"),
    "nan.jsonl": ('{"text": "a", "output": NaN}', "line 1: 'output' is NaN"),
    "null.json": ('[\n\n{"text": null, "output": "a"}]', "line 3: 'text' is missing"),
    "surrogate.jsonl": ('{"text": "\\ud83d", "output": "A"}', "line 1: \\ud83d is half of a character"),
    "twice.jsonl": (GOOD + '{"text": "a", "text": "b", "output": "A"}', "line 2: the key 'text' appears twice"),
    "broken.jsonl": ('{"text": "a", \n' + GOOD, "line 1: this is not valid JSON"),
    "cut.json": (f"[\n{GOOD},", "line 3: "),
    "two-lists.json": (json.dumps({"data": ROWS, "test": ROWS}), "'test' is a second list"),
    "comma.csv": ("text,output\na, b,A\n", "line 2: there are 3 cells for 2 columns"),
    "quote.csv": ('text,output\n"a,A\nb,B\n', "line 2: a quoted cell does not end"),
    "twice.csv": ("text,output,id,id\na,A,1,2\n", "line 1: two columns are named 'id'"),
    "mixed.csv": ("text,output\né,É\n".encode() + "é,É\n".encode("cp1252"), "line 3: this is not UTF-8"),
    "cut.csv.gz": (gzip.compress(table().encode())[:-9], "cut short"),
    "book.csv": (workbook(S=PAIRS), "a zip archive or a workbook"),
    "text.xlsx": (table(), "not a readable .xlsx"),
    "gap.xlsx": (workbook(S=[HEADER, ["=B2", "a"]]), "sheet 'S' row 2: 'text' is missing"),
    "text.parquet": (table(), "not a readable Parquet"),
    "nan.parquet": (parquet([{"text": "a", "output": float("nan")}]), "row 1: 'output' is NaN"),
    "alone.src": ("a\n", "there is no alone.tgt"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_named_with_its_place(name):
    content, words = FAULTY[name]
    drop(name, content)
    sentence = refused()
    assert sentence.startswith(f"new/{name}") and words in sentence


def test_parquet_without_pyarrow_says_what_to_install(monkeypatch):
    drop("a.parquet", parquet(ROWS))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "pip install pyarrow" in refused()


def zip_bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(limits.UNPACKED_BYTES + 1))
    return file.getvalue()


LARGE = "x" * limits.RECORD_BYTES
PAST_A_LIMIT = {
    "large.jsonl": (lambda: json.dumps({"text": LARGE, "output": ""}), limits.TOO_LARGE),
    "large.json": (lambda: json.dumps([{"text": LARGE * 2, "output": ""}]), limits.TOO_LARGE),
    "open-quote.csv": (lambda: 'text,output\n"' + f"{'x' * 999}\n" * 5000, limits.TOO_LARGE),
    "deep.jsonl": (lambda: GOOD[:-2] + ', "x": ' + "[" * 64 + "]" * 64 + "}", limits.TOO_DEEP),
    "deeper.json": (lambda: "[" * 100_000, limits.TOO_DEEP),
    "wide.csv": (lambda: "a," * 5000, limits.TOO_WIDE),
    "bomb.jsonl.gz": (lambda: gzip.compress(b" " * (1 << 20)) * 65, limits.TOO_PACKED),
    "bomb.xlsx": (zip_bomb, limits.TOO_PACKED),
    "bomb.parquet": (lambda: parquet([{"text": LARGE * 17, "output": ""}]), limits.TOO_PACKED),
    "chat.jsonl": (lambda: [{"messages": [{"from": "gpt", "value": "x" * 999}] * 999}], limits.TOO_TALKATIVE),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(name):
    make, reason = PAST_A_LIMIT[name]
    drop(name, make())
    assert reason in refused()
