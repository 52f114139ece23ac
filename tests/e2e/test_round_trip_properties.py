"""A user who types, clears, fills, brings copies back, corrects and undoes, in any order."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from support.commands import report
from support.inboxes import corpus, drop, sync
from support.sheets import at_rest, load_csv, names, save_csv, type_in

from bytefalcon import Rewriter

LEARNED, OPEN = names(16)[:12], [text for text, _ in names(16)[12:]]
TEXTS = st.sampled_from(OPEN)


class User(RuleBasedStateMachine):
    """They work in one sheet at a time, and each answer that they type is new, so that it can be told from a guess."""

    def __init__(self, start):
        super().__init__()
        os.chdir(shutil.copytree(start, Path(tempfile.mkdtemp(dir=start.parent), "work")))
        self.sheet, self.numbers, self.rewriter = Path("new/names.csv"), count(), Rewriter.load()
        self.typed = {output for _, output in LEARNED}
        self.last = {}  # By text: what they last typed, and have not taken back.
        self.gone = set()
        self.cells = dict(LEARNED)  # What they have typed in the sheet that they are working in.
        self.undoable = None  # Their latest step, if it was a correction: its file, its text and the answer before.
        self.copies, self.versions = [], set()

    def new_answer(self, text):
        self.undoable, self.last[text] = None, f"Typed {next(self.numbers)}"
        self.typed.add(self.last[text])
        return self.last[text]

    def saved(self, path):
        self.versions.add((path, path.read_bytes()))
        sync()

    @rule(text=TEXTS)
    def types(self, text):
        self.cells[text] = self.new_answer(text)
        self.saved(type_in(self.sheet, {text: self.cells[text]}))

    @rule(text=TEXTS)
    def clears(self, text):
        cell = next(row[1] for row in load_csv(self.sheet) if row[0] == text)
        if cell == self.last.get(text):
            self.gone.add(self.last.pop(text))
        self.undoable = None
        self.cells.pop(text, None)
        self.saved(type_in(self.sheet, {text: ""}))

    @rule(
        where=st.sampled_from(["in place", "copy.csv", "other.csv"]),
        review=st.sampled_from(["--review", "--no-review"]),
    )
    def fills(self, where, review):
        target = self.sheet if where == "in place" else Path(where)
        before, theirs = load_csv(self.sheet), {content for path, content in self.versions if path == target}
        replaced = target.read_bytes() if target.exists() else None
        kept = report("rewrite", "--input", self.sheet, "--output", target, "--fill", review)["kept"]
        for (text, old, *_), (same_text, new, *_) in zip(before, load_csv(at_rest(target)), strict=True):
            assert same_text == text
            assert new == self.cells.get(text, new)
            assert old or new == self.last.get(text, new)
        if replaced in theirs and replaced not in self.copies and replaced != target.read_bytes():
            assert Path(kept).read_bytes() == replaced
        self.copies.append(target.read_bytes())
        self.undoable = None
        sync()

    @precondition(lambda self: Path("copy.csv").exists())
    @rule(text=TEXTS)
    def fixes_the_copy_and_goes_on_in_it(self, text):
        self.versions.add((Path("copy.csv"), type_in("copy.csv", {text: self.new_answer(text)}).read_bytes()))
        self.sheet = Path(shutil.copy("copy.csv", f"new/back-{next(self.numbers)}.csv"))
        self.cells = {**dict(LEARNED), text: self.last[text]}
        self.saved(at_rest(self.sheet))

    @precondition(lambda self: self.copies)
    @rule(which=st.integers(0, 9))
    def brings_back_an_old_copy(self, which):
        self.undoable = None
        self.saved(drop(f"old-{next(self.numbers)}.csv", self.copies[which % len(self.copies)]))

    @rule(text=TEXTS)
    def corrects(self, text):
        before = self.last.get(text)
        path = drop(f"correction-{next(self.numbers):03}.jsonl", [{"text": text, "output": self.new_answer(text)}])
        self.saved(path)
        self.undoable = path, text, before

    @precondition(lambda self: self.undoable)
    @rule()
    def undoes(self):
        (path, text, before), self.undoable = self.undoable, None
        report("sync-data", "--undo", path)
        self.gone.add(self.last.pop(text))
        if before:
            self.last[text] = before

    @invariant()
    def what_was_last_typed_comes_back(self):
        assert self.rewriter.rewrite(list(self.last)) == list(self.last.values())
        assert self.gone.isdisjoint(self.rewriter.rewrite(OPEN))

    @invariant()
    def no_guess_is_an_example(self):
        assert {output for _, _, output in corpus()} <= self.typed


@pytest.mark.slow
def test_a_user_who_goes_on_editing(folder, monkeypatch):
    (start := folder / "start").mkdir()
    monkeypatch.chdir(start)
    save_csv("new/names.csv", [*LEARNED, *([text, ""] for text in OPEN)])
    report("cycle", "--inbox", "new", "--kind", "rules")
    quick = settings(max_examples=15, stateful_step_count=14, phases=[Phase.generate])  # Shrinking takes minutes.
    run_state_machine_as_test(lambda: User(start), settings=quick)
