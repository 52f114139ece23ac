"""Columns that are told by their content, given by number, or given anew."""

import pytest
from support.commands import read_jsonl, refusal, report
from support.inboxes import corpus, refused, sync
from support.sheets import load_csv, names, phones, save_csv

NAMES, PHONES = names(40), phones(40)
CUSTOMERS = ["Customer", "Phone", "Notes", "Clean phone"]


def customers(typed=range(10)):
    return [
        [NAMES[row][1], text, "called" if row % 2 else "", output if row in typed else ""]
        for row, (text, output) in enumerate(PHONES)
    ]


def examples(pairs):
    return sorted(("", *pair) for pair in pairs)


@pytest.mark.parametrize("header", [CUSTOMERS, ["Kunde", "Telefon", "Notiz", "Bereinigt"]])
@pytest.mark.parametrize("typed", [range(10), range(33, 40)])
def test_the_column_that_explains_the_output_is_its_text(header, typed):
    save_csv("new/a.csv", customers(typed), header)
    sync()
    assert corpus() == examples(PHONES[row] for row in typed)
    assert {key for row in read_jsonl("rewrite.jsonl") for key in row} == {"instruction", "text", "output"}


@pytest.mark.parametrize("extra", ["Remarks", "Checked by"])
def test_a_further_column_is_no_rival_to_the_text(extra):
    save_csv("new/a.csv", [[row, *pair, "Sam"] for row, pair in enumerate(NAMES)], ["id", "name", "fixed", extra])
    sync()
    assert corpus() == examples(NAMES)


@pytest.mark.parametrize("header", [["Full name", "Phone number"], None])
@pytest.mark.parametrize("numbers", [40, 15])
def test_two_unrelated_columns_are_asked_about(header, numbers):
    save_csv("new/a.csv", [[NAMES[row][1], PHONES[row][0] if row < numbers else ""] for row in range(40)], header)
    assert "--columns" in refused()


@pytest.mark.parametrize(
    ("header", "rows", "numbers", "pairs"),
    [
        (CUSTOMERS, customers(), "2,4", PHONES[:10]),
        (["Kunde", "Sauber"], NAMES, "1,2", NAMES),
        (None, [["teh", "the"], ["adn", "and"]], "1,2", [["teh", "the"], ["adn", "and"]]),
    ],
)
def test_a_header_is_no_example_when_columns_are_given_by_number(header, rows, numbers, pairs):
    save_csv("new/a.csv", rows, header)
    sync("--columns", numbers)
    assert corpus() == examples(pairs)


def test_a_sheet_that_lacks_the_numbered_output_can_still_be_rewritten(names_sheet):
    report("rewrite", "--input", save_csv("a.csv", [["bo li"]], ["text"]), "--output", "b.csv", "--columns", "1,2")
    assert load_csv("b.csv") == [["text", "prediction"], ["bo li", "Bo Li"]]


@pytest.mark.parametrize("same", [("--columns", "x,y"), ("--columns", "x,y", "--encoding", "cp1252")])
def test_the_same_columns_with_another_instruction_replace_no_reading(same):
    save_csv("new/a.csv", [["a", "A"]], ["x", "y"])
    sync(*same, "--instruction", "First.")
    assert (sync(*same, "--instruction", "Second.")["removed"], corpus()) == (0, [("First.", "a", "A")])


def test_an_output_that_starts_like_our_mark_is_still_an_output():
    save_csv("new/a.csv", [[1, "good", "fine"], [2, "bad", "review: poor"], [3, "so so", "fair"]], None)
    assert sync("--columns", "2,3")["added"] == 3


def test_numbers_stay_with_the_file_that_they_were_given_for():
    rows = [[row, text, output if row < 12 else ""] for row, (text, output) in enumerate(NAMES)]
    save_csv("new/a.csv", rows[:11], None)
    sync("--columns", "2,3")
    save_csv("new/a.csv", rows, None)
    other = save_csv("new/b.csv", [["bo li", "7", "Bo Li"], ["eva ito", "9", "Eva Ito"]], None)
    assert "b.csv" in refused()
    report("cycle", "--inbox", "new", "--kind", "rules", "--columns", "1,3")
    assert corpus() == examples([*NAMES[:12], ("bo li", "Bo Li"), ("eva ito", "Eva Ito")])
    report("rewrite", "--input", "new/a.csv", "--output", "filled.csv", "--fill")
    assert load_csv("filled.csv")[-1][2] == NAMES[-1][1]
    assert "could mean any file" in refused("--columns", "3,1")
    assert report("sync-data", "--inbox", other, "--columns", "3,1")["removed"] == 2


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("right", ["Phone,Clean phone", "2,4"])
def test_reading_a_file_with_other_columns_replaces_the_first_reading(right, edited):
    save_csv("new/a.csv", customers(), CUSTOMERS)
    sync("--columns", "Customer,Clean phone")
    if edited:
        save_csv("new/a.csv", customers(range(11)), CUSTOMERS)
    sync("--columns", right)
    assert corpus() == examples(PHONES[: 10 + edited])
    save_csv("new/a.csv", customers(range(12)), CUSTOMERS)
    assert (sync()["unlabelled"], corpus()) == (28, examples(PHONES[:12]))
    assert "--columns" in refusal("sync-data", "--inbox", save_csv("b.csv", customers(), None))
