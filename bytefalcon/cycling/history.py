"""A run's record of its cycles, with a copy of each promoted model. This file does not import torch."""

import shutil
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock, now, read_json, require_version, write_json
from bytefalcon.model.folder import holds_model, verify
from bytefalcon.model.runs import Run, copy_model

VERSION = 1
KEPT_MODELS = 10


class History:
    def __init__(self, run: Run) -> None:
        self.run, self._path = run, run.folder / "history" / "history.json"
        saved: Report = read_json(self._path) if self._path.exists() else {"format_version": VERSION}
        require_version(self._path, saved.get("format_version"), VERSION)
        self.cycles: list[Report] = saved.get("cycles", [])
        self.current: int | None = saved.get("current")  # The cycle whose model is in `best/`.
        self._pending: bool = saved.get("pending", False)

    def folder(self, number: int) -> Path:
        return self._path.with_name(f"cycle-{number:04d}")

    def judged(self, step: int) -> bool:
        return bool(self.cycles) and self.cycles[-1]["step"] == step

    def add(self, entry: Report, promoted: Path | None) -> Report:
        """Writing the history is the moment of promotion. What is left after it, `settle` can finish."""
        number = len(self.cycles) + 1
        self.cycles.append({"cycle": number, "at": now(), "promoted": promoted is not None, **entry})
        if promoted:
            copy_model(promoted, self.folder(number))
            self.current, self._pending = number, True
        self._save()
        self.settle()
        return self.cycles[-1]

    def settle(self) -> None:
        if self._pending and self.current:
            copy_model(self.folder(self.current), self.run.best)
            self._pending = False
            self._save()
            for number in self.kept()[:-KEPT_MODELS]:
                if number != self.current:
                    shutil.rmtree(self.folder(number))

    def kept(self) -> list[int]:
        return [entry["cycle"] for entry in self.cycles if holds_model(self.folder(entry["cycle"]))]

    def restore(self, number: int) -> None:
        verify(self.folder(number))
        self.current, self._pending = number, True
        self._save()
        self.settle()

    def _save(self) -> None:
        facts = {"current": self.current, "pending": self._pending, "cycles": self.cycles}
        write_json(self._path, {"format_version": VERSION, **facts})


def rollback(run: Run, to: int | None) -> Report:
    """Put an earlier promoted model back in use; by default, the one before the present one."""
    with lock(run.folder):
        history = History(run)
        before, kept = history.current, history.kept()
        earlier = [number for number in kept if number < (before or 0)]
        if to is None and not earlier:
            raise UserError(f"{run.folder} has no earlier promoted model; `bytefalcon status` lists its cycles.")
        if to is not None and to not in kept:
            raise UserError(f"{run.folder} keeps no model from cycle {to}; give --to one of {kept}.")
        history.restore(to or earlier[-1])
        run.remember("opened", "trained")
    return {"run": str(run.folder), "from_cycle": before, "to_cycle": history.current, "model": str(run.best)}


def scores_of(folder: Path, step: int) -> Report | None:
    """What a cycle found for the model in this folder of a run, if one scored it."""
    cycles = History(Run(folder.parent)).cycles
    return next((entry["evaluation"] for entry in cycles if entry["step"] == step), None)
