"""Models that are written once, and one file that lists the cycles and names the model in use.

Writing that file is the whole of a promotion or a rollback. Until then, a new model's folder means nothing.
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from bytefalcon import migrations, paths
from bytefalcon.console import warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, read_json, require_version, write_json
from bytefalcon.runs import ORIGIN, DamagedModel, Origin, Run, holds_model, is_same_model, read_header, verify

FILE, VERSION = "store.json", 1
KEPT_MODELS = 10
MODEL_FOLDERS, FIRST = "cycle-[0-9]*", "-first"


@dataclass(frozen=True)
class Cycle:
    cycle: int
    at: str
    kind: str | None
    promoted: bool
    reason: str
    evaluation: Report
    records: int = 0
    data_sha256: str = ""
    files: list[str] = field(default_factory=list)  # Those that came since the cycle before.
    suspect_batches: list[Report] = field(default_factory=list)
    candidates: list[Report] = field(default_factory=list)
    explored: bool = False  # Whether every plausible kind competed.
    model: Path | None = None  # Where it was kept, if it was promoted.
    run: Run | None = None  # Where it was trained, or what `--output` named.
    origin: Origin | None = None

    @property
    def is_first(self) -> bool:
        """Whether this is only a cycle's first model, which went into use before its networks trained."""
        return bool(self.model and self.model.name.endswith(FIRST))


@dataclass
class Catalog:
    """What a store's file says."""

    cycles: list[Cycle] = field(default_factory=list)  # Oldest first.
    in_use: Path | None = None  # Only a promotion or a rollback changes it, and a server follows it.
    by_hand: Run | None = None  # What `train` or `--output` has named since. Other commands default to it.
    opened: Run | None = None  # Where `init`, `train` or a cycle last worked.
    unfinished: list[Run] = field(default_factory=list)  # Where a cycle has trained, and not come to a verdict.
    split: Report | None = None  # The `SplitRule` that the cycles hold records out by.

    @property
    def current(self) -> Cycle | None:
        """The cycle that made the model in use."""
        return next((cycle for cycle in self.cycles if cycle.model and cycle.model == self.in_use), None)

    def kept(self) -> list[Cycle]:
        """Those that can be rolled back to."""
        return [cycle for cycle in self.cycles if cycle.model and holds_model(cycle.model)]

    def sound_model(self) -> Path | None:
        """The model in use or, if that is damaged, the newest sound one before it."""
        if not (current := self.current) or not (damage := _damage(current.model)):
            return self.in_use
        for cycle in reversed(self.cycles[: self.cycles.index(current)]):
            if cycle.model and not _damage(cycle.model):
                warn(f"{damage.path} is damaged or missing, so the model of cycle {cycle.cycle} is used.")
                return cycle.model
        raise damage

    def follow(self, run: Run, to: Run) -> None:
        """What a run held was set aside. Any model that was kept there stays in use from its new place."""

        def moved(model: Path | None) -> Path | None:
            is_inside = model and model.resolve().is_relative_to(run.folder.resolve())
            return to.folder / model.resolve().relative_to(run.folder.resolve()) if model and is_inside else model

        self.in_use = moved(self.in_use)
        self.cycles = [
            replace(cycle, run=to, model=moved(cycle.model)) if cycle.run == run else cycle for cycle in self.cycles
        ]

    def forget_texts(self, before: str) -> None:
        """Drop the samples of the cycles before that time, and stop naming a model that was deleted for its texts."""
        for cycle in self.cycles:
            if cycle.at <= before and "samples" in cycle.evaluation:
                cycle.evaluation.update(samples=[], worst=[], by_instruction={})
        if self.in_use and not holds_model(self.in_use):
            self.in_use = next((cycle.model for cycle in reversed(self.kept())), None)


