"""Taught outputs, corrections, and undoing that unlearns."""

import pickle
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.commands import call, read_jsonl, refusal, report, write_jsonl
from support.toys import cycle, cycle_of, fillers, row, sentences

import bytefalcon
from bytefalcon.cli.sync import SYNC_DATA
from bytefalcon.learners import KINDS

EVERY_KIND = [kind for kind in KINDS if kind not in ("classic", "pretrained")]  # A base keeps no examples.
SECRET = "Zqsecret"


def teach(name, *pairs):
    write_jsonl(f"new/{name}.jsonl", [{"text": text, "output": output} for text, output in pairs])
    return report("sync-data", "--inbox", "new")


def undo(name):
    return report("sync-data", "--undo", f"new/{name}.jsonl")


def answer(text, *flags):
    return report("generate", "--prompt", text, *flags)["prediction"]


def outputs(text):
    return sorted(each["output"] for each in read_jsonl("rewrite.jsonl") if each["text"] == text)


def table():
    return report("cycle", "--inbox", "new", "--kind", "lookup")


def holding(folder):
    return [
        path
        for path in Path(folder).rglob("*")
        if path.is_file() and SECRET.lower().encode() in path.read_bytes().lower()
    ]


def secrets(count=60):
    return [row(["zq", *words], [SECRET, *words]) for words in sentences(count, seed=5)]


@pytest.fixture
def model():
    write_jsonl("new/first.jsonl", fillers(40))
    table()


@pytest.mark.slow
@pytest.mark.parametrize("kind", EVERY_KIND)
def test_taught_pairs_come_back_and_an_undone_marker_leaves_the_model(kind):
    rng = random.Random(0)
    odd = [tuple("".join(rng.choices("aé \n'😀中4<", k=9)) + str(at) for _ in range(2)) for at in range(10)]
    write_jsonl("new/first.jsonl", fillers(60))
    write_jsonl("new/secret.jsonl", secrets())
    first = cycle_of(kind, steps=3)
    teach("odd", *odd)
    assert bytefalcon.Rewriter.load().rewrite([text for text, _ in odd]) == [output for _, output in odd]
    assert holding(first["model"])

    undone = undo("secret")
    assert undone["held_in_use"] and first["model"] in undone["held_by"]
    assert "still holds" in SYNC_DATA.summary(undone) and "still holds" in call("generate", "--prompt", "a").err
    after = cycle_of(kind, steps=3)
    assert after["promoted"] and not after["held_in_use"] and not holding(after["model"])
    assert not after["held_by"] and holding(".") == [Path("new/secret.jsonl")]


@pytest.mark.slow
def test_a_network_goes_on_from_its_last_model_without_the_undone_records(trained):
    first = trained("editor")
    write_jsonl("new/secret.jsonl", secrets(300))
    assert cycle(steps=40)["promoted"] and answer("zq red cat sat", "--no-memory").startswith(SECRET)
    undo("secret")
    after = cycle(steps=1)
    assert after["evaluation"]["exact_match"] > first["evaluation"]["exact_match"] - 10
    assert (
        SECRET not in answer("zq red cat sat")
        and not holding(after["model"])
        and not holding(after["train"]["final_model"])
    )


def test_a_row_deleted_by_hand_is_forgotten_at_once_and_unlearned_by_the_next_cycle(model):
    teach("one", ("zq", SECRET))
    table()
    write_jsonl("rewrite.jsonl", [each for each in read_jsonl("rewrite.jsonl") if each["text"] != "zq"])
    asked = call("generate", "--prompt", "zq", "--min-confidence", 0.9)
    assert asked.out == "zq\n" and "still holds" in asked.err
    assert not holding(table()["model"])


def test_a_model_that_holds_what_was_taken_back_is_neither_exported_nor_saved(model):
    teach("one", ("zq", SECRET))
    table()
    undo("one")
    assert "run a cycle" in refusal("export", "--format", "onnx", "--output", "sent")
    with pytest.raises(bytefalcon.UserError, match="still holds"):
        bytefalcon.Rewriter.load().save("sent")
    assert not Path("sent").exists()
    table()
    bytefalcon.Rewriter.load().save("sent")
    assert not holding("sent")


def test_a_correction_outlasts_a_slip_in_editing_the_corpus(model):
    teach("one", ("red um cat", "blue dog"))
    with Path("rewrite.jsonl").open("a") as corpus:
        corpus.write("{broken\n")
    asked = call("generate", "--prompt", "red um cat")
    assert asked.out == "blue dog\n" and "those of the last sync" in asked.err
    shutil.rmtree(".bytefalcon-work")
    assert "rewrite.jsonl" in refusal("generate", "--prompt", "red um cat")


