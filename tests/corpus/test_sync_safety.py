"""`sync-data` among other processes, links and crashes: no file and no row is ever lost."""

import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from support.commands import ROOT, call, report
from support.inboxes import SYNC, drop, refused, rows, sync, texts, tree

from bytefalcon import files
from bytefalcon.corpus.ledger import Ledger

CORPUS = Path("rewrite.jsonl")


def test_files_of_one_name_do_not_overwrite_each_other_in_the_archive():
    for text in "ab":
        drop("x.src", text)
        drop("x.tgt", text.upper())
        drop("sub/x.csv", f"text,output\n{text},sub")
        sync("--archive", "done", "--recursive")
    done = tree("done")
    assert [done[name] for name in ("x.src", "x.tgt", "x-2.src", "x-2.tgt")] == [b"a", b"A", b"b", b"B"]
    assert {"sub/x.csv", "sub/x-2.csv"} < set(done) and not tree("new")


def test_an_archive_on_another_disk_gets_a_copy(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    content = drop("a.jsonl", rows("a")).read_bytes()
    sync("--archive", "done")
    assert (tree("done"), tree("new")) == ({"a.jsonl": content}, {})


def test_our_own_files_inside_the_inbox_are_not_read():
    drop("a.jsonl", rows("a"))
    flags = ["--recursive", "--backup", "--archive", "new/done", "--data", "new/all.jsonl"]
    flags += ["--work-dir", "new/work", "--audit", "new/audit.json"]
    sync(*flags)
    sync(*flags)
    assert sync(*flags)["files"] == []


def test_a_link_is_archived_and_its_target_stays():
    Path("new").mkdir()
    drop("../kept.jsonl", rows("a"))
    Path("new/a.jsonl").symlink_to("../kept.jsonl")
    Path("new/broken.jsonl").symlink_to("nowhere")
    os.mkfifo("new/pipe.jsonl")
    result = sync("--archive", "far/done")
    assert [file["status"] for file in result["files"]] == ["read", "ignored", "ignored"]
    assert Path("far/done/a.jsonl").resolve() == Path("kept.jsonl").resolve() and texts() == ["a"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who has a file open.")
def test_a_file_that_is_open_for_writing_waits():
    drop("a.jsonl", rows("a"))
    with drop("b.csv", "text,output\nb,half").open("a") as writer:
        result = sync("--archive", "done")
        assert (result["files"][1]["status"], texts()) == ("waiting", ["a"])
        writer.write(" and whole\n")
    assert sync("--archive", "done")["archived"] == ["done/b.csv"]
    assert "half and whole" in CORPUS.read_text()


def test_a_file_that_grows_while_it_is_read_waits(monkeypatch):
    drop("a.jsonl", rows("a"))
    sync()
    drop("b.jsonl", rows("b"))
    during(monkeypatch, "stage", lambda: drop("b.jsonl", rows("b", "c")))
    assert (sync("--archive", "done")["archived"], texts()) == (["done/a.jsonl"], ["a"])


def test_a_corpus_saved_during_a_sync_is_not_overwritten(monkeypatch):
    drop("a.jsonl", rows("a"))
    sync()
    drop("b.jsonl", rows("b"))
    with monkeypatch.context() as patch:
        during(patch, "add_staged", lambda: CORPUS.write_text('{"text": "mine", "output": "MINE"}\n'))
        assert "was edited during the sync" in refused()
    sync()
    assert texts() == ["b", "mine"]


def test_a_second_command_stops(monkeypatch):
    monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0.01)
    drop("a.jsonl", rows("a"))
    with FileLock(".rewrite.jsonl.lock"):
        assert "Another command is writing rewrite.jsonl" in refused()


def test_modes_are_kept():
    drop("a.jsonl", rows("a"))
    sync()
    assert CORPUS.stat().st_mode == Path("new/a.jsonl").stat().st_mode
    CORPUS.chmod(0o640)
    drop("b.jsonl", rows("b"))
    backup = Path(sync("--backup")["backup"])
    assert CORPUS.stat().st_mode & 0o777 == backup.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("step", range(9))
def test_stopping_before_any_step_loses_neither_rows_nor_their_origin(step, monkeypatch):
    drop("old.jsonl", rows("old"))
    sync("--archive", "done")
    drop("x.src", "old\nnew\n")
    drop("x.tgt", "OLD\nNEW\n")
    with monkeypatch.context() as patch:
        stop_at(patch, step)
        assert call(*SYNC, "--archive", "done").status == 130
    sync("--archive", "done")
    assert texts() == ["new", "old"]
    assert {b"old\nnew\n", b"OLD\nNEW\n"} < set(tree("done").values()) and not tree("new")
    report("sync-data", "--undo", "x.src")
    assert texts() == ["old"]


@pytest.mark.parametrize("step", range(6))
def test_a_stopped_undo_happened_wholly_or_not_at_all(step, monkeypatch):
    drop("a.jsonl", rows("a"))
    drop("b.jsonl", rows("b"))
    sync()
    with monkeypatch.context() as patch:
        stop_at(patch, step)
        assert call("sync-data", "--undo", "new/b.jsonl").status == 130
    if texts() == ["a", "b"]:
        report("sync-data", "--undo", "new/b.jsonl")
    assert (sync()["files"][1]["status"], texts()) == ("undone", ["a"])


@pytest.mark.slow
def test_real_kills():
    words = [sys.executable, ROOT / "benchmarks/intake_kills.py", "--kills", "3"]
    assert "3 kills, nothing lost" in subprocess.run(words, capture_output=True, text=True, check=True).stdout


def during(patch, method, action):
    original = getattr(Ledger, method)
    patch.setattr(Ledger, method, lambda *args: (original(*args), action())[0])


def stop_at(patch, step):
    """Interrupt just before the `step`th commit, rename, link or removal."""
    steps = itertools.count()

    def stopping(original):
        def wrapper(*args, **options):
            if next(steps) == step:
                raise KeyboardInterrupt
            return original(*args, **options)

        return wrapper

    for owner, name in (Ledger, "commit"), (Path, "replace"), (Path, "hardlink_to"), (Path, "unlink"):
        patch.setattr(owner, name, stopping(getattr(owner, name)))
