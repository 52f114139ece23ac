"""What has been released goes on working: its stored formats, flags, report keys, routes and Python API.

Run as a script, this adds what the manual now shows to the pinned interface. It never takes anything away.
"""

import inspect
import json
import re
import sqlite3
import tempfile
import zipfile
from contextlib import chdir, closing
from operator import attrgetter
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub.constants
import pytest
from support.commands import ROOT, read_jsonl, report, write_jsonl
from support.sheets import load_csv, save_csv
from support.toys import fillers
from support.word import settle

import bytefalcon
from bytefalcon.cli.main import build_parsers
from bytefalcon.corpus import ledger_schema
from bytefalcon.serving.app import build_app
from bytefalcon.workspace import Workspace

WORKSPACES = sorted((ROOT / "tests/fixtures/workspaces").glob("*.zip"))
RUNS = sorted((ROOT / "tests/fixtures/runs").glob("*.zip"))
DISTILLED = sorted((ROOT / "tests/fixtures/distilled").glob("*.zip"))
SHEETS = sorted((ROOT / "tests/fixtures/sheets").glob("*.zip"))
TASKS = sorted((ROOT / "tests/fixtures/tasks").glob("*.zip"))
COLUMNS = sorted((ROOT / "tests/fixtures/columns").glob("*.zip"))
WORDS = sorted((ROOT / "tests/fixtures/words").glob("*.zip"))
DOCUMENTS = sorted((ROOT / "tests/fixtures/documents").glob("*.zip"))
SAVED = sorted((ROOT / "tests/fixtures/saved").glob("*.zip"))
PINNED = ROOT / "tests/fixtures/interface.txt"
COMMANDS = (
    "sync-data --inbox new",
    "pack",
    "audit-packed",
    "cycle --inbox new --output runs/editor --additional-steps 1",
    "eval",
    "generate --prompt um",
    "rewrite --input new/pairs.jsonl --output out.jsonl",
    "status",
    "report",
    "rollback --to 1",
    "inspect",
    "train --output runs/writer",
    "benchmark --model runs/writer --steps 1 --warmup 0 --context-length 16",
    "init --size 100k",
    "tokenizer --output other",
)
NOT_FOR_REPORTS = "architecture", "benchmarks", "commands", "formats", "models"  # Pages that name other things.
KEYED_BY_DATA = "by_instruction", "byte_id_map", "thresholds"


def unpack(workspace):
    with zipfile.ZipFile(workspace) as archive:
        archive.extractall()


@pytest.fixture(params=WORKSPACES, ids=lambda path: path.stem)
def expected(request):
    unpack(request.param)
    return json.loads(Path("expected.json").read_text())


def test_stored_models_rewrite_as_they_did(expected):
    for folder, results in expected["rewrites"].items():
        made = bytefalcon.Rewriter.load(folder, "cpu").propose([(None, text) for text in expected["texts"]])
        assert [each.at(0) for each in made] == [(text, pytest.approx(sure, abs=1e-3)) for text, sure in results]


def test_a_stored_pack_and_an_unfinished_run_go_on(expected):
    packed = report("pack")
    assert not packed["rebuilt"] and not packed["texts"]["notes"]["rebuilt"] and report("audit-packed")["healthy"]
    resumed = report("train", "--output", "runs/writer", "--device", "cpu")
    assert resumed["step"] == expected["last_step"]
    assert resumed["source_losses"] == pytest.approx(expected["last_losses"], rel=0.02)


def test_a_stored_ledger_and_history_go_on(expected):
    rows = read_jsonl("rewrite.jsonl")
    write_jsonl("new/more.jsonl", fillers(5, seed=9))
    result = report("cycle", "--inbox", "new", "--output", "runs/editor", "--additional-steps", 1)
    assert ([file["status"] for file in result["sync"]["files"]], result["cycle"]) == (["read", "unchanged"], 2)
    report("sync-data", "--undo", "new/more.jsonl")
    assert read_jsonl("rewrite.jsonl") == rows
    assert report("sync-data", "--undo", "new/pairs.jsonl")["removed"] == len(rows)


@pytest.fixture(params=RUNS, ids=lambda path: path.stem)
def side_by_side(request):
    unpack(request.param)
    return json.loads(Path("expected.json").read_text())


def rewrites(flags):
    report(*f"rewrite --input texts.jsonl --output out.jsonl --confidence --min-confidence 0 {flags}".split())
    return [{**row, "confidence": pytest.approx(row["confidence"], abs=1e-3)} for row in read_jsonl("out.jsonl")]


