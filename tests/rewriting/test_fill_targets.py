"""What `rewrite` may write over, and what it says in the file."""

from pathlib import Path

import pytest
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.inboxes import corpus, sync, tree
from support.sheets import load_csv, phones, save_csv, type_in

from bytefalcon.cli.rewrite import REWRITE

FILL = "rewrite", "--fill", "--input"


def test_only_our_own_untouched_output_is_replaced_without_a_copy(names_sheet):
    Path("out.csv").write_text("something else")
    first = report(*FILL, names_sheet, "--output", "out.csv")
    assert Path(first["kept"]).read_text() == "something else" and first["kept"] in REWRITE.summary(first)
    assert report(*FILL, names_sheet, "--output", "out.csv", "--confidence")["kept"] is None
    fixed = type_in("out.csv", {load_csv("out.csv")[20][0]: "Mine"}).read_bytes()
    assert Path(report(*FILL, names_sheet, "--output", "out.csv")["kept"]).read_bytes() == fixed


def test_the_copy_that_is_kept_in_the_inbox_is_not_read(names_sheet):
    assert Path(report(*FILL, names_sheet, "--output", names_sheet)["kept"]).parent.name == "new"
    assert [file["path"] for file in sync()["files"]] == [str(names_sheet)]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("locked.csv", "read-only"),
        ("rewrite.jsonl", "your corpus"),
        ("models/store.json", "own files"),
        ("models/cycle-0001/a.csv", "own files"),
        (".bytefalcon-work/a.csv", "own files"),
        ("link.csv", "own files"),
        *((f"out.{ending}", "end --output with .csv") for ending in ("docx", "xlsx", "tsv", "json", "pdf", "md")),
    ],
)
def test_a_target_that_would_be_harmed_or_misread_is_refused(names_sheet, target, words):
    save_csv("locked.csv", []).chmod(0o444)
    Path("link.csv").symlink_to("models/store.json")
    before = tree()
    assert words in refusal(*FILL, names_sheet, "--output", target)
    assert tree() == before


def test_a_column_of_the_users_is_kept_whatever_it_is_called_and_ours_is_used_again(names_sheet):
    header = ["name", "fixed", "Review", "confidence", "diff"]
    sheet = save_csv("a.csv", [["ada berg", "Ada Berg", "checked", "1.0", ""], ["bo li", "", "ask", "", ""]], header)
    for _ in range(2):
        assert report(*FILL, sheet, "--output", sheet, "--confidence", "--diff")["review_column"] == "review 2"
        written, _, row = load_csv(sheet)
        assert (written, row[:5]) == (
            [*header, "confidence 2", "diff 2", "review 2"],
            ["bo li", "Bo Li", "ask", "", ""],
        )
    save_csv(sheet, [[*row[:-1], "my note"]], written)
    report(*FILL, sheet, "--output", sheet)
    assert [row[-2] for row in load_csv(sheet)] == ["review 2", "my note"]


def test_a_key_of_the_users_is_kept(names_sheet):
    write_jsonl("a.jsonl", [{"text": "bo li", "prediction": "mine"}])
    report("rewrite", "--input", "a.jsonl", "--output", "a.jsonl")
    assert read_jsonl("a.jsonl") == [{"text": "bo li", "prediction": "mine", "prediction 2": "Bo Li"}]


def test_a_row_with_no_answer_stays_empty_and_loses_its_mark_once_it_is_typed():
    sheet = save_csv("new/a.csv", [*phones(12), ["ask Bo", ""]], ["phone", "fixed"])
    report("cycle", "--inbox", "new")
    report(*FILL, sheet, "--output", "bare.csv", "--no-review")
    report(*FILL, sheet, "--output", "marked.csv")
    assert (load_csv("bare.csv")[-1], load_csv("marked.csv")[-1]) == (["ask Bo", ""], ["ask Bo", "", "no rule fits"])
    report(*FILL, type_in("marked.csv", {"ask Bo": "none"}), "--output", "marked.csv")
    assert load_csv("marked.csv")[-1] == ["ask Bo", "none", ""]

    Path("lines.txt").write_text("2015550143\nask Bo\n")
    assert "Line 2: no rule fits" in call("rewrite", "--input", "lines.txt").err
    assert "no rule fits" not in call("rewrite", "--input", "lines.txt", "--no-review").err


HARMLESS = "+1 202 555 0177", "+44 (0)20 7946-0958 x12", "-$1,045.10", "-45.10 USD", "-5%"
FORMULAS = "=1+1", "+1+1", "-A1", "@SUM(A1)", "+cmd|' /C calc'!A0", '+1&HYPERLINK("x")'


def test_only_what_could_call_something_is_escaped_and_the_escape_is_never_learned(names_sheet):
    taught = {f"t{number}": output for number, output in enumerate(HARMLESS + FORMULAS)}
    write_jsonl("new/odd.jsonl", [{"text": text, "output": output} for text, output in taught.items()])
    sync()
    before = corpus()
    report(*FILL, save_csv("a.csv", [[text, ""] for text in taught]), "--output", "new/a.csv")
    assert [row[1] for row in load_csv("new/a.csv")[1:]] == [*HARMLESS, *(f"'{formula}" for formula in FORMULAS)]
    sync()
    assert corpus() == before


@pytest.mark.parametrize("page", ["cp1252", "mac_roman"])
def test_a_code_page_is_told_and_kept_in_place(names_sheet, page):
    sheet = save_csv("a.csv", [["BRIÈRE, CHLOË", ""], ["hélène faïence", ""], ["benoît leçon", ""]], encoding=page)
    report(*FILL, sheet, "--output", "copy.csv")
    report(*FILL, sheet, "--output", sheet)
    assert load_csv("copy.csv")[1][:2] == ["BRIÈRE, CHLOË", "Chloë Brière"]
    assert sheet.read_text(page) == Path("copy.csv").read_text("utf-8-sig")


def test_the_bytes_of_a_page_that_was_guessed_wrongly_are_not_written_over(names_sheet):
    sheet = save_csv("a.csv", [["MÜLLER, JÖRG", ""]], encoding="cp850")
    call(*FILL, sheet, "--output", sheet)
    assert "MÜLLER, JÖRG".encode("cp850") in sheet.read_bytes()
