"""A run's folder, and which run a command means. This file does not import torch."""

import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import Report, atomic_folder, read_json, settled, write_json
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.folder import DamagedModel, holds_model, is_classic_folder, read_config
from bytefalcon.model.sizes import Request, size_name

LAST = paths.RUNS / "last.json"
_CHECKPOINT = re.compile(r"step-(\d{8,})")


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def named(cls, kind: str, size: int) -> "Run":
        return cls(paths.RUNS / f"bytefast-{size_name(size)}{'-editor' if kind == 'editor' else ''}")

    @property
    def initial(self) -> Path:
        return self.folder / "initial"

    @property
    def best(self) -> Path:
        """The model in use."""
        return self.folder / "best"

    @property
    def final(self) -> Path:
        """Where training last ended, whether or not that was better."""
        return self.folder / "final"

    def checkpoint(self, step: int) -> Path:
        return self.folder / "checkpoints" / f"step-{step:08d}"

    def checkpoints(self) -> dict[int, Path]:
        """By step, newest first."""
        names = (_CHECKPOINT.fullmatch(path.name) for path in (self.folder / "checkpoints").glob("step-*"))
        return {step: self.checkpoint(step) for step in sorted((int(name[1]) for name in names if name), reverse=True)}

    def trained_models(self) -> list[Path]:
        """In order of preference. The classic script's `best/` often holds untrained weights."""
        ends = [self.final, *self.checkpoints().values()]
        ranked = [*ends, self.best] if is_classic_folder(self.best) else [self.best, *ends]
        return [folder for folder in ranked if holds_model(folder)]

    def config(self) -> ModelConfig | None:
        for folder in *self.trained_models(), self.initial:
            with suppress(DamagedModel):
                return read_config(folder)
        return None

    def remember(self, *roles: str) -> None:
        """Note that this run is the one "opened" last, by `init` or by training, or "trained" last."""
        write_json(LAST, {**_last(), "format_version": 1, **dict.fromkeys(roles, str(self.folder))})

    def set_aside(self, entries: Iterable[Path]) -> None:
        """Move what a fresh start would overwrite."""
        shelf = self.folder / "earlier" / time.strftime("%Y%m%d-%H%M%S")
        while shelf.exists():
            shelf = shelf.with_name(shelf.name + "+")
        for entry in entries:
            if settled(entry).exists():
                target = shelf / entry.relative_to(self.folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                settled(entry).rename(target)
        if shelf.exists():
            note(f"What this run had trained is kept in {shelf}.")

    def keep_classic_models(self) -> None:
        """Copy the classic script's `best/` and `final/`, since ours will take their places."""
        for folder in filter(is_classic_folder, (self.best, self.final)):
            if not (kept := self.folder / "classic" / folder.name).exists():
                copy_model(folder, kept)


def copy_model(source: Path, target: Path) -> None:
    with atomic_folder(target) as folder:
        shutil.copytree(settled(source), folder, dirs_exist_ok=True, copy_function=shutil.copyfile)


def known_runs(role: str) -> list[Run]:
    """The run that had `role` last, then the others: trained before untrained, newest first."""
    others = [Run(folder) for folder in paths.RUNS.glob("*/") if folder.is_dir()]
    others.sort(key=lambda run: (bool(run.trained_models()), run.folder.stat().st_mtime), reverse=True)
    last = _last()
    remembered = [Run(Path(last[key])) for key in (role, "opened") if isinstance(last.get(key), str)]
    return [run for run in dict.fromkeys(remembered + others) if run.config()]


def matching_run(request: Request, role: str) -> Run | None:
    """The latest run that agrees with all that the user asked for."""
    for run in known_runs(role):
        config = run.config()
        assert config is not None
        same_size = request.size is None or run == Run.named(config.kind, request.size)
        same_shape = request.shape.items() <= vars(config).items()
        if request.named_kind in (None, config.kind) and same_size and same_shape:
            return run
    return None


def find_run(path: Path | None, role: str = "trained") -> Run:
    for run in known_runs(role) if path is None else [Run(path)]:
        if run.config():
            return run
    raise UserError(f"There is no run in {path or paths.RUNS}; start one with `bytefalcon cycle --inbox DIR`.")


def find_model(path: Path | None) -> Path:
    """A model's folder, from that folder, from its run's, or from nothing: the run trained last."""
    if path is not None and holds_model(path):
        return path
    runs = known_runs("trained") if path is None else [Run(path)]
    for run in runs:
        if models := run.trained_models():
            return models[0]
    for run in runs:
        if holds_model(run.initial):
            note(f"{run.initial} has not been trained yet.")
            return run.initial
    remedy = "train one with `bytefalcon cycle --inbox DIR`, or give its folder with --model"
    raise UserError(f"There is no model in {path or paths.RUNS}; {remedy}.")


def _last() -> Report:
    with suppress(OSError, UserError):
        return read_json(LAST)
    return {}