def test_runs_of_each_kind_rewrite_as_they_did_and_an_unfinished_one_ends_as_it_would_have(side_by_side):
    for flags, expected in side_by_side["rewrites"].items():
        if report("inspect", *flags.split())["config"]["kind"] == "transducer":
            # Its confidence in a word now takes in the space after that, and the word's other spellings.
            assert [row["prediction"] for row in rewrites(flags)] == [row["prediction"] for row in expected]
        else:
            assert rewrites(flags) == expected
    resumed = report("cycle", "--inbox", "new", "--kind", "editor")["train"]
    assert (resumed["run"], resumed["step"]) == ("runs/unfinished", 9)
    assert resumed["validation_loss"] == pytest.approx(side_by_side["last_loss"], rel=1e-3)


@pytest.mark.slow
def test_runs_side_by_side_roll_back_and_take_further_cycles(side_by_side):
    editor = "runs/bytefast-10k-editor"
    *_, earlier, latest = (each["cycle"] for each in report("status", "--run", editor)["cycles"] if each["promoted"])
    assert report("rollback", "--run", editor)["to_cycle"] == earlier
    assert rewrites("") != side_by_side["rewrites"][f"--model {editor}"]
    in_use = report("rollback", "--to", latest)["model"]
    assert rewrites("") == side_by_side["rewrites"][f"--model {editor}"]
    write_jsonl("new/more.jsonl", fillers(5, seed=9))
    weaker = report("cycle", "--inbox", "new", "--kind", "writer", "--additional-steps", 1)
    assert (weaker["train"]["step"], weaker["promoted"], weaker["model"]) == (11, False, in_use)
    assert report("cycle", "--inbox", "new", "--additional-steps", 1)["cycle"] == weaker["cycle"] + 1
    classic = "--output", "runs/classic", "--packed", "classic", "--additional-steps", 1
    assert report("cycle", "--inbox", "new", *classic)["train"]["step"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("workspace", DISTILLED, ids=lambda path: path.stem)
def test_a_teacher_and_its_student_rewrite_as_they_did_and_the_flags_are_remembered(workspace, monkeypatch):
    unpack(workspace)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    expected = json.loads(Path("expected.json").read_text())
    for folder, results in expected["rewrites"].items():
        assert bytefalcon.Rewriter.load(folder, "cpu").rewrite(expected["texts"]) == results != expected["texts"]
    again = report("cycle", "--inbox", "new", "--kind", "editor", "--additional-steps", 1)
    # A label is left out if the teacher drops a word that the examples keep, which this one sometimes does.
    assert (again["cycle"], again["distillation"]["labels"]) == (2, pytest.approx(expected["labels"], rel=0.3))


@pytest.mark.parametrize("workspace", SHEETS, ids=lambda path: path.stem)
def test_a_stored_ledger_keeps_its_corrections_texts_column_numbers_and_what_was_undone(workspace):
    unpack(workspace)
    assert bytefalcon.Rewriter.load().rewrite(["bo li ", "bo li", "al ng"]) == ["Bo Li", "Bo Li", "Al Ng"]
    assert report("sync-data", "--inbox", "new")["held_in_use"]
    save_csv("new/bare.csv", [[1, "bo li ", ""], [2, "eva ito ", "Eva Ito"], [3, "al ng", "Wrong"]], header=None)
    edited = report("sync-data", "--inbox", "new")
    assert (edited["added"], edited["cleared"], edited["unlabelled"]) == (1, 1, 19)
    assert report("sync-data", "--undo", "new/correction-1.jsonl")["restored"] == 1


@pytest.mark.parametrize("workspace", [path for path in SHEETS if path.stem != "ledger-3"], ids=lambda path: path.stem)
def test_stored_guesses_are_known_again(workspace):
    unpack(workspace)
    assert report("sync-data", "--inbox", "filled.csv")["files"][0]["guesses"] == 18


@pytest.mark.parametrize("workspace", TASKS, ids=lambda path: path.stem)
def test_stored_tasks_fill_as_they_did_roll_back_and_take_a_cycle(workspace):
    unpack(workspace)
    report("rewrite", "--input", "new/sheet.csv", "--output", "again.csv", "--fill")
    assert [row[:4] for row in load_csv("again.csv")] == [row[:4] for row in load_csv("filled.csv")]
    assert report("rollback", "--task", "date")["to_cycle"] == 1
    write_jsonl("new/more.jsonl", [{"text": "3 May 2031", "output": "2031-05-03"}])
    result = report("cycle", "--inbox", "new/more.jsonl", "--task", "date")
    assert (result["cycle"], result["promoted"], result["sync"]["unique_rows"]) == (3, True, 21)


@pytest.mark.parametrize("workspace", COLUMNS, ids=lambda path: path.stem)
def test_stored_quick_learners_fill_and_mark_as_they_did_and_keep_their_list(workspace):
    unpack(workspace)
    report("rewrite", "--input", "new/payees.csv", "--output", "again.csv", "--fill")
    assert load_csv("again.csv") == load_csv("filled.csv")
    write_jsonl("new/more.jsonl", [{"text": "Quist, Wanda", "output": "Wanda Quist"}])
    assert report("cycle", "--inbox", "new/more.jsonl", "--task", "main")["promoted"]
    assert bytefalcon.Rewriter.load().rewrite("stonebrige") == "Stonebridge"


@pytest.mark.parametrize("workspace", WORDS, ids=lambda path: path.stem)
def test_a_stored_log_linear_model_rewrites_as_it_did_and_its_task_goes_on_restoring(workspace):
    unpack(workspace)
    assert rewrites("") == read_jsonl("expected.jsonl")
    Path("new/more.txt").write_text("ključx žabax\n", encoding="utf-8")
    assert report("cycle", "--inbox", "new", "--kind", "loglinear")["sync"]["added"] == 1


@pytest.mark.parametrize("workspace", DOCUMENTS, ids=lambda path: path.stem)
def test_stored_habits_mark_the_same_changes_and_a_stored_original_shows_what_was_accepted(workspace):
    unpack(workspace)
    assert report("rewrite", "--input", "draft.docx", "--output", "again.docx")["changes"] == read_jsonl(
        "changes.jsonl"
    )
    settle("out.docx", "back.docx", lambda text: "boat" not in text)
    assert report("sync-data", "--inbox", "back.docx")["added"] == 2
    outputs = {row["text"]: row["output"] for row in read_jsonl("rewrite.jsonl")}
    assert (outputs["can u get the cup"], outputs["the u boat sank"]) == ("can you get the cup", "the u boat sank")


@pytest.mark.parametrize("workspace", SAVED, ids=lambda path: path.stem)
def test_a_saved_rewriter_has_its_taught_answers_and_its_score(workspace):
    unpack(workspace)
    expected, rewriter = json.loads(Path("expected.json").read_text()), bytefalcon.Rewriter.load("tidy")
    assert rewriter.rewrite(expected["rewrites"]) == list(expected["rewrites"].values())
    assert rewriter.score._asdict() == expected["score"]


def columns_by_table(path):
    with closing(sqlite3.connect(path)) as db:
        ledger_schema.upgrade(db, path)
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql IS NOT NULL")]
        return {name: {column[1:] for column in db.execute(f"PRAGMA table_info({name})")} for name in names}


@pytest.mark.parametrize("workspace", [*WORKSPACES, *SHEETS], ids=lambda path: path.stem)
def test_a_migrated_ledger_has_the_tables_of_a_new_one(workspace):
    unpack(workspace)
    migrated = [columns_by_table(ledger) for ledger in Path().rglob("ledger*.sqlite")]
    assert migrated and all(tables == columns_by_table(Path("new.sqlite")) for tables in migrated)


def keys(value):
    for item in value if isinstance(value, list) else ():
        yield from keys(item)
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield f".{key}"
        yield from (f".{key}{rest}" for rest in (() if key in KEYED_BY_DATA else keys(inner)))


def interface():
    for name, parser in build_parsers()[1].items():
        for flag, action in parser._option_string_actions.items():
            yield from (f"flag {name} {flag} {choice}".strip() for choice in action.choices or [""])
    for route in build_app(Mock(workspace=Workspace(Path())), Path("new"), None, 1).router.routes():
        yield f"route {route.method} {route.resource.canonical}"
    yield from (f"api {name}" for name in bytefalcon.__all__ if getattr(bytefalcon, name))
    for name in "cycle", "learn", *(f"Rewriter.{method}" for method in ("load", "rewrite", "rewrite_pairs", "save")):
        for place, parameter in enumerate(inspect.signature(attrgetter(name)(bytefalcon)).parameters.values()):
            where = "by name" if parameter.kind is parameter.KEYWORD_ONLY else place
            yield f"api {name} {parameter.replace(annotation=parameter.empty)} {where}"
    unpack(WORKSPACES[0])
    for words in map(str.split, COMMANDS):
        yield from (f"key {words[0]} {key}" for key in keys(report(*words)))


def test_nothing_has_left_the_interface():
    assert set(PINNED.read_text().splitlines()) - set(interface()) == set()


def is_shown(line, words):
    """All is in the manual, but for the page's own routes. A report's key is if each of its parts is named there."""
    sort, *_, path = line.split()
    if sort == "route":
        return not path.startswith(("/page/", "/static/", "/link/"))
    return sort != "key" or set(path.split(".")[1:]) <= words


def words_in_backticks(text):
    return {word for span in re.findall(r"`([^`\n]+)`", text) for word in re.findall(r"\w[\w.]*\w", span)}


if __name__ == "__main__":
    manual = [ROOT / "README.md", *(path for path in ROOT.glob("docs/**/*.md") if path.stem not in NOT_FOR_REPORTS)]
    shown = words_in_backticks("\n".join(path.read_text(encoding="utf-8") for path in manual))
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        lines = {*(line for line in interface() if is_shown(line, shown)), *PINNED.read_text().splitlines()}
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