@dataclass(frozen=True)
class Store:
    folder: Path  # With no `..` inside it, so that the paths of its models compare equal once they are read back.
    earlier: Callable[[], Report]  # What an earlier release left in place of the file.

    @classmethod
    def of_task(cls, root: Path) -> "Store":
        return cls(Path(os.path.normpath(root / paths.MODELS)), partial(migrations.catalog_of_task, root))

    @classmethod
    def of_run(cls, run: Run) -> "Store":
        """A run that `--output` names numbers its own cycles, and keeps its own models."""
        return cls(Path(os.path.normpath(run.folder / "history")), partial(migrations.catalog_of_run, run.folder))

    @property
    def path(self) -> Path:
        return self.folder / FILE

    def read(self) -> Catalog:
        if not self.path.is_file():
            return self._recovered()
        try:
            saved = read_json(self.path)
        except UserError:
            saved = {}
        require_version(self.path, saved.get("format_version", VERSION), VERSION)
        if "cycles" in saved:
            try:
                return self._decoded(saved)
            except msgspec.ValidationError:
                pass
        _warn_once(f"{self.path} is damaged, so the earlier scores are lost and the newest model is used.")
        return self._recovered()

    def locked(self) -> AbstractContextManager[None]:
        """Held from comparing with the model in use until the verdict is written, so two cycles take turns."""
        return lock(self.path, wait=True)

    @contextmanager
    def editing(self) -> Iterator[Catalog]:
        with self.locked():
            yield (catalog := self.read())
            write_json(self.path, {"format_version": VERSION, **msgspec.to_builtins(catalog, enc_hook=self._encode)})
            self._prune(catalog)

    def add(self, catalog: Catalog, cycle: Cycle, write_model: Callable[[Path], None], suffix: str = "") -> Cycle:
        """Number a cycle and, if it was promoted, put its model in use. Nothing counts until `editing` ends.

        It takes the place of a first model of the same corpus, so that a rollback undoes the whole cycle.
        """
        last = catalog.cycles[-1] if catalog.cycles else None
        if cycle.promoted and last and last.is_first and last.data_sha256 == cycle.data_sha256:
            cycle = replace(cycle, files=list(dict.fromkeys(catalog.cycles.pop().files + cycle.files)))
        number = 1 + max((earlier.cycle for earlier in catalog.cycles), default=0)
        folder = self.folder / f"cycle-{number:04d}{suffix}"
        cycle = replace(cycle, cycle=number, model=folder if cycle.promoted else None)
        if cycle.model:
            write_model(cycle.model)
            catalog.in_use, catalog.by_hand = cycle.model, None
        catalog.cycles.append(cycle)
        return cycle

    def _prune(self, catalog: Catalog) -> None:
        own = [cycle.model for cycle in catalog.kept() if cycle.model and cycle.model.parent == self.folder]
        for model in own[:-KEPT_MODELS]:
            if model != catalog.in_use:
                shutil.rmtree(model)
        for model in set(self.folder.glob(MODEL_FOLDERS + FIRST)).difference(own):
            shutil.rmtree(model)

    def _recovered(self) -> Catalog:
        """With no sound file, the models' own folders show what was promoted."""
        catalog = self._decoded(self.earlier())
        known = {cycle.model for cycle in catalog.cycles}
        for model in sorted(self.folder.glob(MODEL_FOLDERS)):
            if model not in known and not _damage(model):
                number, kind = int(model.name.split("-")[1]), read_header(model).kind
                unscored = {"rows": 0, "exact_match": None, "chrf": None, "copy": {"exact_match": None, "chrf": None}}
                catalog.cycles.append(Cycle(number, "", kind, True, "its record was lost", unscored, model=model))
                catalog.in_use, catalog.by_hand = model, None
        return catalog

    def _decoded(self, saved: Report) -> Catalog:
        def decode(kind: type, name: Any) -> Path | Run:
            return kind(Path(os.path.normpath(self.folder.parent / name)))

        return msgspec.convert(saved, Catalog, dec_hook=decode)

    def _encode(self, place: Path | Run) -> str:
        """Relative to the folder that holds the store, so that it can be moved, unless it was given from the root."""
        path, home = place.folder if isinstance(place, Run) else place, self.folder.parent.absolute()
        is_elsewhere = path.is_absolute() and not path.is_relative_to(home)
        return path.as_posix() if is_elsewhere else Path(os.path.relpath(path, home)).as_posix()


def cycle_of(model: Path, cycles: Sequence[Cycle]) -> Cycle | None:
    """The one that promoted this very model, under whichever name."""
    return next((cycle for cycle in reversed(cycles) if cycle.model and is_same_model(cycle.model, model)), None)


def origin_of(model: Path) -> Origin | None:
    """What its store or its run records or, if that is nothing, the usual places in its task's folder."""
    model = model.resolve()
    for folder in model.parents:
        if (folder / ORIGIN).is_file() and Run(folder).header():
            return Origin.load(folder)
        if folder.parent.name == paths.RUNS.name:
            return Origin.usual(folder.parent.parent)
    if model.match(f"{paths.MODELS}/{MODEL_FOLDERS}"):
        root = model.parent.parent
        recorded = (cycle.origin for cycle in Store.of_task(root).read().cycles if cycle.model == model)
        return next(recorded, None) or Origin.usual(root)
    return None


def _damage(model: Path | None) -> DamagedModel | None:
    try:
        if model:
            verify(model)
    except DamagedModel as error:
        return error
    return None


_warn_once = cache(warn)
