"""What looks like an example and is not: the wrong column, a repeated header, a cell's error, an answer voted down."""

import io
from datetime import date, datetime, time, timedelta

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from support.commands import read_jsonl
from support.inboxes import corpus, drop, refused, sync, texts
from support.rewrites import rewritten

PAIRS = [("pls call me back", "Please call me back."), ("were runing late", "We are running late.")]


def saved(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in ("text", "output"), *rows:
        book.active.append(row)
    change(book.active)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("names", "odd", "flag"),
    [
        (("user", "body", "fixed"), ("kim", "lee"), "text=body,output=fixed"),
        (("source", "line", "revised"), ("phone", "phone"), "text=line,output=revised"),
        (("query", "line", "revised"), ("1", "2"), "text=line,output=revised"),
        (("author", "comment", "corrected"), ("Kim Park", "Lee Ito"), "text=comment,output=corrected"),
        (("correct", "draft", "proposal"), ("no", "no"), "text=draft,output=proposal"),
    ],
)
def test_a_column_whose_content_belies_its_name_is_asked_about(form, names, odd, flag):
    rows = [(cell, *pair) for cell, pair in zip(odd, PAIRS, strict=True)]
    objects = [dict(zip(names, row, strict=True)) for row in rows]
    drop(f"a.{form}", objects if form == "jsonl" else "\n".join(map(",".join, [names, *rows])))
    assert refused().endswith(f"--columns {flag}.")
    sync("--columns", flag)
    assert corpus() == [("", *pair) for pair in PAIRS]


@pytest.mark.parametrize(
    "content", ["sentence,correct\nhe go,no\nshe goes,yes\n", "user,message,response\nkim,when do you open,At nine.\n"]
)
def test_so_is_one_that_has_no_rival(content):
    drop("a.csv", content)
    assert "--columns" in refused()


@pytest.mark.parametrize(
    "content",
    [
        "source,target,notes\ncat,chat,a common pet at home\ndog,chien,it barks at night\n",
        "question,answer,context\ncat,It purrs.,It purrs. Often.\ndog,A dog barks.,A dog barks. Loudly.\n",
        "question,answer\ncat,yes\ndog,no\n",
        "before,after,first try\ncat,cats,cats\ndog,dogs,dogs\n",
    ],
)
def test_outputs_need_not_resemble_their_texts(content):
    drop("a.csv", content)
    sync()
    assert texts() == ["cat", "dog"]


def test_rewrite_takes_the_messages_and_not_their_senders_and_says_so(caplog):
    caplog.set_level("INFO")
    assert rewritten("a.csv", "user,message\nkim,call me back\n").endswith(b",CALL ME BACK\n")
    assert "Taking the texts from 'message'" in caplog.text
    assert rewritten("a.csv", "source,notes\nteh,a common slip here\n").endswith(b",TEH\n")


@pytest.mark.parametrize(
    ("content", "found"),
    [
        ("my freind\tmy friend\nold\tnew\nadress\taddress\n", ["adress", "my freind", "old"]),
        ("By\tKim\nold\tnew\nadress\taddress\n", ["adress"]),
        ("By\tKim\n\nold\tnew\ncat\tchat noir\n", ["cat"]),
        ("By\tKim\nsource\ttarget\ndog\tchien\n", ["dog"]),
    ],
)
def test_a_late_header_needs_evidence(content, found):
    drop("a.tsv", content)
    sync()
    assert texts() == found


def test_a_late_header_that_may_be_an_example_is_asked_about():
    drop("a.tsv", "hot\tfreezing\nold\tnew\nup\tdown\n")
    assert "line 2: this may be a header or an example" in refused()
    assert sync("--columns", "1,2")["added"] == 3


def test_a_word_in_a_lone_column_is_no_header():
    assert (
        rewritten("a.csv", "see you soon\ntext\ncall me\n")
        == b"see you soon,SEE YOU SOON\ntext,TEXT\ncall me,CALL ME\n"
    )


def test_joined_files_may_repeat_their_header_in_another_case_or_order():
    drop("a.csv", "id,before,after\n1,a,A\nAfter,ID,Before\nB,2,b\nid,before,after\n3,c,C\n")
    sync()
    assert corpus() == [("", "a", "A"), ("", "b", "B"), ("", "c", "C")]
    assert rewritten("b.csv", "text,id\na,1\nid,text\n2,b\n") == b"text,id,prediction\na,1,A\nid,text\n2,b,B\n"


