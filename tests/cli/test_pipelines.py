"""What a pipeline needs: a version, gates, and a working folder that keeps examples out of git."""

import json
import subprocess
from pathlib import Path

import pytest
from support.commands import call, report
from support.sheets import half_typed, names, phones, save_csv

import bytefalcon
from bytefalcon.cli.main import main

HOPELESS = [["12 34", "x"], ["?!", "y"]]


def test_the_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"bytefalcon {bytefalcon.__version__}\n"


@pytest.mark.parametrize(("bar", "status"), [(80, 0), (80.1, 1)])
def test_eval_fails_under_a_score_and_still_reports(names_sheet, bar, status):
    save_csv("checked.csv", [*names(8, seed=5), *HOPELESS])
    result = call("eval", "--data", "checked.csv", "--fail-under", bar)
    assert (result.status, json.loads(result.out)["passed"]) == (status, not status)


def test_rows_that_were_trained_on_do_not_lift_a_model_over_the_bar(names_sheet):
    save_csv("checked.csv", [*half_typed()[:12], *HOPELESS])
    result = call("eval", "--data", "checked.csv", "--fail-under", 50)
    scores = json.loads(result.out)
    assert scores["exact_match"] > 50 and (scores["unseen"]["rows"], result.status) == (2, 1)


def test_rewrite_fails_above_a_count_of_doubts_and_still_writes(names_sheet):
    save_csv("next.csv", [[text, ""] for text, _ in HOPELESS])
    words = "rewrite", "--input", "next.csv", "--fill", "--max-doubts"
    assert (call(*words, 1, "--output", "a.csv").status, call(*words, 2, "--output", "b.csv").status) == (1, 0)
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


def test_an_export_says_what_it_leaves_behind(names_sheet):
    bare = call("export", "--format", "onnx", "--output", "bare")
    assert "leaves 12 taught answers behind" in bare.err and json.loads(bare.out)["left_behind"] == 12
    assert "behind" not in call("export", "--format", "onnx", "--output", "whole", "--with-examples").err


def untracked():
    listing = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True)
    return [name for name in listing.splitlines() if not name.endswith(".gitignore")]


def test_git_is_left_only_the_users_own_files():
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path(".gitignore").write_text("*.log")
    Path("models").mkdir()
    for own in "a.log", "models/mine.py":
        Path(own).touch()
    rows = [[*name, *phone] for name, phone in zip(half_typed(12), phones(12), strict=True)]
    save_csv("new/two.csv", rows, ("name", "name clean", "phone", "phone clean"))
    assert len(report("cycle", "--inbox", "new", "--kind", "rules")["tasks"]) == 2
    for words in "pack", "report", "export --format onnx", "sync-data --inbox new --backup":
        report(*words.split())
    assert untracked() == ["models/mine.py", "new/two.csv"]


def test_a_line_that_the_user_deleted_from_the_ignore_file_stays_deleted(names_sheet):
    edited = Path(".gitignore").read_text().replace("/rewrite.jsonl*\n", "")
    assert edited != Path(".gitignore").read_text()
    Path(".gitignore").write_text(edited)
    report("sync-data", "--inbox", "new")
    assert Path(".gitignore").read_text() == edited
