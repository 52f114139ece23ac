"""The records that were undone or deleted, and the models that hold them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.splits import Seen
from bytefalcon.corpus.sync import SyncOptions, current_ledger
from bytefalcon.files import Report, settled
from bytefalcon.learners.base import SEEN
from bytefalcon.workspace import Task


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

    def report(self, task: Task) -> Report:
        """The folders that still hold any, and whether commands use one of them."""
        if not self.keys:
            return {"held_by": [], "held_in_use": False}
        roots, model = [task.store.folder, task.place(paths.RUNS), *(run.folder for run in task.runs())], task.model()
        return {"held_by": list(map(str, self.holders(roots))), "held_in_use": bool(model and self.are_in(model))}

    def holders(self, roots: Iterable[Path]) -> list[Path]:
        """The outermost folders of the models under `roots` that hold any."""
        models = {Path(os.path.relpath(path.parent)) for root in roots for path in root.rglob(SEEN)}
        holding = set(filter(self.are_in, models))
        return sorted(folder for folder in holding if holding.isdisjoint(folder.parents))