@pytest.mark.parametrize(
    "broken",
    [
        "id,text,output,by\n1,a,A,kim\n2,we left at nine,We left\nat nine.,kim\n3,b,B,lee\n",
        "id,text,output,by\n1,a,A,kim\n2,we left\nat nine,We left at nine.,kim\n3,b,B,lee\n",
        "text,output\na,A\nwe left at nine,We left\nat nine.\nb,B\n",
        "text,output\na,A\nwe left\nat nine,We left at nine.\nb,B\n",
    ],
)
def test_neither_half_of_a_broken_row_is_an_example(broken):
    drop("a.csv", broken)
    assert sync("--skip-invalid-rows")["files"][0]["rejected"] == 2
    assert texts() == ["a", "b"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_lone_carriage_return_does_not_put_a_pair_of_files_out_of_step(end):
    drop("x.src", end.join(["a\rb", "c", "d", ""]))
    drop("x.tgt", "AB\rC\rD\r")
    sync()
    assert corpus() == [("", "a\rb", "AB"), ("", "c", "C"), ("", "d", "D")]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (78051120, "000-00-0000", "078-05-1120"),
        (2015550143, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(201) 555-0143"),
        (-1234.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "$(1,234.50)"),
        (2.675, "0.00", "2.68"),
        (1.5, "# ?/?", "1 1/2"),
        (123456789012345, "General", "123456789012345"),
        (time(9, 5), "h:mm AM/PM", "9:05 AM"),
        (timedelta(hours=49, minutes=30), "[h]:mm", "49:30"),
        (date(2024, 1, 2), "dd.mm.yyyy", "02.01.2024"),
        (date(2024, 1, 2), "d mmm yyyy", "2 Jan 2024"),
        (date(2024, 1, 2), "mm-dd-yy", "2024-01-02"),
        (date(2024, 1, 2), "[$-40C]d mmmm yyyy", "2024-01-02"),
    ],
)
def test_a_cell_is_what_the_sheet_shows(value, code, shown):
    drop("a.xlsx", saved([("x", value)], lambda sheet: setattr(sheet["B2"], "number_format", code)))
    sync()
    assert corpus() == [("", "x", shown)]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_an_error_is_a_bad_row_unless_it_is_in_another_column(name):
    rows = [("a", "#DIV/0!"), ("#REF!", "B"), ("c", "#1", "#N/A")]
    drop(name, saved(rows) if name == "a.xlsx" else "\n".join(map(",".join, [("text", "output", "x"), *rows])))
    assert "2: 'output' is the error #DIV/0!" in refused()
    assert sync("--skip-invalid-rows")["files"][0]["rejected"] == 2 and texts() == ["c"]


def test_hidden_rows_and_struck_text_are_counted_and_not_learned_but_are_rewritten():
    def marked(*runs):
        return CellRichText(runs[0], TextBlock(InlineFont(strike=True), runs[1]), runs[2])

    def mark(sheet):
        sheet.row_dimensions[3].hidden = True
        sheet["B4"].font = sheet["C2"].font = Font(strike=True)

    rows = [
        ("a", "A", "note"),
        ("b", "B"),
        ("c", "C"),
        ("d", marked("We ", "was", " were.")),
        (marked("e", "x", "e"), "E"),
    ]
    drop("a.xlsx", saved(rows, mark))
    (file,) = sync()["files"]
    assert (file["hidden"], file["struck_out"], corpus()) == (1, 3, [("", "a", "A"), ("", "d", "We were.")])
    after = openpyxl.load_workbook(io.BytesIO(rewritten("b.xlsx", saved(rows, mark))))
    assert [cell.value for cell in after.active["D"]] == ["prediction", "A", "B", "C", "D", "EXE"]


@pytest.mark.parametrize(
    ("name", "good", "bad"), [("label", True, False), ("weight", 0.5, 0.0), ("Feedback", "thumbs_up", "thumbs_down")]
)
def test_an_answer_marked_as_bad_is_counted_and_not_learned(name, good, bad):
    drop("a.jsonl", [{"text": "a", "output": "A", name: good}, {"text": "b", "output": "x", name: bad}])
    drop("b.csv", f"text,output,{name}\nc,x,{bad}\nd,D,\n")
    assert [file["marked_bad"] for file in sync()["files"]] == [1, 1]
    assert texts() == ["a", "d"]


def test_a_turn_of_no_weight_is_context_only():
    said = [("user", "q", 1), ("assistant", "no", 0), ("user", "r", 1), ("assistant", "yes", 1)]
    drop("a.jsonl", [{"messages": [dict(zip(("role", "content", "weight"), turn, strict=True)) for turn in said]}])
    assert sync()["files"][0]["marked_bad"] == 1
    assert corpus() == [("", "User: q\nAssistant: no\nUser: r", "yes")]


@pytest.mark.parametrize(
    ("row", "records"),
    [
        ({"prefix": "P", "input_text": "t", "target_text": "o"}, [("P", "t", "o")]),
        ({"system": "S", "instruction": "I", "input": "t", "output": "o"}, [("S\nI", "t", "o")]),
        ({"system": "S", "prompt": "I", "input": "t", "output": "o"}, [("S\nI", "t", "o")]),
        ({"system": "S", "instruction": "I", "output": "o"}, [("S", "I", "o")]),
        (
            {"system": "S", "query": "t", "response": "o", "history": [["q", "a"]]},
            [("S", "User: q\nAssistant: a\nUser: t", "o"), ("S", "q", "a")],
        ),
        ({"text": "t", "output": "o", "history": ["edited", "twice"]}, [("", "t", "o")]),
        ({"text": "t", "output": "o", "history": [], "label": 0}, [("", "t", "o")]),
        ({"text": "he go", "output": ["He goes.", "He went."]}, [("", "he go", "He goes."), ("", "he go", "He went.")]),
    ],
)
def test_columns_that_carry_the_task_are_used(row, records):
    drop("a.jsonl", [row])
    sync()
    assert corpus() == records


def test_the_words_of_one_output_are_not_references():
    drop("a.jsonl", [{"text": "he go home", "output": ["he", "goes", "home"]}])
    assert "'output' is a list" in refused()


def test_parquet_may_hold_times_that_python_cannot():
    stamps = pyarrow.array([1_700_000_000_123_456_789], pyarrow.timestamp("ns"))
    columns = {"text": ["a"], "output": stamps, "at": stamps, "day": [datetime(2024, 1, 2)]}
    columns["log"] = pyarrow.ListArray.from_arrays([0, 1], pyarrow.StructArray.from_arrays([stamps], ["at"]))
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    drop("a.parquet", file.getvalue())
    sync()
    (row,) = read_jsonl("rewrite.jsonl")
    assert row["output"] == "2023-11-14 22:13:20.123456789"
    assert pyarrow.parquet.read_table(io.BytesIO(rewritten("b.parquet", file.getvalue())))["at"].chunk(0) == stamps
