"""A sheet is filled, edited and brought back: whose each output is, and what an edit means."""

import random
import shutil
from pathlib import Path

import pytest
from support.commands import call, read_jsonl, report, write_jsonl
from support.inboxes import corpus, drop, sync
from support.sheets import at_rest, days, half_typed, load_csv, names, save_csv, type_in

import bytefalcon
from bytefalcon.corpus.accidents import Edit, is_mix_up

NAMES = names(30)
TYPED, GUESSED = NAMES[1][0], NAMES[21][0]


def fill(source, target, *flags):
    filled = report("rewrite", "--input", source, "--output", target, "--fill", *flags)
    at_rest(target)
    return filled


def learn(*flags):
    return report("cycle", "--inbox", "new", "--kind", "rules", *flags)


def answer(text, instruction=None):
    return bytefalcon.Rewriter.load().rewrite(text, instruction)


def outputs(text):
    return [output for _, own, output in corpus() if own == text]


@pytest.mark.parametrize("flags", [(), ("--no-review",)])
@pytest.mark.parametrize("target", ["new/names.csv", "new/copy.csv", "elsewhere.csv"])
def test_a_guess_that_comes_back_is_unlabelled_and_a_changed_one_is_a_correction(names_sheet, target, flags):
    before = corpus()
    fill(names_sheet, target, *flags)
    returned = target if target.startswith("new") else shutil.move(target, "new/renamed.csv")
    assert (sync()["unlabelled"], corpus()) == (18, before)
    type_in(returned, {GUESSED: "Mine"})
    assert (sync()["added"], answer(GUESSED)) == (1, "Mine")


def test_guesses_are_known_in_another_format_and_after_the_ledger_is_rebuilt(names_sheet):
    fill(names_sheet, "copy.csv")
    write_jsonl("new/a.jsonl", [{"text": text, "output": output} for text, output, _ in load_csv("copy.csv")[-5:]])
    next(Path(".bytefalcon-work/sync").glob("ledger-*")).unlink()
    assert (sync()["files"][0]["guesses"], len(corpus())) == (5, 12)


@pytest.mark.parametrize(("respelt", "guesses"), [(slice(None), 18), (slice(24, None), 12)])
def test_guesses_that_a_spreadsheet_respelt_are_still_guesses_but_a_few_retyped_ones_are_not(respelt, guesses):
    rows = [[f"{day:%d %b %Y}", f"{day}" if row < 12 else ""] for row, day in enumerate(days(30))]
    sheet = save_csv("new/dates.csv", rows)
    learn()
    fill(sheet, sheet)
    type_in(sheet, {f"{day:%d %b %Y}": f"{day.month}/{day.day}/{day.year}" for day in days(30)[respelt]})
    assert sync()["files"][0]["guesses"] == guesses


def test_predictions_of_plain_lines_are_guesses_too(names_sheet):
    drop("a.src", "bo lund\nada ito\n")
    report("rewrite", "--input", "new/a.src", "--output", "new/a.tgt")
    assert sync()["added"] == 0


def test_what_is_typed_into_the_unfilled_sheet_is_an_example_though_we_guessed_the_same(names_sheet):
    fill(names_sheet, "copy.csv")
    type_in(names_sheet, dict(NAMES[20:23]))
    assert sync()["added"] == 3


def test_rewriting_a_labelled_file_does_not_make_its_outputs_guesses(names_sheet):
    sheet = save_csv("later.csv", NAMES[20:], ["x", "y"])
    report("rewrite", "--input", sheet, "--output", "out.csv", "--columns", "text=x")
    shutil.move(sheet, "new")
    assert sync("--columns", "x,y")["added"] == 10


def test_an_earlier_guess_can_be_typed_over_a_later_one(names_sheet):
    fill(names_sheet, "first.csv")
    type_in(names_sheet, {text: output.upper() for text, output in NAMES[:12]})
    learn("--output", "runs/upper")
    fill(names_sheet, "new/second.csv")
    assert load_csv("new/second.csv")[22][1] == NAMES[21][1].upper()
    type_in("new/second.csv", dict(NAMES[21:22]))
    assert (sync()["added"], outputs(GUESSED)) == (1, [NAMES[21][1]])


def test_an_edited_copy_keeps_its_guesses_after_it_was_filled_to_another_name(names_sheet):
    fill(names_sheet, "first.csv")
    type_in("first.csv", {text: "Mine" for text, _ in NAMES[25:]})
    drop("correction-1.jsonl", [{"text": GUESSED, "output": "From the page"}])
    sync()
    assert fill("first.csv", "second.csv")["guessed_again"] == 1
    shutil.move("first.csv", "new")
    assert (sync()["added"], answer(GUESSED)) == (5, "From the page")


