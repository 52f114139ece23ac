"""A working folder's one model in use, whatever its kind, size or run, and which model a command means.

Promotion and `rollback` change the model in use, and a server follows those alone. `train` and `cycle --output` are
the manual path: they make commands default to their run until the next promotion or rollback.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bytefalcon import paths
from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, read_json, require_version, write_json
from bytefalcon.history import Cycle, History
from bytefalcon.runs import Run, holds_model

VERSION = 1
FILE, EARLIER_FILE = paths.RUNS / "registry.json", paths.RUNS / "last.json"
_ROLES = "in_use", "manual", "opened", "unjudged"


class Entry(NamedTuple):
    """A cycle, by the history that holds it."""

    run: Run
    cycle: int


@dataclass
class Registry:
    in_use: Run | None = None  # Its `best/` is the model in use.
    manual: Run | None = None  # What `train` or `--output` has named since.
    opened: Run | None = None  # Where `init`, `train` or a cycle last worked.
    unjudged: Run | None = None  # Where a cycle began training and has not concluded.
    cycles: list[Entry] = field(default_factory=list)  # Those that competed to be in use, oldest first.
    pending: Entry | None = None  # One that is being written to its history, and is not in `cycles` yet.

    @classmethod
    def read(cls) -> "Registry":
        try:
            saved = read_json(FILE)
        except (FileNotFoundError, NotADirectoryError, UserError):
            return cls._from_the_runs()
        require_version(FILE, saved.get("format_version", VERSION), VERSION)
        try:
            runs = {role: saved[role] and Run(Path(saved[role])) for role in _ROLES}
            cycles, pending = ([Entry(Run(Path(run)), n) for run, n in saved[key]] for key in ("cycles", "pending"))
        except (LookupError, TypeError, ValueError):
            return cls._from_the_runs()
        return cls(**runs, cycles=cycles, pending=next(iter(pending), None))

    @classmethod
    @contextmanager
    def editing(cls) -> Iterator["Registry"]:
        with lock(FILE, wait=True):
            yield (registry := cls.read())
            runs = {role: (run := getattr(registry, role)) and str(run.folder) for role in _ROLES}
            entries = {"cycles": registry.cycles, "pending": [registry.pending] if registry.pending else []}
            listed = {key: [(str(run.folder), number) for run, number in each] for key, each in entries.items()}
            write_json(FILE, {"format_version": VERSION, **runs, **listed})

    @classmethod
    def _from_the_runs(cls) -> "Registry":
        """For a folder from before the registry, or one that lost it. Commands keep the default that they had."""
        last: Report = {}
        with suppress(OSError, UserError):
            last = {} if FILE.exists() else read_json(EARLIER_FILE)
        trained, opened = (Run(Path(name)) if (name := last.get(role)) else None for role in ("trained", "opened"))
        histories = {run: History(run) for run in _existing(trained, opened)}
        promoted = {run: each.cycles[each.current].at for run, each in histories.items() if each.current}
        in_use = trained if trained in promoted else max(promoted, key=promoted.__getitem__, default=None)
        default = trained or in_use or next((run for run in histories if run.models()), None)
        cycles = [Entry(in_use, number) for number in histories[in_use].cycles] if in_use else []
        return cls(in_use, None if default == in_use else default, opened, cycles=cycles)

    def runs(self, *first: Run | None) -> list[Run]:
        """Every run, in the order that a command should prefer them."""
        return _existing(*first, self.manual, self.in_use, self.opened)

    def default_model(self) -> Path | None:
        """The trained model that a command uses unless it is told another."""
        return next((models[0] for run in self.runs() if (models := run.models())), None)

    def cycles_of(self, run: Run, named: bool) -> list[Entry]:
        """The folder's cycles, whichever run each is from. A run that the user `named` has only its own."""
        own = [Entry(run, number) for number in History(run).cycles]
        if named or run == self.manual or (own and run not in {entry.run for entry in self.cycles}):
            return own
        numbers = {each: History(each).cycles for each in {entry.run for entry in self.cycles}}
        return [entry for entry in self.cycles if entry.cycle in numbers[entry.run]]

    def next_cycle(self, run: Run, manual: bool) -> int:
        """Numbers run on from one kind to the next, except in a run that `--output` names."""
        return 1 + max([0, *History(run).cycles, *(entry.cycle for entry in self.cycles if not manual)])

    def moved(self, run: Run, to: Run) -> None:
        """A run's promoted models were set aside. The one in use stays in use, from its new place."""
        self.in_use = to if self.in_use == run else self.in_use
        self.cycles = [entry._replace(run=to) if entry.run == run else entry for entry in self.cycles]

    def _enter(self, run: Run, cycle: Cycle) -> None:
        if cycle.took_over or not cycle.manual or run == self.in_use:
            self.cycles.append(Entry(run, cycle.cycle))
        if cycle.took_over:
            self.in_use, self.manual = run, None
        if cycle.manual:
            self.manual = run
        elif run == self.manual and not run.kept_models():  # All that it holds has now been judged, and lost.
            self.manual = None
        self.opened, self.unjudged = run, None


