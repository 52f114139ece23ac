"""Which models hold records that were undone or deleted, and going back to one that does not.

No weight can be made to forget a record, so learning starts again from before it was met.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import note
from bytefalcon.corpus.splits import Seen
from bytefalcon.corpus.sync import SyncOptions, current_ledger
from bytefalcon.files import Report, settled
from bytefalcon.history import History
from bytefalcon.learners.base import SEEN
from bytefalcon.registry import Entry, Registry, rollback
from bytefalcon.runs import Run, before_refit


@dataclass(frozen=True)
class Withdrawn:
    keys: tuple[int, ...] = ()

    @classmethod
    def of(cls, options: SyncOptions) -> "Withdrawn":
        with current_ledger(options.work_dir, options.data) as ledger:
            return cls(tuple(ledger.withdrawn()))

    def are_in(self, model: Path) -> bool:
        path = settled(model) / SEEN
        return bool(self.keys) and path.is_file() and Seen.load(path).holds(self.keys)

    def last_without(self, run: Run) -> Path | None:
        """The run's newest promoted model that holds none, as it was judged; or else its first weights."""
        history = History(run)
        kept = [before_refit(history.folder(number)) for number in reversed(history.kept())]
        return next((folder for folder in [*kept, run.initial] if not self.are_in(folder)), None)

    def go_back(self, output: Path | None) -> None:
        """If the model that commands use holds any, put the newest promoted one that does not in its place."""
        registry = Registry.read()
        runs = [Run(output)] if output else list(filter(None, (registry.manual, registry.in_use)))
        if not any(self.are_in(folder) for run in runs for folder in run.models()[:1]):
            return
        line = registry.cycles_of(Run(output), named=True) if output else registry.cycles
        if not (sound := [each for each in line if self._is_sound(each)]):
            note("Every promoted model holds examples that were taken out, so learning starts afresh.")
            return
        run, number = sound[-1]
        if output:
            History(run).restore(number)
        else:
            rollback(run.folder, number)
        note(f"Went back to the model of cycle {number}, the last without the examples that were taken out.")

    def report(self) -> Report:
        """The folders that still hold any, and whether commands use one of them."""
        if not self.keys:
            return {"held_by": [], "held_in_use": False}
        registry = Registry.read()
        roots, default = [paths.RUNS, *(run.folder for run in registry.runs())], registry.default_model()
        return {"held_by": list(map(str, self.holders(roots))), "held_in_use": bool(default and self.are_in(default))}

    def holders(self, roots: Iterable[Path]) -> list[Path]:
        """The outermost folders of the models under `roots` that hold any."""
        models = {Path(os.path.relpath(path.parent)) for root in roots for path in root.rglob(SEEN)}
        holding = set(filter(self.are_in, models))
        return sorted(folder for folder in holding if holding.isdisjoint(folder.parents))

    def _is_sound(self, entry: Entry) -> bool:
        history = History(entry.run)
        return entry.cycle in history.kept() and not self.are_in(history.folder(entry.cycle))
