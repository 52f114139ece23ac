"""What the page does to the inbox and the corpus. Each is what a command would do, and takes effect at once."""

import os
import shutil
import tempfile
import uuid
from contextlib import suppress
from dataclasses import dataclass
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
from bytefalcon.runs import Origin
from bytefalcon.runtime.records import Prompt, Record

LISTED = 20
REPLACED = paths.WORK / "replaced"


@dataclass(frozen=True)
class Inbox:
    folder: Path
    origin: Origin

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
            self._sync(inbox=path)
        except UserError as error:
            return {"saved": str(path), "name": path.name, "waiting": str(error)}
        return {"saved": str(path), "name": path.name, "waiting": None}

    def undo(self, name: str) -> None:
        if not (path := next((each for each in self.folder.glob(CORRECTIONS) if each.name == name), None)):
            raise UserError(f"There is no saved example called {name}; it may have been undone already.")
        self._sync(undo=path)
        path.unlink()

    def add(self, name: str, content: bytes, reading: Reading) -> Report:
        """A file that cannot be read never enters the inbox, where it would stop every cycle."""
        path = self.folder / name
        if Path(name).name != name or "\\" in name or not name.isprintable() or name.startswith((".", *LITTER)):
            raise UserError(f"A file cannot be called {name!r} here; rename it.")
        if path.match(CORRECTIONS) or path.resolve() == self.origin.data.resolve():
            raise UserError(f"The name {name} has a meaning of its own here; rename the file.")
        with tempfile.TemporaryDirectory() as scratch:
            _write(Path(scratch, name), content)
            (tried,) = self._sync(inbox=Path(scratch), reading=reading, dry_run=True)["files"]
        if tried["status"] != "read":
            raise UserError(tried["message"].replace(f"{scratch}{os.sep}", ""))
        if path.exists() and path.read_bytes() != content:
            REPLACED.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, REPLACED / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{name}")
        _write(path, content)
        return self._sync(inbox=path, reading=reading, skip_invalid_files=True)["files"][0]

    def _sync(self, **asked: object) -> Report:
        with current_ledger(self.origin.work_dir, self.origin.data) as ledger:
            seed = last_seed(ledger)
        return sync(SyncOptions(data=self.origin.data, work_dir=self.origin.work_dir, seed=seed, **asked))  # type: ignore[arg-type]


def _write(path: Path, content: bytes) -> None:
    try:
        write_at_rest(path, content)
    except OSError as error:
        raise UserError(f"Cannot write to {path.parent} ({error.strerror}), so nothing was saved.") from None