def test_scores_and_no_memory_are_of_the_model_alone(model):
    teach("one", ("red um cat", "blue dog"))
    assert (answer("red um cat"), answer("red um cat", "--no-memory")) == ("blue dog", "red cat")
    assert answer("red um cat", "--instruction", "Another task.") == "red cat"
    assert report("eval", "--data", "new/one.jsonl")["exact_match"] == 0


def test_the_commonest_output_wins_and_then_the_newest(model):
    teach("a", ("x", "1"), ("x", "1"), ("x", "2"), ("y", "1"), ("z", "1"), ("z", "2"))
    teach("b", ("y", "2"))
    teach("a", ("x", "1"), ("x", "1"), ("x", "2"), ("y", "1"), ("z", "1"), ("z", "2"), ("w", "1"))
    teach("c", ("y", "2"), ("y", "3"))
    assert [answer(text) for text in "xyz"] == ["1", "2", "2"]


def test_an_output_changed_in_its_file_replaces_the_old_one_until_it_is_changed_back(model):
    teach("a", ("x", "1"), ("y", "1"))
    teach("copy", ("x", "1"))
    write_jsonl("new/a.jsonl", [{"text": "x", "output": "2"}, {"text": "y", "output": "1"}])
    assert "corrected 1 earlier output" in call("sync-data", "--inbox", "new").err
    assert (outputs("x"), answer("x")) == (["2"], "2")
    result = teach("a", ("x", "1"), ("y", "1"))
    assert (outputs("x"), result["replaced"], result["unique_rows"]) == (["1"], 1, len(read_jsonl("rewrite.jsonl")))


def test_corrections_from_the_page_are_undone_in_any_order(model):
    teach("data", ("x", "1"))
    table()
    teach("correction-1", ("x", "2"))
    assert not teach("correction-2", ("x", "3"))["held_in_use"]
    assert teach("data", ("x", "1"), ("y", "1"))["added"] == 1 and outputs("x") == ["3"]
    undo("correction-1")
    assert outputs("x") == ["3"]
    assert undo("correction-2")["restored"] == 1 and outputs("x") == ["1"]


def test_a_correction_wins_over_a_file_that_arrives_with_it():
    write_jsonl("new/correction-1.jsonl", [{"text": "x", "output": "2"}])
    teach("data", ("x", "1"))
    assert outputs("x") == ["2"]


def test_undo_takes_out_all_that_a_file_ever_brought():
    teach("keep", ("k", "1"))
    teach("a", ("x", "1"))
    teach("a", ("y", "1"))
    teach("a", ("y", "2"))
    assert undo("a")["removed"] == 2 and [each["text"] for each in read_jsonl("rewrite.jsonl")] == ["k"]


def test_a_file_can_be_undone_before_any_sync():
    write_jsonl("new/bad.jsonl", secrets(3))
    undo("bad")
    write_jsonl("new/good.jsonl", fillers(3))
    result = report("sync-data", "--inbox", "new", "--instruction", "Tidy.")
    assert [(file["status"], file["added"]) for file in result["files"]] == [("undone", 0), ("read", 3)]


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: write_jsonl(path, read_jsonl(path)[:9])])
def test_a_corpus_that_lost_many_rows_is_backed_up_from_the_ledger(model, lose):
    whole = Path("rewrite.jsonl").read_bytes()
    lose(Path("rewrite.jsonl"))
    assert "has lost" in call("sync-data", "--inbox", "new").err
    (backup,) = Path().glob("rewrite.jsonl.before-sync-*")
    shutil.copy(backup, "rewrite.jsonl")
    assert backup.read_bytes() == whole and not report("sync-data", "--inbox", "new")["held_by"]


def test_memory_follows_a_named_corpus_through_a_move_and_into_another_process(folder, monkeypatch):
    write_jsonl("a/new/first.jsonl", [*fillers(20), row(["x"], ["taught", "y"]), row(["x", "z"], ["x", "z"])])
    monkeypatch.chdir("a")
    report("cycle", "--inbox=new", "--kind=lookup", "--data=own.jsonl", "--work-dir=work", "--output=mine")
    monkeypatch.chdir(folder)
    rewriter = bytefalcon.Rewriter.load(Path("a").rename("b") / "mine")
    assert pickle.loads(pickle.dumps(rewriter)).review("x") == [("taught y", 1.0, "")]


def test_an_export_holds_the_examples_only_if_asked(model):
    teach("one", ("red um cat", SECRET))
    for flags, wanted in ([], "red cat"), (["--with-examples"], SECRET):
        report("export", "--format", "onnx", "--output", "out", *flags)
        assert (
            subprocess.check_output([sys.executable, "-B", "out/rewrite.py", "red um cat"], text=True).strip() == wanted
        )
        assert bool(holding("out")) == bool(flags)
    Path("rewrite.jsonl").unlink()
    assert "cannot be found" in refusal("export", "--format", "onnx", "--output", "out", "--with-examples")