def test_filling_again_renews_our_guesses_and_leaves_the_users_cells(names_sheet):
    fill(names_sheet, names_sheet)
    type_in(names_sheet, {GUESSED: "Mine"})
    drop("correction-1.jsonl", [{"text": NAMES[22][0], "output": "From the page"}])
    sync()
    again = fill(names_sheet, names_sheet)
    header, *rows = load_csv(names_sheet)
    assert (again["filled"], again["guessed_again"], header) == (0, 1, ["name", "fixed", "review"])
    assert [row[1] for row in rows[21:24]] == ["Mine", "From the page", NAMES[23][1]]


def test_a_table_with_no_header_comes_back_with_its_marks(names_sheet):
    sheet = save_csv("bare.csv", [*half_typed(), ["ZOË 李, 7", ""]], header=None)
    fill(sheet, "new/bare.csv")
    assert load_csv("new/bare.csv")[-1][2].startswith("review: ")
    assert sync()["added"] == 0
    fill("new/bare.csv", "again.csv")
    assert load_csv("again.csv") == load_csv("new/bare.csv")


def by_the_page(instruction):
    return lambda: drop("correction-1.jsonl", [{"instruction": instruction, "text": "bo li", "output": "Right"}])


def in_a_filled_copy():
    fill(save_csv("week.csv", [["bo li", ""], ["ada ito", ""]]), "filled.csv")
    type_in("filled.csv", {"bo li": "Right"}, to="new/week.csv")


def by_hand():
    write_jsonl("rewrite.jsonl", [*read_jsonl("rewrite.jsonl"), {"text": "bo li", "output": "Right"}])


ROUTES = {
    "page": by_the_page(""),
    "page, with an instruction": by_the_page("Tidy."),
    "filled copy": in_a_filled_copy,
    "one of several rows": lambda: save_csv("new/a.csv", [["bo li", "Wrong"]] * 2 + [["bo li", "Right"]]),
    "new sheet": lambda: save_csv("new/c.csv", [["bo li", "Right"]]),
    "with a trailing space": lambda: drop("correction-1.jsonl", [{"text": "bo li ", "output": "Right"}]),
    "by hand": by_hand,
}


@pytest.mark.slow
@pytest.mark.parametrize("usual", ["", "Tidy."])
@pytest.mark.parametrize("route", ROUTES)
def test_a_correction_beats_any_number_of_older_rows(route, usual):
    drop("names.jsonl", [{"instruction": usual, "text": text, "output": output} for text, output in NAMES])
    save_csv("new/a.csv", [["bo li", "Wrong"]] * 3)
    drop("b.jsonl", [{"instruction": usual, "text": "bo li", "output": "Wrong"}] * 3)
    learn()
    ROUTES[route]()
    sync()
    assert answer(["bo li", "bo li ", " bo li"]) == ["Right"] * 3
    assert answer("ada ito\n  bo li \r\nLUND, BO") == "Ada Ito\n  Right \r\nBo Lund"


def test_a_correction_leaves_another_instruction_alone():
    jobs = {"": str.title, "Shout.": str.upper}
    drop(
        "a.jsonl", [{"instruction": job, "text": text, "output": jobs[job](text)} for job in jobs for text, _ in NAMES]
    )
    drop("b.jsonl", [{"text": "one more", "output": "One More"}])
    learn()
    drop("correction-1.jsonl", [{"instruction": "Shout.", "text": TYPED, "output": "HEY"}])
    sync()
    assert (answer(TYPED), answer(TYPED, "Shout.")) == (TYPED.title(), "HEY")


def test_an_old_copy_does_not_undo_a_later_correction(names_sheet):
    fill(names_sheet, "new/copy.csv")
    type_in("new/copy.csv", {GUESSED: "First"})
    sync()
    drop("correction-1.jsonl", [{"text": text, "output": "Second"} for text in (TYPED, GUESSED)])
    sync()
    at_rest(shutil.copy("new/copy.csv", "new/copy (2).csv"))
    sync()
    assert answer([TYPED, GUESSED]) == ["Second", "Second"]


@pytest.mark.parametrize("where", ["new/names.csv", "new/copy.csv"])
def test_a_cleared_cell_is_withdrawn_until_it_is_typed_again(names_sheet, where):
    type_in(names_sheet, {GUESSED: "Wrong"})
    learn()
    fill(names_sheet, "copy.csv")
    type_in(names_sheet if where == "new/names.csv" else "copy.csv", {GUESSED: ""}, to=where)
    assert (learn()["sync"]["cleared"], outputs(GUESSED), answer(GUESSED)) == (1, [], NAMES[21][1])
    type_in(where, {GUESSED: "Wrong"})
    sync()
    assert answer(GUESSED) == "Wrong"


