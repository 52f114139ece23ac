"""What was undone leaves our files, and what is made from a private file is as private."""

import os
from pathlib import Path

import pytest
from support.commands import call, read_jsonl, report, write_jsonl
from support.inboxes import drop, rows, sync
from support.sheets import half_typed, names, save_csv

import bytefalcon
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.sync import SYNC_DATA

SECRETS = [*([f"zqsecret {text}", f"Zqsecret {text.title()}"] for text, _ in names(20, seed=4)), ["zqsecret alone", ""]]


def holding():
    return [str(path) for path in Path().rglob("*") if path.is_file() and b"zqsecret" in path.read_bytes().lower()]


def learn(*flags):
    return report("cycle", "--inbox", "new", "--kind", "rules", *flags)


def test_after_an_undo_and_a_cycle_only_the_users_own_file_has_the_text(names_sheet):
    save_csv("new/hr.csv", SECRETS)
    learn()
    learn("--kind", "lookup", "--output", "elsewhere")
    report("report")
    report("rewrite", "--input", "new/hr.csv", "--output", "filled.csv", "--fill")
    Path("filled.csv").unlink()
    save_csv("new/more.csv", [["bo li", "Bo Li"]])
    backup = sync("--backup")["backup"]
    assert len(holding()) > 6

    report("sync-data", "--undo", "new/hr.csv")
    assert not learn()["held_by"]
    assert (holding(), len(read_jsonl(backup))) == (["new/hr.csv"], 12)
    assert call("status").status == call("report").status == 0 and holding() == ["new/hr.csv"]
    assert learn("--kind", "lookup", "--output", "elsewhere")["promoted"]


def test_undoing_the_only_file_leaves_no_model():
    save_csv("new/hr.csv", SECRETS)
    learn()
    report("sync-data", "--undo", "new/hr.csv")
    assert call("cycle", "--inbox", "new").status == 2
    assert holding() == ["new/hr.csv"]
    save_csv("new/names.csv", half_typed())
    assert learn()["promoted"]


def test_a_report_of_the_users_own_is_not_erased(names_sheet):
    (own := Path("models/report.txt")).write_text("mine")
    save_csv("new/hr.csv", SECRETS)
    learn()
    report("sync-data", "--undo", "new/hr.csv")
    learn()
    assert own.read_text() == "mine"


def test_a_cleared_cell_deletes_no_model(names_sheet):
    save_csv(names_sheet, half_typed(typed=11))
    assert learn()["held_by"] == ["models/cycle-0001"]


def test_a_copy_is_kept_only_of_rows_that_no_file_of_the_users_has():
    drop("a.jsonl", rows("week one"))
    sync()
    drop("a.jsonl", rows("week two"))
    sync("--archive", "old")
    undone = report("sync-data", "--undo", "new/a.jsonl")
    assert [row["text"] for row in read_jsonl(undone["only_copy"])] == ["week one"]
    assert undone["removed"] == 2 and undone["only_copy"] in SYNC_DATA.summary(undone)


def test_the_summary_shows_what_unlearning_cost():
    words = [f"w{number}" for number in range(60)]
    write_jsonl("new/keep.jsonl", [{"text": f"{word} a", "output": f"{word.upper()} a"} for word in words])
    write_jsonl(
        "new/undo.jsonl", [{"text": f"{word} {n}", "output": f"{word.upper()} {n}"} for word in words for n in "bcd"]
    )
    learn("--kind", "lookup")
    report("sync-data", "--undo", "new/undo.jsonl")
    after = learn("--kind", "lookup")
    cost = after["unlearning"]
    assert cost["before"]["exact_match"] > 50 > cost["after"]["exact_match"]
    assert f"Unlearning took exact match from {cost['before']['exact_match']:.1f} to" in CYCLE.summary(after)


def open_to_others():
    files = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(str(path) for path in files if path.stat().st_mode & 0o077)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize(
    "cycle", [lambda: learn("--task", "main"), lambda: bytefalcon.cycle("new", kind="rules", task="main")]
)
def test_what_is_made_from_a_private_file_is_as_private(cycle):
    public = save_csv("new/names.csv", half_typed())
    sync()
    save_csv("new/hr.csv", SECRETS).chmod(0o600)
    cycle()
    report("report")
    report("sync-data", "--inbox", "new")
    report("rewrite", "--input", "new/hr.csv", "--output", "private.csv", "--fill")
    report("rewrite", "--input", public, "--output", "public.csv", "--fill")
    Path("afterwards").touch()
    assert open_to_others() == [".gitignore", "afterwards", "new/names.csv", "public.csv"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
def test_a_private_file_that_is_a_task_of_its_own_stays_private(names_sheet):
    save_csv("new/hr.csv", SECRETS, ("staff", "staff clean")).chmod(0o600)
    assert len(learn()["tasks"]) == 2
    report("report")
    assert len(holding()) > 3 and set(holding()).isdisjoint(open_to_others())
