"""Tests drive the real program, in an empty folder of their own."""

import gc
import io
import json
import os
import shutil
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from bytefalcon.cli.main import main

ROOT = Path(__file__).parent.parent
CLASSIC = ROOT / "tests/fixtures/classic"

gc.set_threshold(20_000)  # With torch and transformers loaded, a full collection is slow.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str


def call(*words):
    """Run a command in this process."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(word) for word in words])
    return Result(status, out.getvalue(), err.getvalue())


def report(*words):
    """Run a command that must succeed, and return its report."""
    result = call(*words, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def refusal(*words):
    """Run a command that must be refused, and return its one sentence."""
    result = call(*words)
    assert (result.status, result.out) == (2, ""), result
    return result.err.splitlines()[-1]


def write_jsonl(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    os.utime(path, (time.time() - 10,) * 2)  # Or a sync would wait to see that nobody is still writing.
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder for what is made once, by whichever worker needs it first."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def copying_base(shared):
    import bases

    with FileLock(shared / "base.lock"):
        return shared / "base" if (shared / "base").exists() else bases.save(shared / "base", steps=300)


@pytest.fixture
def names_sheet():
    """A half-typed sheet in the inbox, after a cycle."""
    from sheets import half_typed, save_csv

    sheet = save_csv("new/names.csv", half_typed())
    report("cycle", "--inbox", "new", "--kind", "rules")
    return sheet


@pytest.fixture
def base(shared):
    return copying_base(shared)


def first_cycle(kind, shared):
    import tasks

    if kind == "pretrained":
        from bases import fillers

        write_jsonl("new/first.jsonl", fillers(120))
        words = "--kind", kind, "--base", copying_base(shared), "--additional-steps", 60
        return report("cycle", "--inbox", "new", "--device", "cpu", "--dtype", "fp32", *words)
    write_jsonl("new/first.jsonl", (tasks.respelling if kind == "transducer" else tasks.fillers)(600))
    flags = ["--hidden-size", 64, "--batch-size", 16] if kind == "writer" else []
    return tasks.cycle("--kind", kind, *flags, steps=250 if flags else 60)


@pytest.fixture(scope="session")
def trained_folders(shared):
    """A working folder after one cycle on a task that suits it."""

    def make(kind):
        made, saved = shared / f"trained-{kind}", shared / f"trained-{kind}.json"
        with FileLock(shared / f"trained-{kind}.lock"):
            if not saved.exists():
                made.mkdir(exist_ok=True)
                with chdir(made):
                    result = first_cycle(kind, shared)
                saved.write_text(json.dumps(result))
        return made, json.loads(saved.read_text())

    return make


@pytest.fixture
def trained(trained_folders, folder):
    """Call it with a kind to get that folder's contents here. It returns the cycle's report."""

    def copy(kind):
        made, result = trained_folders(kind)
        shutil.copytree(made, folder, dirs_exist_ok=True)
        return result

    return copy
