"""Sheets on the page, from an empty folder to a downloaded file."""

import re
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import expect
from support.commands import read_jsonl, report
from support.page import CONTACTS, HEADER, PHONES, customers
from support.sheets import half_typed, load_csv, names, save_csv, type_in

from bytefalcon import Rewriter

pytestmark = pytest.mark.slow
NAMES = [name for _, name in CONTACTS]


def corpus(path="rewrite.jsonl"):
    return {row["text"]: row["output"] for row in read_jsonl(path)}


def test_a_sheet_with_business_headers_and_no_answers(visit):
    user = visit()
    expect(user.at("#welcome")).to_contain_text("fills the column")
    assert user.drop(customers()) == ["customers.csv has no answers yet."]
    user.clean("Contact, full")
    user.type_answers(NAMES[:2])
    user.shows(3, NAMES[1], "typed")
    expect(user.at(".rule")).to_contain_text("write")
    user.shows(7, NAMES[5])
    user.type_answers(NAMES[2:12])
    user.wait_for_scores()
    user.shows(40, NAMES[38], "guess")

    header, *rows = load_csv(path := user.download())
    assert (path.name, header) == ("customers-filled.csv", [*HEADER, "Contact, full clean", "review"])
    assert [row[:4] for row in rows] == load_csv("customers.csv")[1:]
    assert [row[4] for row in rows] == NAMES
    assert Rewriter.load().rewrite("LUND, BO") == "Bo Lund"
    assert report("cycle", "--inbox", "new")["sync"]["unique_rows"] == 12


def test_several_columns_of_a_workbook_are_several_tasks_and_next_months_sheet_gets_them(visit):
    book = openpyxl.Workbook()
    book.active.append(["Customers in May"])
    for row in load_csv(customers()):
        book.active.append(row)
    book.save("may.xlsx")
    user = visit()
    user.drop("may.xlsx")
    for column, pairs in ("Contact, full", CONTACTS), ("Tel", PHONES):
        user.clean(column)
        user.type_answers(output for _, output in pairs[:12])
        expect(user.at(".task h2")).to_have_text(f"{column} clean")
    user.wait_for_scores()
    _, header, *rows = openpyxl.load_workbook(user.download()).active.values
    assert header[4:] == ("Contact, full clean", "Contact, full clean review", "Tel clean", "Tel clean review")
    assert [(row[4], row[6]) for row in rows] == [(name, phone) for name, (_, phone) in zip(NAMES, PHONES, strict=True)]

    assert "is cleaned as earlier files were" in user.drop(customers("june.csv", slice(50, None)))[0]
    user.shows(2, NAMES[50])
    user.shows(2, PHONES[50][1], column=1)
    user.press("Files")
    expect(user.at("#file-list > li").first).to_contain_text("Task tel: from “Tel” to “Tel clean”")


def test_two_columns_can_make_one_answer_and_a_list_needs_no_header(visit):
    people = [name.split() for name in NAMES]
    user = visit()
    user.drop(save_csv("staff.csv", people, ("Given", "Family")))
    user.press("Choose columns")
    user.page.select_option("#pick-second", "Family")
    user.page.fill("#pick-output", "Login")
    user.press("Add this column")
    expect(user.at("textarea:focus")).to_have_count(1)
    user.type_answers(f"{first[0]}{last}".lower() for first, last in people[:3])
    user.shows(9, f"{people[7][0][0]}{people[7][1]}".lower())

    user.drop(save_csv("list.csv", [[text] for text, _ in PHONES], header=None))
    user.press("Clean Column 1")
    expect(user.at("textarea:focus")).to_have_count(1)
    user.type_answers(output for _, output in PHONES[:4])
    assert [row[:2] for row in load_csv(user.download())] == [list(pair) for pair in PHONES]


def test_a_returned_sheet_teaches_its_corrections_and_none_of_our_guesses(visit):
    rows, user = half_typed(), visit()
    assert user.drop(save_csv("names.csv", rows)) == ["names.csv: 12 new examples, 18 to fill."]
    user.wait_for_scores()
    user.answer(2, "Typed Over")
    filled = user.download()
    assert load_csv(filled)[1][1] == "Typed Over"

    assert user.drop(type_in(filled, {rows[20][0]: "Mine"})) == ["names-filled.csv: 1 new example, 17 to fill."]
    user.shows(22, "Mine", "typed")
    expect(user.cell(23)).not_to_contain_class("typed")
    assert corpus() == dict(rows[:12]) | {rows[0][0]: "Typed Over", rows[20][0]: "Mine"}
    header, *again = load_csv(path := user.download())
    assert (path.name, header, again[20][1]) == ("names-filled.csv", ["name", "fixed", "review"], "Mine")


def test_the_doubts_are_accepted_corrected_or_skipped_to_an_end(visit):
    odd = "ŁUKA, ŞEN", "x 12 @ 7", "#!?"
    user = visit()
    user.drop(save_csv("names.csv", [*names(24), *([text, ""] for text in odd)]))
    user.wait_for_scores()
    user.press("Doubts: 3 left")
    expect(user.at("#cell-reason")).to_contain_text("In doubt")
    user.keys.press("Control+Enter")
    expect(user.at("#show-doubts")).to_have_text("Doubts: 2 left")
    user.type_answers(["X"])
    expect(user.at("#cell-diff")).to_contain_text("#")
    user.keys.press("Escape")
    expect(user.at("#the-end")).to_contain_text("No doubt is left, but for 1 row that you skipped.")
    expect(user.at("#the-end")).to_be_focused()
    assert [corpus().get(text) for text in odd] == ["Şen Łuka", "X", None]
    user.press("Show the skipped again")
    expect(user.at("#show-doubts")).to_have_text("Doubts: 1 left")


