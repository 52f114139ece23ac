"""What the page does to the inbox and the corpus. Each is what a command would do, and takes effect at once."""

import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.inbox import LITTER, is_litter, write_at_rest
from bytefalcon.corpus.intake import CORRECTIONS
from bytefalcon.corpus.sync import SyncOptions, current_ledger, last_seed, reading_for, sync
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.jsonl import format_line, read_corpus
from bytefalcon.formats.reader import is_known
from bytefalcon.formats.reading import Reading
from bytefalcon.routing.intake import sync_tasks
from bytefalcon.routing.router import Router
from bytefalcon.runs import Origin
from bytefalcon.runtime.records import Prompt, Record
from bytefalcon.workspace import Task, Workspace

LISTED = 20


@dataclass(frozen=True)
class Inbox:
    folder: Path
    workspace: Workspace
    task: Task
    origin: Origin  # The task's own, unless the model that is served was made from another corpus.

    @property
    def is_the_tasks(self) -> bool:
        return self.origin.data.resolve() == self.task.origin.data.resolve()

    def files(self) -> list[Path]:
        found = (path for path in self.folder.glob("[!.]*") if path.is_file() and is_known(path))
        return sorted(path for path in found if not path.match(CORRECTIONS) and not is_litter(path))

    def corrections(self) -> dict[Path, Record]:
        """The latest, newest first."""
        found = {}
        for path in sorted(self.folder.glob(CORRECTIONS), reverse=True)[:LISTED]:
            with suppress(UserError, OSError, StopIteration):
                found[path] = next(read_corpus(path))
        return found

    def unlabelled(self, most: int) -> tuple[list[Prompt], int]:
        """Some of the texts that have no output, and how many there are."""
        if not self.origin.data.exists():
            return [], 0
        with current_ledger(self.origin.work_dir, self.origin.data) as ledger:
            return list(islice(ledger.unlabelled(), most)), ledger.count_unlabelled()

    def reading(self, path: Path) -> Reading:
        return reading_for(path, Reading(), self.origin.work_dir, self.origin.data)

    def save(self, record: Record) -> Report:
        """A file for each pair, so that a cycle never meets one that is still growing, and each can be undone."""
        latest = next(((path, each) for path, each in self.corrections().items() if each[:2] == record[:2]), None)
        if latest and latest[1] == record:
            path = latest[0]
        else:
            path = self.folder / f"correction-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid.uuid4().hex[:6]}.jsonl"
            _write(path, format_line(record, {}))
        try:
            sync(replace(self._options(), inbox=path))
        except UserError as error:
            return {"saved": str(path), "name": path.name, "waiting": str(error)}
        return {"saved": str(path), "name": path.name, "waiting": None}

    def undo(self, name: str) -> None:
        if not (path := next((each for each in self.folder.glob(CORRECTIONS) if each.name == name), None)):
            raise UserError(f"There is no saved example called {name}; it may have been undone already.")
        readers = Router.of(self.workspace).readers_of(path) if self.is_the_tasks else []
        owner = replace(self, origin=readers[0].task.origin) if readers else self
        sync(replace(owner._options(), undo=path))
        path.unlink()

    def add(self, name: str, content: bytes, reading: Reading, task: str | None) -> Report:
        """A file that cannot be read never enters the inbox, where it would stop every cycle."""
        path = self.folder / name
        if Path(name).name != name or "\\" in name or not name.isprintable() or name.startswith((".", *LITTER)):
            raise UserError(f"A file cannot be called {name!r} here; rename it.")
        if path.match(CORRECTIONS) or path.resolve() == self.origin.data.resolve():
            raise UserError(f"The name {name} has a meaning of its own here; rename the file.")
        with tempfile.TemporaryDirectory() as scratch:
            _write(Path(scratch, name), content)
            tried = self._take(Path(scratch, name), reading, task, dry_run=True)
        if tried["status"] != "read":
            raise UserError(tried["message"].replace(f"{scratch}{os.sep}", ""))
        if path.exists() and path.read_bytes() != content:
            (replaced := self.workspace.root / paths.WORK / "replaced").mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, replaced / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{name}")
        _write(path, content)
        return self._take(path, reading, task, dry_run=False)

    def _take(self, path: Path, reading: Reading, task: str | None, dry_run: bool) -> Report:
        """The file's report from the first task that it goes to, or from one that refuses it."""
        options = replace(self._options(), inbox=path, reading=reading, dry_run=dry_run, skip_invalid_files=True)
        if self.is_the_tasks:
            options = replace(options, data=paths.CORPUS, work_dir=paths.LEDGERS)
        intake = sync_tasks(self.workspace, options, task)
        files = [file for synced in intake.tasks for file in synced.report["files"]]
        if not files:
            return {"status": "waiting", **intake.unassigned[0]}
        return next((file for file in files if file["status"] == "invalid"), files[0])

    def _options(self) -> SyncOptions:
        with current_ledger(self.origin.work_dir, self.origin.data) as ledger:
            return SyncOptions(data=self.origin.data, work_dir=self.origin.work_dir, seed=last_seed(ledger))


def _write(path: Path, content: bytes) -> None:
    try:
        write_at_rest(path, content)
    except OSError as error:
        raise UserError(f"Cannot write to {path.parent} ({error.strerror}), so nothing was saved.") from None
