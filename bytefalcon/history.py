"""A run's cycles, with a copy of each promoted model. Nothing else writes a run's `best/`."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bytefalcon.console import warn
from bytefalcon.files import Report, lock, read_json, require_version, settled, write_json
from bytefalcon.runs import HASHES, DamagedModel, Run, copy_model, holds_model, is_foreign, verify

VERSION = 2
KEPT_MODELS = 10


@dataclass(frozen=True)
class Cycle:
    """Version 1 has none of the fields with defaults."""

    cycle: int
    at: str
    promoted: bool  # Whether it became its run's best.
    step: int
    reason: str
    data_sha256: str
    pack: str
    records: int
    files: list[str]
    suspect_batches: list[Report]
    evaluation: Report
    kind: str | None = None
    candidates: list[Report] = field(default_factory=list)
    explored: bool = False  # Whether every plausible kind competed.
    manual: bool = False  # Whether `--output` named the run.
    took_over: bool = False  # Whether it became the working folder's model in use.


class History:
    cycles: dict[int, Cycle]  # By number, oldest first.
    current: int | None  # The cycle whose model is in `best/`.
    judged_step: int | None  # Where training stood at the last verdict.
    _pending: bool  # Whether `best/` has still to be made the current model.

    def __init__(self, run: Run) -> None:
        self.run, self._path = run, run.folder / "history" / "history.json"
        self._read()

    def folder(self, number: int) -> Path:
        return self._path.with_name(f"cycle-{number:04d}")

    def kept(self) -> list[int]:
        return [number for number in self.cycles if holds_model(self.folder(number))]

    def add(self, cycle: Cycle, promoted: Path | None) -> None:
        """Writing the history is the moment of promotion. What is left after it, `settle` can finish."""
        with self._editing():
            if promoted:
                copy_model(promoted, self.folder(cycle.cycle))
                self._make_current(cycle.cycle)
            self.cycles[cycle.cycle], self.judged_step = cycle, cycle.step

    def mark_judged(self, step: int) -> None:
        """For a run that lost a cycle to another, so that its training is not taken for unfinished."""
        with self._editing():
            self.judged_step = step

    def restore(self, number: int) -> None:
        with self._editing():
            verify(self.folder(number))
            self._make_current(number)

    def forget_texts(self, before: str) -> None:
        """Drop the samples of the cycles before that time, and stop naming a model that was deleted for its texts."""
        with self._editing():
            for cycle in self.cycles.values():
                if cycle.at <= before and "samples" in cycle.evaluation:
                    cycle.evaluation.update(samples=[], worst=[], by_instruction={})
            if self.current and not holds_model(self.run.best) and self.current not in self.kept():
                self.current = max(self.kept(), default=None)
                self._pending = self.current is not None

    def settle(self) -> None:
        if self._pending:
            with self._editing():
                pass

    def keep_trained(self, save: Callable[[Path], None]) -> None:
        """Have `train` save its best model, beside a promoted one and never over it."""
        with lock(self._path.parent, wait=True):
            save(self.run.trained if self.current else self.run.best)

    def repair(self) -> None:
        """Put a damaged promoted model back from its copy or, failing that, the newest sound one before it."""
        if self.current is None or not _damage(self.run.best):
            return
        with self._editing():  # A promotion that was under way may have looked like damage.
            if self._pending or not (damage := _damage(self.run.best)):
                return
            earlier = (number for number in reversed(self.kept()) if number <= (self.current or 0))
            if (sound := next((number for number in earlier if not _damage(self.folder(number))), None)) is None:
                raise damage
            self.current, self._pending = sound, True
        warn(f"{damage.path} was damaged or missing, so the model of cycle {sound} is restored from the history.")

    def scores_of(self, folder: Path, step: int) -> Report | None:
        """What a cycle found for the model in this folder, if one scored that very model."""
        for number in reversed(self.kept()):
            with suppress(OSError):
                if (self.folder(number) / HASHES).read_bytes() == (settled(folder) / HASHES).read_bytes():
                    return self.cycles[number].evaluation
        last = list(self.cycles.values())[-1:]
        return next((cycle.evaluation for cycle in last if folder == self.run.final and cycle.step == step), None)

    def _make_current(self, number: int) -> None:
        """What `train` kept has no copy in the history, so it is set aside."""
        if self.current:
            self.run.set_aside([self.run.trained])
        elif holds_model(self.run.best) and not is_foreign(self.run.best):
            self.run.set_aside([self.run.best])
        self.current, self._pending = number, True

    @contextmanager
    def _editing(self) -> Iterator[None]:
        with lock(self._path.parent, wait=True):
            self._read()
            yield
            self._save()
            if self._pending and self.current:
                copy_model(self.folder(self.current), self.run.best)
                self._pending = False
                self._save()
                for number in self.kept()[:-KEPT_MODELS]:
                    if number != self.current:
                        shutil.rmtree(self.folder(number))

    def _read(self) -> None:
        saved: Report = read_json(self._path) if self._path.exists() else {"format_version": VERSION}
        require_version(self._path, saved.get("format_version"), VERSION)
        self.cycles = {entry["cycle"]: Cycle(**entry) for entry in saved.get("cycles", [])}
        self.current, self._pending = saved.get("current"), saved.get("pending", False)
        last_step = max((cycle.step for cycle in self.cycles.values()), default=None)
        self.judged_step = saved.get("judged_step", last_step)

    def _save(self) -> None:
        facts = {"current": self.current, "pending": self._pending, "judged_step": self.judged_step}
        cycles = list(map(asdict, self.cycles.values()))
        write_json(self._path, {"format_version": VERSION, **facts, "cycles": cycles})


def _damage(folder: Path) -> DamagedModel | None:
    try:
        verify(settled(folder))
    except DamagedModel as error:
        return error
    return None