def test_a_cleared_answer_is_not_written_back_before_the_next_sync(names_sheet):
    type_in(names_sheet, {GUESSED: "Wrong"})
    sync()
    fill(type_in(names_sheet, {GUESSED: ""}), "copy.csv")
    assert load_csv("copy.csv")[22] == [GUESSED, "", "you cleared this answer; a cycle will forget it"]


def test_next_weeks_batch_under_the_same_name_clears_nothing(names_sheet):
    before, recurring = corpus(), [[text, ""] for text, _ in NAMES[:6]]
    save_csv(names_sheet, half_typed(20, typed=0, seed=5) + recurring)
    assert fill(names_sheet, "copy.csv")["left_empty"] == 0
    assert (sync()["cleared"], corpus()) == (0, before)


def sorted_outputs(rows):
    filled = iter(sorted(row[1] for row in rows if row[1]))
    return [[text, output and next(filled), *rest] for text, output, *rest in rows]


ACCIDENTS = {
    "sorted": sorted_outputs,
    "shifted": lambda rows: [[row[0], above[1]] for row, above in zip(rows, [["", ""], *rows], strict=False)],
    "filled down": lambda rows: [[text, output and rows[0][1]] for text, output in rows],
    "emptied": lambda rows: [[text, ""] for text, _ in rows],
}


@pytest.mark.parametrize("accident", ACCIDENTS)
def test_an_accident_is_held_back_with_a_question_until_it_is_accepted(names_sheet, accident):
    before = corpus()
    save_csv(names_sheet, ACCIDENTS[accident](half_typed()))
    asked = call("sync-data", "--inbox", "new", "--archive", "old")
    assert "?" in asked.err and "--accept new/names.csv" in asked.err
    assert (asked.status, corpus(), sync()["files"][0]["status"]) == (0, before, "held")
    sync("--accept", names_sheet)
    assert corpus() != before


def test_a_sorted_column_of_guesses_is_held_back(names_sheet):
    fill(save_csv("next.csv", half_typed(typed=0, seed=3)), "copy.csv")
    header, *rows = load_csv("copy.csv")
    save_csv("new/copy.csv", sorted_outputs(rows), header)
    assert (sync()["files"][0]["status"], len(corpus())) == ("held", 12)


@pytest.mark.parametrize("written", ["{:.2f}", "{:06.0f}"])
def test_a_filled_csv_whose_numbers_lost_their_zeros_is_held_back(written):
    amounts = [(1003 + 2537 * row) / 100 for row in range(80)]
    rows = [[f"paid {written.format(amount)} in all", written.format(amount)] for amount in amounts]
    sheet = save_csv("new/paid.csv", [*rows[:8], *([text, ""] for text, _ in rows[8:])])
    learn()
    fill(sheet, sheet)
    before = corpus()
    type_in(sheet, {text: f"{float(output):g}" for text, output in rows})
    assert "have lost zeros" in call("sync-data", "--inbox", "new").err and corpus() == before
    type_in(sheet, dict(rows) | {rows[11][0]: f"{float(rows[11][1]):g}"})
    assert sync()["added"] == 1


SOUND = {
    "another style": [Edit(text, output, "{1}, {0}".format(*output.upper().split())) for text, output in NAMES],
    "initials": [Edit(text, output, ".".join(word[0] for word in output.split())) for text, output in NAMES],
    "a mix-up mended": [
        Edit(text, other, output) for (text, output), (_, other) in zip(NAMES, NAMES[::-1], strict=True)
    ],
    "a few struck off": [Edit(text, output, "n/a") for text, output in NAMES[:8]],
    "dates respelt": [Edit(f"{day:%d %b %Y}", f"{day}", f"{day:%m/%d/%y}") for day in days(30)],
    "some labels": [Edit(text, *random.Random(text).sample(["yes", "no"], 2)) for text, _ in NAMES[:8]],
}


@pytest.mark.parametrize("edit", SOUND)
def test_a_sound_edit_is_not_taken_for_an_accident(edit):
    assert not is_mix_up(SOUND[edit], answers=30)


def test_a_sound_file_of_another_job_is_not_accused(names_sheet):
    save_csv("new/dates.csv", [[f"{day:%d %b %Y}", f"{day}"] for day in days(40)])
    save_csv("new/teams.csv", [[text, f"team {row % 5}"] for row, (text, _) in enumerate(names(40, seed=9))])
    assert learn()["suspect_batches"] == []