def test_no_letter_and_no_second_enter_accepts_a_row(visit):
    user = visit()
    user.drop(save_csv("names.csv", [*names(12), *([f"ŁUKA, ŞEN{end}", ""] for end in "ABCDEF")]))
    user.wait_for_scores()
    user.press("Doubts: 6 left")
    expect(user.at("textarea:focus")).to_have_count(1)
    user.keys.press("Enter")
    user.at("#skip").focus()
    for left in 5, 4:
        user.keys.press("Enter")
        expect(user.at("#show-doubts")).to_have_text(f"Doubts: {left} left")
        expect(user.at("#skip")).to_be_focused()
    for place in "#skip", "#show-all", "#rows":
        user.at(place).focus()
        user.keys.type("acs")
    user.page.reload()
    expect(user.at("#show-doubts")).to_have_text("Doubts: 4 left")
    assert len(corpus()) == 12


def test_a_second_tab_does_not_overwrite_a_newer_answer_unasked(visit, names_sheet):
    text, first = half_typed()[20][0], visit()
    second = visit(address=first.address)
    second.cell(22).click()
    second.keys.insert_text("Older")
    first.answer(22, "Newer")
    second.keys.press("Enter")
    expect(second.at("#error")).to_contain_text("is now “Newer”")
    second.shows(22, "Older", "unsaved")
    assert corpus()[text] == "Newer"
    second.keys.press("Enter")
    first.shows(22, "Older", "typed")


def test_every_answer_can_be_found_and_an_undo_takes_effect_at_once(visit):
    user = visit()
    user.drop(customers())
    user.clean("Contact, full")
    user.type_answers([*NAMES[:9], "Regretted"])
    user.wait_for_scores()
    user.press("Answers")
    user.page.fill("#find-answer", "regret")
    expect(user.at("#answer-list li")).to_have_count(1)
    user.press("Undo: Regretted")
    user.press("Sheet")
    user.shows(11, NAMES[9])
    expect(user.cell(11)).not_to_contain_class("typed")
    user.cell(2).click()
    user.keys.press("Delete")
    user.keys.press("Enter")
    expect(user.at(".task")).to_contain_text("8 examples")
    user.wait_for_scores()
    assert not [path for path in Path().rglob("*") if path.is_file() and b"Regretted" in path.read_bytes()]


def test_each_file_gets_its_own_verdict_and_can_be_replaced_added_to_or_removed(visit):
    rows, user = names(30), visit()
    Path("bad.jsonl").write_text("{")
    Path("a.pdf").write_text("?")
    verdicts = user.drop("bad.jsonl", save_csv("names.csv", rows[:10]), "a.pdf")
    assert [re.match(r"[\w.]+", verdict)[0] for verdict in verdicts] == ["bad.jsonl", "names.csv", "a.pdf"]
    assert [path.name for path in Path("new").iterdir()] == ["names.csv"]

    assert "replace it, or add to it?" in user.drop(save_csv("names.csv", rows[5:15]))[0]
    user.press("Replace it")
    expect(user.at("#verdicts")).to_contain_text("5 new examples")
    assert corpus() == dict(rows[5:15])
    user.drop(save_csv("names.csv", rows[20:]))
    user.press("Keep both")
    expect(user.at("#verdicts")).to_contain_text("names (2).csv: 10 new examples")

    user.press("Files")
    user.press("Remove: names.csv")
    expect(user.at("#file-list h3")).to_have_text(["names (2).csv"])
    assert corpus() == dict(rows[20:])
    assert user.drop(save_csv("names.csv", rows[5:15])) == ["names.csv: 10 new examples."]


def test_a_file_that_looks_like_an_accident_is_asked_about_in_plain_words(visit):
    rows, user = names(20), visit()
    user.drop(save_csv("names.csv", rows))
    user.drop(save_csv("names.csv", [(text, other) for (text, _), (_, other) in zip(rows, rows[::-1], strict=True)]))
    user.press("Replace it")
    expect(user.at("#verdicts p")).to_have_text(re.compile(r"^names\.csv: .*Nothing was taken from it\.$"))
    assert corpus() == dict(rows) == dict(load_csv("new/names.csv")[1:])
    user.press("It is right; take it")
    expect(user.at("#verdicts")).to_contain_text("20 corrected")


def test_a_file_can_be_read_again_by_other_columns(visit):
    rows, user = [(text, output, output.upper()) for text, output in names(12)], visit()
    user.drop(save_csv("a.csv", rows, ("text", "output", "Shouted")))
    user.press("Files")
    user.press("Other columns: a.csv")
    user.page.fill("#pick-output", "Shouted")
    user.press("Read the file only this way")
    user.shows(2, rows[0][2], "typed")
    assert (corpus(), corpus("tasks/text/rewrite.jsonl")) == ({}, {text: loud for text, _, loud in rows})


def test_a_file_of_any_size_is_taken_and_any_row_is_found(visit):
    user, rows = visit("--max-body", 1000), [(f"item {n}", "x" * 50) for n in range(30_000)]
    user.drop(save_csv("big.csv", rows, ("Item", "Note")))
    user.clean("Item")
    user.type_answers(["ITEM 0", "ITEM 1"])
    user.page.fill("#find", "item 29999")
    user.shows(30_001, "ITEM 29999")
    expect(user.at("#grid tbody tr")).to_have_count(1)
