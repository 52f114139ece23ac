"""A task as the page works on it: what its ledger says now, and syncing one file into it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from bytefalcon.corpus.ledger import GONE, KnownFile, location
from bytefalcon.corpus.sync import SyncOptions, current_ledger, last_seed, sync
from bytefalcon.files import Report, lock, stamp
from bytefalcon.formats.reading import Columns
from bytefalcon.rewriting.memory import Memory
from bytefalcon.runs import Origin
from bytefalcon.workspace import Task


class Contents(NamedTuple):
    sha256: str = ""  # Of the corpus.
    examples: int = 0
    files: dict[str, KnownFile] = {}  # noqa: RUF012  # The files of the inbox that it has read, by name.
    seed: int = SyncOptions.seed


@dataclass(eq=False)
class PageTask:
    task: Task
    origin: Origin  # The task's own, unless the model that is served was made from another corpus.
    inbox: Path
    _known: tuple[list[str], Contents] = field(default=([], Contents()))

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def has_own_corpus(self) -> bool:
        return self.origin.data.resolve() == self.task.origin.data.resolve()

    @property
    def contents(self) -> Contents:
        paths = self.origin.data, location(self.origin.work_dir, self.origin.data)
        if (stamps := [stamp(path) for path in paths if path.exists()]) != self._known[0]:
            self._known = stamps, self._read()
        return self._known[1]

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.origin)

    def taught(self, instruction: str, text: str, usual: str) -> str | None:
        return self.memory([(instruction or None, text)], usual)[0]

    def columns_of(self, path: Path) -> list[Columns]:
        """Those that it has read the file by."""
        seen = self.contents.files.get(path.name)
        return list(map(Columns.parse, seen.columns.splitlines())) if seen else []

    def sync(self, **options: Any) -> Report:
        """It waits for a cycle that is taking in files."""
        with lock(self.origin.data, wait=True):
            data, work_dir = self.origin
            return sync(SyncOptions(data=data, work_dir=work_dir, seed=self.contents.seed, **options))

    def _read(self) -> Contents:
        if not self.origin.data.exists():
            return Contents()
        with current_ledger(self.origin.work_dir, self.origin.data) as ledger:
            folder = ledger.name(self.inbox / "any").removesuffix("any")
            added = (seen for seen in reversed(ledger.history()) if seen.state == "added")
            latest = {seen.path.removeprefix(folder): seen for seen in added if seen.path.startswith(folder)}
            files = {name: seen for name, seen in latest.items() if seen.stamp != GONE}
            return Contents(ledger["sha256"], ledger["rows"] or 0, files, last_seed(ledger))
