"""Tests drive the real program, in an empty folder of their own."""

import gc
import json
import os
import shutil
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from support.commands import report, write_jsonl

from bytefalcon.learners.rules import synthesis

gc.set_threshold(20_000)  # With torch and transformers loaded, a full collection is slow.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def rules_are_synthesised_once(monkeypatch):
    """Many tests teach the same few names, and the program follows from the examples alone."""
    monkeypatch.setattr(synthesis, "cover", lambda examples, column: fits_for(tuple(examples), tuple(column)))


@cache
def fits_for(examples, column, cover=synthesis.cover):
    return cover(examples, column)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder for what is made once, by whichever worker needs it first."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def copying_base(shared):
    from support import bases

    with FileLock(shared / "base.lock"):
        return shared / "base" if (shared / "base").exists() else bases.save(shared / "base", steps=300)


def kept(shared, name, make):
    """The folder in which `make` was run, and the report that it returned."""
    made, saved = shared / name, shared / f"{name}.json"
    with FileLock(shared / f"{name}.lock"):
        if not saved.exists():
            made.mkdir(exist_ok=True)
            with chdir(made):
                saved.write_text(json.dumps(make()))
    return made, json.loads(saved.read_text())


@pytest.fixture
def made_once(shared, folder):
    """Call it with a name and a function, to get here what that function leaves in a folder. It returns its report."""

    def copy(name, make):
        made, result = kept(shared, name, make)
        shutil.copytree(made, folder, dirs_exist_ok=True)
        return result

    return copy


@pytest.fixture
def names_sheet(made_once):
    """A half-typed sheet in the inbox, after a cycle."""
    from support.sheets import half_typed, save_csv

    def make():
        save_csv("new/names.csv", half_typed())
        return report("cycle", "--inbox", "new", "--kind", "rules")

    made_once("names", make)
    return Path("new/names.csv")


@pytest.fixture
def scripted(monkeypatch):
    """An inbox, and a learner whose `cycle(skill)` makes a model of just that skill."""
    from support.scripted import ScriptedLearner
    from support.toys import fillers

    write_jsonl("new/first.jsonl", fillers(60))
    monkeypatch.setattr("bytefalcon.learners.rules.LEARNER", learner := ScriptedLearner())
    return learner


@pytest.fixture
def base(shared):
    return copying_base(shared)


def first_cycle(kind, shared):
    from support import toys

    if kind == "pretrained":
        from support.bases import fillers

        write_jsonl("new/first.jsonl", fillers(120))
        words = "--kind", kind, "--base", copying_base(shared), "--additional-steps", 60
        return report("cycle", "--inbox", "new", "--device", "cpu", "--dtype", "fp32", *words)
    write_jsonl("new/first.jsonl", (toys.respelling if kind == "transducer" else toys.fillers)(600))
    flags = ["--hidden-size", 64, "--batch-size", 16] if kind == "writer" else []
    return toys.cycle("--kind", kind, *flags, steps=250 if flags else 60)


@pytest.fixture(scope="session")
def trained_folders(shared):
    """A working folder after one cycle on a task that suits it."""
    return lambda kind: kept(shared, f"trained-{kind}", lambda: first_cycle(kind, shared))


@pytest.fixture
def trained(made_once, shared):
    """Call it with a kind to get that folder's contents here. It returns the cycle's report."""
    return lambda kind: made_once(f"trained-{kind}", lambda: first_cycle(kind, shared))
