"""A file comes back in its own format, with its rows in order and a prediction beside each."""

import gzip
import io
import json
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from support.rewrites import rewrite_file, rewritten, shout

from bytefalcon.errors import UserError
from bytefalcon.formats.reading import Columns, Reading


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", '{"id": 1.50, "text": "a"}\n', '{"id":1.50,"text":"a","prediction":"A"}\n'),
        (
            "a.json",
            '[\n {"instruction": "I", "input": "a"}\n]',
            '[\n {"instruction":"I","input":"a","prediction":"IA"}\n]\n',
        ),
        ("a.json", '{"v": 1, "data": [{"text": "a"}]}', '{"v": 1, "data": [{"text":"a","prediction":"A"}]}\n'),
        ("a.json", '{"k": {"before": "a"}}', '{"k": {"before":"a","prediction":"A"}}\n'),
        (
            "a.csv",
            "Title\r\nid;Text\r\n007;a, b\r\n\r\n8;\r\n",
            "Title\r\nid;Text;prediction\r\n007;a, b;A, B\r\n\r\n8;;\r\n",
        ),
        ("a.csv", 'text\n"a\nb"\n', 'text,prediction\n"a\nb","A\nB"\n'),
        ("a.csv", "text,output\n", "text,output,prediction\n"),
        ("a.tsv", 'say "a".\tSay a.\n', 'say "a".\tSay a.\tSAY "A".\n'),
        ("a.txt", "Text, please\r\n\r\n[a]\tb", "TEXT, PLEASE\r\n\r\n[A]\tB\n"),
        ("a.csv", "Source,web\ntext,output\na,b\n", "Source,web\ntext,output,prediction\na,b,A\n"),
        ("a.src", "a\n", "A\n"),
    ],
)
def test_the_format_and_the_other_columns_are_kept(name, before, after):
    assert rewritten(name, before).decode() == after


def test_encodings_and_gzip_are_kept_where_they_can_hold_any_prediction():
    after = "text,prediction\ncafé,CAFÉ\n"
    assert rewritten("a.csv", "text\ncafé\n".encode("utf-16")) == after.encode("utf-16")
    assert rewritten("a.csv", "text\ncafé\n".encode("cp1252"), encoding="cp1252") == after.encode("utf-8-sig")
    assert gzip.decompress(rewritten("a.csv.gz", gzip.compress("text\ncafé\n".encode()))) == after.encode()


def test_a_conversation_is_answered_at_its_last_question():
    row = {"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]}
    assert json.loads(rewritten("a.jsonl", json.dumps(row), instruction="I")) == row | {"prediction": "IQ"}


def test_a_prediction_is_never_a_formula():
    lines = rewritten("a.csv", "text\n=1+1\n@a\n-2+3\n-5\n").decode().splitlines()
    assert lines[1:] == ["=1+1,'=1+1", "@a,'@A", "-2+3,'-2+3", "-5,-5"]


def test_words_that_come_back_unchanged_get_no_apostrophe_and_the_flag_omits_all(capsys, caplog):
    assert rewritten("a.csv", "text\n- MILK\n+44 20\n- tea\n").endswith(b"- MILK,- MILK\n+44 20,+44 20\n- tea,'- TEA\n")
    assert "keeps 1 cell from running" in caplog.text
    Path("b.csv").write_text("text\n=a\n")
    rewrite_file(Path("b.csv"), None, escape_formulas=False)
    assert capsys.readouterr().out.endswith("=a,=A\n")


def test_a_workbook_keeps_its_sheets_and_formulas_and_gains_none():
    book = openpyxl.Workbook()
    for row in ["Title"], ["text", "sum"], ["a", "=1+1", "aside"], [], ["b"]:
        book.active.append(row)
    book.create_sheet("Notes").append(["keep me"])
    book.save(file := io.BytesIO())
    rewritten("a.xlsx", file.getvalue(), lambda prompts: [{"prediction": f"={text}"} for _, text in prompts])
    after = openpyxl.load_workbook("a.xlsx")
    assert [cell.value for cell in after.active["D"]] == [None, "prediction", "=a", None, "=b"]
    assert (after.active["B3"].data_type, after.active["D3"].data_type) == ("f", "s")
    assert after["Notes"]["A1"].value == "keep me"


def test_parquet_keeps_its_types_and_rows_arrive_in_chunks():
    table = pyarrow.table({"id": pyarrow.array(range(1200), "int16"), "x": [f"r{n}" for n in range(1200)]})
    pyarrow.parquet.write_table(table, "a.parquet")
    sizes = []

    def predict(prompts):
        sizes.append(len(prompts))
        return [row | {"confidence": 0.5} for row in shout(prompts)]

    assert (
        rewrite_file(
            Path("a.parquet"),
            Path("b.parquet"),
            predict,
            Reading(Columns("x")),
            ["prediction", "confidence"],
        ).rows
        == 1200
    )
    after = pyarrow.parquet.read_table("b.parquet")
    assert after.select(["id", "x"]).equals(table) and sizes == [512, 512, 176]
    assert after.to_pylist()[-1] == {"id": 1199, "x": "r1199", "prediction": "R1199", "confidence": 0.5}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("é\n\nb\n", "É\n\nB\n"),
        ('{"text": "a"}', '{"text":"a","prediction":"A"}\n'),
        ("text,output\na,b\n", "text,output,prediction\na,b,A\n"),
        ("", ""),
    ],
)
def test_standard_input_goes_to_standard_output(before, after, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(before.encode())))
    rewrite_file(None, None)
    assert capsys.readouterr().out == after


def test_a_line_gives_one_line_and_shows_the_diff_if_there_is_one():
    assert rewritten("a.txt", "a\n", lambda _: [{"prediction": "A", "diff": "[-a-]\n{+A+}"}]) == b"[-a-] {+A+}\n"


@pytest.mark.parametrize(
    ("content", "target", "words"),
    [
        ('{"text": "a"}\n{"text": []}\n', "a.jsonl", "a.jsonl, line 2: 'text' is a list"),
        ('{"x": "a", "y": "b"}\n', "a.jsonl", "--columns text=NAME"),
        ('{"text": "a"}\n', "b.csv", "end --output with .jsonl"),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(content, target, words):
    Path("a.jsonl").write_text(content)
    with pytest.raises(UserError, match=words):
        rewrite_file(Path("a.jsonl"), Path(target))
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.jsonl": content}


def test_the_corpus_is_not_overwritten_with_predictions():
    Path("a.jsonl").write_text('{"text": "a"}\n')
    Path("rewrite.jsonl").write_text("mine")
    with pytest.raises(UserError, match="is your corpus"):
        rewrite_file(Path("a.jsonl"), Path("rewrite.jsonl"))