def promoting() -> AbstractContextManager[None]:
    """Held from comparing with the model in use until the verdict is recorded, so two cycles take turns."""
    return lock(paths.RUNS / "promotion", wait=True)


def record(run: Run, cycle: Cycle, promoted: Path | None) -> None:
    """Enter a cycle in its run's history and here. If this is cut short, `settle` finishes it or drops it."""
    with promoting():
        settle()
        with Registry.editing() as registry:
            registry.pending = Entry(run, cycle.cycle)
        History(run).add(cycle, promoted)
        settle()


def settle() -> None:
    if not Registry.read().pending:
        return
    with promoting(), Registry.editing() as registry:
        if registry.pending:
            (run, number), registry.pending = registry.pending, None
            (history := History(run)).settle()
            if number in history.cycles:
                registry._enter(run, history.cycles[number])


def rollback(path: Path | None, to: int | None) -> Report:
    """Put a promoted model back in use; by default, the one before the model that commands now use."""
    run = find_run(path)
    with lock(run.folder), promoting():
        settle()
        registry, before = Registry.read(), History(run).current
        line = registry.cycles_of(run, named=path is not None)
        line = [entry for entry in registry.cycles if path is None and entry not in line] + line
        kept = [entry for entry in line if holds_model(History(entry.run).folder(entry.cycle))]
        if to is not None:
            choices = [entry for entry in kept if entry.cycle == to]
        elif before and not holds_model(run.trained):
            choices = [entry for entry in line[: line.index(Entry(run, before))] if entry in kept]
        else:  # Commands use what `train` left.
            home = run if before else registry.in_use
            choices = [entry for entry in kept if entry.run == home and entry.cycle == History(home).current]
        if not choices and to is None:
            raise UserError(f"{run.folder} has no earlier promoted model; `bytefalcon status` lists its cycles.")
        if not choices:
            numbers = sorted({entry.cycle for entry in kept})
            raise UserError(f"{run.folder} keeps no model from cycle {to}; give --to one of {numbers}.")
        target, number = choices[-1]
        (history := History(target)).restore(number)
        with Registry.editing() as registry:
            registry.cycles += [entry for entry in line if entry.run == target and entry not in registry.cycles]
            registry.in_use = registry.opened = target
            registry.manual, registry.unjudged = target if history.cycles[number].manual else None, None
    return {"run": str(target.folder), "from_cycle": before, "to_cycle": number, "model": str(target.best)}


def find_run(path: Path | None, opened: bool = False) -> Run:
    """By default the run that commands use or, if asked, the one `opened` last."""
    registry = Registry.read()
    for run in registry.runs(registry.opened if opened else None) if path is None else [Run(path)]:
        if run.header():
            return run
    raise UserError(f"There is no run in {path or paths.RUNS}; start one with `bytefalcon cycle --inbox DIR`.")


def find_model(path: Path | None) -> Path:
    """A model's folder, from that folder, from its run's, or from nothing. A damaged promoted model is restored."""
    if path is not None and path == Run(path.parent).best:
        History(Run(path.parent)).repair()
    if path is not None and holds_model(path):
        return path
    runs = Registry.read().runs() if path is None else [Run(path)]
    for run in runs:
        History(run).repair()
        if models := run.models():
            return models[0]
    for run in runs:
        if holds_model(run.initial):
            note(f"{run.initial} has not been trained yet.")
            return run.initial
    remedy = "train one with `bytefalcon cycle --inbox DIR`, or give its folder with --model"
    raise UserError(f"There is no model in {path or paths.RUNS}; {remedy}.")


def promoted_model(path: Path | None) -> Path | None:
    """The folder that a server follows: what is promoted here or in the run at `path`, or a folder in no run."""
    run = Registry.read().in_use if path is None else Run(path.parent if path == Run(path.parent).best else path)
    if run and History(run).current:
        return run.best
    return path if path and holds_model(path) and not holds_model(Run(path.parent).initial) else None


def _existing(*first: Run | None) -> list[Run]:
    """Those runs, then the others: trained before untrained, newest first."""
    others = [Run(folder) for folder in paths.RUNS.glob("[!.]*/") if folder.is_dir()]
    others.sort(key=lambda run: (bool(run.models()), run.folder.stat().st_mtime), reverse=True)
    return [run for run in dict.fromkeys([*filter(None, first), *others]) if run.header()]
