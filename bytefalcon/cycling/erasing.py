"""Deleting our files that still hold text which was undone: models, reports, samples and a teacher's labels."""

import shutil
from datetime import datetime
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import counted, note
from bytefalcon.corpus.sync import SyncOptions, current_ledger
from bytefalcon.cycling.distillation import LABELS, STAMP
from bytefalcon.cycling.unlearning import Withdrawn
from bytefalcon.files import is_locked
from bytefalcon.history import History
from bytefalcon.registry import Registry, promoting
from bytefalcon.runs import ORIGIN, Run, origin_of


def erase_undone(options: SyncOptions, spare_in_use: bool = True) -> None:
    """For the end of a cycle, when the model in use holds none of it, unless that cycle was of another run."""
    with current_ledger(options.work_dir, options.data) as ledger:
        if not (undone_at := ledger["undone_at"]):
            return
        undone = Withdrawn(tuple(ledger.withdrawn(only_undone=True)))
    with promoting():
        registry, erased = Registry.read(), 0
        in_use = [registry.default_model(), registry.in_use.best if registry.in_use else None]
        spared = [folder.resolve() for folder in in_use if folder and spare_in_use]
        for run in _idle_runs_of(options.data, registry):
            models = [folder for folder in undone.holders([run.folder]) if folder.resolve() not in spared]
            for folder in models:
                shutil.rmtree(folder)
            erased += len(models)
            for record in run.folder.rglob("history/history.json"):  # Those in `earlier/` too.
                History(Run(record.parent.parent)).forget_texts(before=undone_at)
            _erase_older(run, datetime.fromisoformat(undone_at))
    if erased:
        note(f"Deleted {counted(erased, 'saved model')} that held what was undone.")


def _idle_runs_of(data: Path, registry: Registry) -> list[Run]:
    """Hidden ones too, and those that --output put nearby, unless another command is training them."""
    nearby = (path.parent for depth in ("*", "*/*") for path in Path().glob(f"{depth}/{ORIGIN}"))
    runs = dict.fromkeys(
        [*registry.runs(*(entry.run for entry in registry.cycles)), *map(Run, [*paths.RUNS.glob("*/"), *nearby])]
    )
    ours = (run for run in runs if (origin := origin_of(run.best)) and origin.data.resolve() == data.resolve())
    return [run for run in ours if run.folder.is_dir() and not is_locked(run.folder)]


def _erase_older(run: Run, undone_at: datetime) -> None:
    for name in "report.html", "report.json", "report.md", LABELS, STAMP, "labels":
        path = run.folder / name
        if path.exists() and path.stat().st_mtime <= undone_at.timestamp():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
