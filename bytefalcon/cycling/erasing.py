"""Deleting our files that still hold text which was undone: models, reports, samples and a teacher's labels."""

import shutil
from datetime import datetime
from pathlib import Path

from bytefalcon import migrations, paths
from bytefalcon.console import counted, note
from bytefalcon.corpus.sync import SyncOptions, current_ledger
from bytefalcon.cycling.distillation import LABELS, STAMP
from bytefalcon.cycling.withdrawn import Withdrawn
from bytefalcon.files import is_locked
from bytefalcon.runs import ORIGIN, Run
from bytefalcon.store import FILE, Store, origin_of
from bytefalcon.workspace import Task


def erase_undone(task: Task, options: SyncOptions, spare_in_use: bool = True) -> None:
    """For the end of a cycle, when the model in use holds none of it, unless that cycle was of another run."""
    with current_ledger(options.work_dir, options.data) as ledger:
        if not (undone_at := ledger["undone_at"]):
            return
        undone = Withdrawn(tuple(ledger.withdrawn(only_undone=True)))
    with task.store.editing() as catalog:
        spared = [folder.resolve() for folder in (task.model(), catalog.in_use) if folder] if spare_in_use else []
        runs = [run.folder for run in _idle_runs(task) if _is_from(options.data, run.best)]
        stored = [model for model in undone.holders([task.store.folder]) if _is_from(options.data, model)]
        models = [model for model in [*stored, *undone.holders(runs)] if model.resolve() not in spared]
        for model in models:
            shutil.rmtree(model)
        catalog.forget_texts(before=undone_at)
        for folder in task.store.folder, *runs:
            _erase_older(folder, datetime.fromisoformat(undone_at))
        for folder in runs:
            _forget_texts(folder, undone_at)
    if models:
        note(f"Deleted {counted(len(models), 'saved model')} that held what was undone.")


def _idle_runs(task: Task) -> list[Run]:
    """Hidden ones too, and those that --output put nearby, unless another command is training them."""
    nearby = (path.parent for depth in ("*", "*/*") for path in task.root.glob(f"{depth}/{ORIGIN}"))
    known = task.runs(*(cycle.run for cycle in task.store.read().cycles))
    runs = dict.fromkeys([*known, *map(Run, [*task.place(paths.RUNS).glob("*/"), *nearby])])
    return [run for run in runs if run.folder.is_dir() and not is_locked(run.folder)]


def _is_from(data: Path, model: Path) -> bool:
    return (origin := origin_of(model)) is not None and origin.data.resolve() == data.resolve()


def _forget_texts(run: Path, undone_at: str) -> None:
    """In the run's own store, and in those that were set aside in it."""
    migrations.forget_samples(run, undone_at)
    for path in list(run.rglob(f"history/{FILE}")):
        with Store.of_run(Run(path.parent.parent)).editing() as catalog:
            catalog.forget_texts(before=undone_at)


def _erase_older(folder: Path, undone_at: datetime) -> None:
    for name in "report.html", "report.json", "report.md", LABELS, STAMP, "labels":
        path = folder / name
        if path.exists() and path.stat().st_mtime <= undone_at.timestamp():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
