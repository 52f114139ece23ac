"""A working folder, the tasks that it holds, and which model a command means.

A task is one change to learn, with its own corpus, settings and model in use. The first lives in the working folder
itself, and each other in a folder of the same shape under `tasks/`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import count
from pathlib import Path

import msgspec

from bytefalcon import paths
from bytefalcon.console import some
from bytefalcon.errors import UserError
from bytefalcon.files import lock, read_json, require_version, write_json
from bytefalcon.formats.reading import Columns
from bytefalcon.runs import Origin, Run, holds_model
from bytefalcon.store import Cycle, Store, cycle_of

FILE, VERSION = paths.TASKS / "tasks.json", 1
FIRST = "main"  # The first task's name, unless it came with others or was given one.
LONGEST_NAME = 40


@dataclass(frozen=True)
class Task:
    name: str
    root: Path
    columns: str = ""  # Those that it was begun with, as `--columns` would give them.

    def place(self, path: Path) -> Path:
        """This task's own, for a usual place such as `paths.CORPUS`. Any other was named by the user, and stands."""
        return self.root / path if path in paths.USUAL else path

    @property
    def origin(self) -> Origin:
        return Origin.usual(self.root)

    @property
    def store(self) -> Store:
        return Store.of_task(self.root)

    def model(self) -> Path | None:
        """The model that a command uses unless it is told another."""
        catalog = self.store.read()
        by_hand = catalog.by_hand.models() if catalog.by_hand else []
        return by_hand[0] if by_hand else catalog.sound_model()

    def run(self, name: str) -> Run:
        return Run(self.root / paths.RUNS / name)

    def runs(self, *first: Run | None) -> list[Run]:
        """Every run, in the order that a command should prefer them. Of the rest, the trained and newest are first."""
        catalog = self.store.read()
        others = [Run(folder) for folder in (self.root / paths.RUNS).glob("[!.]*/")]
        others.sort(key=lambda run: (bool(run.models()), run.folder.stat().st_mtime), reverse=True)
        known = *first, catalog.by_hand, catalog.current.run if catalog.current else None, catalog.opened
        return [run for run in dict.fromkeys([*filter(None, known), *others]) if run.header()]

    def find_run(self, path: Path | None) -> Run:
        """By default the one that commands use."""
        for run in self.runs() if path is None else [Run(path)]:
            if run.header():
                return run
        where = path or self.place(paths.RUNS)
        raise UserError(f"There is no run in {where}; start one with `bytefalcon cycle --inbox DIR`.")

    def cycles_in(self, run: Run) -> list[Cycle]:
        """Those that a run won, whether or not `--output` named it. Oldest first."""
        own = Store.of_run(run).read().cycles
        times = {cycle.at for cycle in own}
        shared = [cycle for cycle in self.store.read().cycles if cycle.run == run and cycle.at not in times]
        return sorted(own + shared, key=lambda cycle: cycle.at)

    def cycle_of(self, model: Path) -> Cycle | None:
        """The one that promoted it, for the task or for a run that `--output` named."""
        return cycle_of(model, [*self.store.read().cycles, *self.cycles_in(Run(model.parent))])


@dataclass(frozen=True)
class _Listed:
    name: str
    columns: str


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: Path | None) -> "Workspace | None":
        """None if the folder is a model's, a run's, or nothing of ours."""
        if folder is None or holds_model(folder) or Run(folder).header():
            return None
        return cls(folder) if any((folder / name).is_dir() for name in (paths.MODELS, paths.RUNS)) else None

    def tasks(self) -> list[Task]:
        """The first is always there. Another is gone once its folder is deleted."""
        first, *others = self._listed() or [_Listed(FIRST, "")]
        tasks = (Task(listed.name, self.root / paths.TASKS / listed.name, listed.columns) for listed in others)
        return [Task(first.name, self.root, first.columns), *(task for task in tasks if task.root.is_dir())]

    def task(self, name: str | None = None) -> Task:
        """By default the first."""
        tasks = {task.name: task for task in self.tasks()}
        if name is None:
            return next(iter(tasks.values()))
        if task := tasks.get(task_name(name)):
            return task
        nearest = get_close_matches(task_name(name), tasks, n=len(tasks), cutoff=0)
        raise UserError(f"There is no task called {name!r}; give --task one of {some(nearest)}.")

    def new_task(self, wanted: Iterable[str], beside: list[Task], columns: Columns | None = None) -> Task:
        """Under the first of the `wanted` names that is free. It is not there until it is saved."""
        names, taken = [name for name in map(task_name, wanted) if name] or ["task"], {task.name for task in beside}
        numbered = (f"{names[0]}-{number}" for number in count(2))
        name = next((name for name in names if name not in taken), None) or next(n for n in numbered if n not in taken)
        spelt = str(columns) if columns and columns.can_be_saved else ""
        return Task(name, self.root / paths.TASKS / name if beside else self.root, spelt)

    def save(self, tasks: list[Task]) -> None:
        """Add these to those that are listed. One in the working folder itself renames the first."""
        with lock(self.root / FILE, wait=True):
            merged = {task.root: task for task in [*self.tasks(), *tasks]}
            for task in merged.values():
                task.root.mkdir(exist_ok=True)
            listed = [{"name": task.name, "columns": task.columns} for task in merged.values()]
            write_json(self.root / FILE, {"format_version": VERSION, "tasks": listed})

    def _listed(self) -> list[_Listed]:
        if not (path := self.root / FILE).is_file():
            return []
        require_version(path, (saved := read_json(path)).get("format_version"), VERSION)
        try:
            listed = msgspec.convert(saved.get("tasks"), list[_Listed])
        except msgspec.ValidationError as error:
            raise UserError(f"{path} is damaged ({error}); restore it.") from None
        return [replace(task, name=task_name(task.name)) for task in listed]


def task_name(words: str) -> str:
    """Lower case, with a hyphen between words, so that it is also a folder's name."""
    return "-".join(re.findall(r"[^\W_]+", words.casefold()))[:LONGEST_NAME].rstrip("-")


def find_model(path: Path | None, task: Task) -> Path:
    """A model's folder, from that folder, from its run's, or from the task."""
    if path is None:
        found = task.model()
    elif holds_model(path):
        found = path
    else:
        found = next(filter(holds_model, [*Run(path).models(), Run(path).initial]), None)
    if found is None:
        remedy = "train one with `bytefalcon cycle --inbox DIR`, or give its folder with --model"
        raise UserError(f"There is no model in {path or task.place(paths.MODELS)}; {remedy}.")
    return found


def locate(here: Path, model: Path | None, task: str | None) -> tuple[Workspace, Task, Path | None]:
    """What `--model` and `--task` mean. A working folder in place of a model stands in for the one `here`."""
    if elsewhere := Workspace.at(model):
        return elsewhere, elsewhere.task(task), None
    return Workspace(here), Workspace(here).task(task), model
