"""Giving a file to the tasks: by its examples, as a cycle would, or by the columns that the user picks."""

import filecmp
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from bytefalcon.console import counted, some
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.routing.intake import Intake, sync_tasks
from bytefalcon.routing.pairs import are_alike, survey
from bytefalcon.routing.router import Router
from bytefalcon.serving.teaching.files import Files, readers_of
from bytefalcon.serving.teaching.prose import is_document, reviewed_document
from bytefalcon.serving.teaching.tables import ShownTable, read_tables
from bytefalcon.serving.teaching.tasks import PageTask
from bytefalcon.workspace import Workspace

PEEKED_ROWS = 50


class Replies(msgspec.Struct, kw_only=True):
    """What the user has said to the questions about a file."""

    name: str
    clash: Literal["replace", "add"] | None = None
    task: str | None = None
    accept: bool = False
    skip_rows: bool = False


class Question(Exception):
    """Nothing was taken from the file. Each choice has a label, and what it adds to the `Replies`."""

    def __init__(self, message: str, choices: dict[str, Report]) -> None:
        super().__init__(message)
        self.choices = choices


class Verdict(NamedTuple):
    name: str  # That the file has now.
    message: str


@dataclass
class FileReading:
    files: Files
    workspace: Workspace
    tasks: Callable[[], list[PageTask]]

    def add(self, upload: Path, replies: Replies) -> Verdict:
        """If it is not taken, all is as it was."""
        old = self.files.all().get(upload.name)
        if old and filecmp.cmp(old, upload, shallow=False):
            return Verdict(old.name, f"{old.name} is here already, just as it is.")
        if old and not replies.clash:
            choices: dict[str, Report] = {"Replace it": {"clash": "replace"}, "Keep both": {"clash": "add"}}
            raise Question(f"There is a {old.name} already. Does this one replace it, or add to it?", choices)
        if old and replies.clash == "add":
            upload, old = upload.rename(upload.with_name(self.files.free_name(old.name))), None
        kept = old and self.files.set_aside(old)
        self.files.move(upload, old.parent if old else self.files.waiting)
        try:
            return self.read(upload.name, replies)
        except Exception:
            self.files.find(upload.name).unlink()
            if old and kept:
                shutil.move(kept, old)
            raise

    def read(self, name: str, replies: Replies) -> Verdict:
        path, router = self.files.find(name), Router.of(self.workspace)
        if any(pair.examples for pair in survey(path, router.reading(Reading())).pairs):
            return self._read_examples(path, replies)
        if is_document(path):
            reviewed_document(path, None)
            self.forget(path)
            return Verdict(name, f"{name} is a document to rewrite.")
        tables = read_tables(path, self.known_columns(), PEEKED_ROWS)
        fitting = {
            task: columns
            for task, known in self._known().items()
            for columns in reversed(known)
            if task.contents.files and any(table.layout_for(columns) for table in tables)
        }
        for task in readers_of(path, self.tasks()):
            if task not in fitting:
                task.sync(undo=path)
        for task, columns in fitting.items():
            self._read_by(self.files.find(name), task, columns)
        if not fitting:
            self.files.move(path, self.files.waiting)
            return Verdict(name, f"{name} has no answers yet.")
        cleaned = some(columns.text for columns in fitting.values())
        return Verdict(name, f"{name} is cleaned as earlier files were, in {cleaned}.")

    def pick(self, path: Path, table: ShownTable, texts: list[str], output: str, instead: bool) -> Verdict:
        """With no `output`, a task that knows these texts takes them. `instead` ends the file's other readings."""
        text, known, readers = "+".join(texts), self._known(), readers_of(path, self.tasks())
        taken = [own.output or "" for task in readers for own in task.columns_of(path)]
        same_text = (own for task in known for own in known[task] if own.text.casefold() == text.casefold())
        output = output or next((own.output or "" for own in same_text if own.output not in taken), "")
        columns = Columns(text, output or table.column_for_answers(texts[-1], taken))
        if not (columns.can_be_saved and table.layout_for(columns)) or columns.output in texts:
            raise UserError("The answers need a column of their own, with a plain name.")
        if columns.output in taken and not instead:
            raise UserError(f"{columns.output} has answers for another column; give these another name.")
        having = (task for task in known if any(are_alike(columns, own) for own in known[task]))
        task = next(having, None) or self._begin_task(columns)
        verdict = self._read_by(path, task, columns)
        for other in readers if instead else ():
            if other.name != task.name:
                other.sync(undo=self.files.find(path.name))
        return verdict

    def forget(self, path: Path, task_name: str | None = None) -> None:
        """Undo it in that task, or in all."""
        readers = readers_of(path, self.tasks())
        leaving = [task for task in readers if task_name in (None, task.name)]
        for task in leaving:
            task.sync(undo=path)
        if leaving == readers:
            self.files.move(path, self.files.waiting)

    def known_columns(self) -> list[Columns]:
        return [columns for known in self._known().values() for columns in known]

    def _known(self) -> dict[PageTask, list[Columns]]:
        """Numbers mean something in one file only."""
        profiles = {profile.task.name: profile for profile in Router.of(self.workspace).profiles}
        return {
            task: [own for own in profiles[task.name].columns if own.output and not own.numbered]
            for task in self.tasks()
        }

    def _begin_task(self, columns: Columns) -> PageTask:
        tasks = self.tasks()
        if not tasks[0].has_own_corpus:
            return tasks[0]
        is_first = len(tasks) == 1 and not (tasks[0].origin.data.exists() or tasks[0].task.model())
        wanted = [f"column {columns.text}"] if columns.numbered else [columns.text, columns.output or ""]
        beside = [] if is_first else [task.task for task in tasks]
        begun = self.workspace.new_task(wanted, beside, None if columns.numbered else columns)
        self.workspace.save([begun])
        return next(task for task in self.tasks() if task.name == begun.name)

    def _read_by(self, path: Path, task: PageTask, columns: Columns) -> Verdict:
        inside = self.files.move(path, self.files.inbox)
        how = {"routes": {inside: (columns,)}, "reading": Reading(adds_output=True), "skip_invalid_rows": True}
        try:
            report = task.sync(inbox=inside, afresh=True, may_be_empty=True, **how)
            if (file := report["files"][0])["status"] != "read":
                raise UserError(file["message"])
        except UserError:
            self.files.move(inside, path.parent)
            raise
        return Verdict(path.name, f"{path.name}: {_counts(file)}.")

    def _read_examples(self, path: Path, replies: Replies) -> Verdict:
        _require_taken(self._sync(path, replies, dry_run=True), self.tasks())
        intake = self._sync(self.files.move(path, self.files.inbox), replies, dry_run=False)
        _require_taken(intake, self.tasks())
        reports = {synced.task.name: synced.report for synced in intake.tasks if synced.report["files"]}
        counts = {name: _counts(report["files"][0]) for name, report in reports.items()}
        is_plain = len(intake.tasks) == 1
        said = "; ".join(own if is_plain else f"for the task {name}, {own}" for name, own in counts.items())
        return Verdict(path.name, f"{path.name}: {said}.")

    def _sync(self, path: Path, replies: Replies, dry_run: bool) -> Intake:
        first = self.tasks()[0]
        options = SyncOptions(
            inbox=path,
            seed=first.contents.seed,
            skip_invalid_files=True,
            skip_invalid_rows=replies.skip_rows,
            dry_run=dry_run,
            accept=(path,) if replies.accept else (),
            afresh=True,
        )
        if not first.has_own_corpus:
            options = replace(options, data=first.origin.data, work_dir=first.origin.work_dir)
        with lock(first.origin.data, wait=True):
            return sync_tasks(self.workspace, options, replies.task)


def _require_taken(intake: Intake, tasks: list[PageTask]) -> None:
    for file in intake.unassigned:
        raise Question(file["message"], {f"Give it to {task.name}": {"task": task.name} for task in tasks})
    for file in (file for synced in intake.tasks for file in synced.report["files"]):
        if file["status"] == "held":
            raise Question(file["message"], {"It is right; take it": {"accept": True}})
        if file["status"] == "invalid" and file["rejected"] and file["rows"]:
            bad = counted(file["rejected"], "bad row")
            raise Question(file["message"], {f"Leave out the {bad}": {"skip_rows": True}})
        if file["status"] != "read":
            raise UserError(file["message"])


def _counts(file: Report) -> str:
    said = [counted(file["added"], "new example")]
    others = {"replaced": "corrected", "cleared": "taken back", "unlabelled": "to fill", "rejected": "left out as bad"}
    return ", ".join(said + [f"{file[key]:,} {words}" for key, words in others.items() if file[key]])
