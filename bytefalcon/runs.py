"""The folders that hold a model and a run, and what they say of themselves without being loaded."""

import os
import re
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bytefalcon import migrations, paths
from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_folder, move, read_json, require_version, settled, sha256_file, write_json

VERSION = 1
CONFIG, HASHES = "config.json", "hashes.json"
BEFORE_REFIT, ORIGIN, VERDICT = "before-refit", "origin.json", "verdict.json"
_CHECKPOINT = re.compile(r"step-(\d{8,})")


class DamagedModel(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing; restore it, or use another model with --model.")
        self.path = path


class Header(NamedTuple):
    """A model's `config.json`."""

    kind: str
    shape: dict[str, Any]  # The rest, which is the kind's own affair.


def holds_model(folder: Path) -> bool:
    return (settled(folder) / CONFIG).is_file()


def is_foreign(folder: Path) -> bool:
    """Whether the classic script wrote it. We never pickle, and always record hashes."""
    return any(folder.glob("*.pt")) and not (folder / HASHES).exists()


def read_header(folder: Path) -> Header:
    path = settled(folder) / CONFIG
    try:
        saved = read_json(path)
    except (UserError, FileNotFoundError):
        raise DamagedModel(path) from None
    require_version(path, saved.pop("format_version", 0), VERSION)
    return Header(saved.pop("kind", "classic"), saved)  # The classic script recorded neither.


def write_header(folder: Path, header: Header) -> None:
    write_json(folder / CONFIG, {"format_version": VERSION, "kind": header.kind, **header.shape})


def seal(folder: Path) -> None:
    """Record every file's hash. No weight format notices a flipped bit by itself."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    write_json(folder / HASHES, {path.relative_to(folder).as_posix(): sha256_file(path) for path in files})


def verify(folder: Path) -> None:
    try:
        hashes = read_json(folder / HASHES)
    except (UserError, FileNotFoundError):
        raise DamagedModel(folder / HASHES) from None
    for name, digest in hashes.items():
        if not (folder / name).is_file() or sha256_file(folder / name) != digest:
            raise DamagedModel(folder / name)


def identity(folder: Path) -> tuple[int, int] | None:
    """Changes whenever the folder is replaced."""
    try:
        status = settled(folder).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_ctime_ns


def link_model(source: Path, target: Path) -> None:
    """A second name for a model, which costs no room. Its files are never changed, so they can be shared."""
    with atomic_folder(target) as folder:
        shutil.copytree(settled(source), folder, dirs_exist_ok=True, copy_function=_link)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Another disk, or one with no hard links.
        shutil.copyfile(source, target)


def is_same_model(one: Path, other: Path) -> bool:
    try:
        return (settled(one) / HASHES).read_bytes() == (settled(other) / HASHES).read_bytes()
    except OSError:
        return False


def before_refit(folder: Path) -> Path:
    """A network as it was judged. Training goes on from that one, so that the held-out records stay unseen."""
    earlier = settled(folder) / BEFORE_REFIT
    return earlier if holds_model(earlier) else folder


class Origin(NamedTuple):
    """The corpus that a model was learned from, and the folder of its ledger."""

    data: Path
    work_dir: Path

    @classmethod
    def usual(cls, root: Path) -> "Origin":
        return cls(root / paths.CORPUS, root / paths.LEDGERS)

    @classmethod
    def load(cls, run: Path) -> "Origin":
        require_version(run / ORIGIN, (saved := read_json(run / ORIGIN))["format_version"], VERSION)
        return cls(*(Path(os.path.normpath(run / saved[name])) for name in cls._fields))

    def save(self, run: Path) -> None:
        """Relative to the run, so that the working folder can be moved."""
        places = {}
        for name, path in self._asdict().items():
            same_drive = path.resolve().drive == run.resolve().drive
            places[name] = Path(
                os.path.relpath(path.resolve(), run.resolve()) if same_drive else path.resolve()
            ).as_posix()
        write_json(run / ORIGIN, {"format_version": VERSION, **places})


class Verdict(NamedTuple):
    """What the last cycle that trained in a run made of it."""

    step: int | None = None  # Where training stood. A later step has yet to be judged.
    best_is_promoted: bool = False
    go_on_from_best: bool = False  # And not from `final/`, which did worse or was rolled back.


class Run:
    """Where one kind and shape of network trains, with its checkpoints and logs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.initial = folder / "initial"
        self.best = folder / "best"  # A link to its promoted model or, with none, the best of `train`.
        self.trained = folder / "trained"  # The best of `train`, where `best` is a promoted model.
        self.refit = folder / "refit"  # A run of its own, for the few steps of a last fit on all records.
        self.final = folder / "final"  # Where learning last ended, whether or not that was better.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self.folder.resolve() == other.folder.resolve()

    def __hash__(self) -> int:
        return hash(self.folder.resolve())

    def trial(self, kind: str) -> "Run":
        """The hidden folder in which a new network of that kind is tried, before it moves here."""
        return Run(self.folder.with_name(f".{self.folder.name}.trial-{kind}"))

    @property
    def home(self) -> "Run":
        """The run that a trial is for. Any other is its own."""
        name, is_trial, _ = self.folder.name.rpartition(".trial-")
        return Run(self.folder.with_name(name.removeprefix("."))) if is_trial else self

    def checkpoint(self, step: int) -> Path:
        return self.folder / "checkpoints" / f"step-{step:08d}"

    def checkpoints(self) -> dict[int, Path]:
        """By step, newest first."""
        names = (_CHECKPOINT.fullmatch(path.name) for path in (self.folder / "checkpoints").glob("step-*"))
        return {step: self.checkpoint(step) for step in sorted((int(name[1]) for name in names if name), reverse=True)}

    def kept_models(self) -> list[Path]:
        """Those that `train` or a cycle chose, in order of preference."""
        return list(filter(holds_model, (self.trained, self.best)))

    def models(self) -> list[Path]:
        """All that are trained, in order of preference. The classic script's `best/` often is not."""
        kept, ends = self.kept_models(), list(filter(holds_model, (self.final, *self.checkpoints().values())))
        return ends + kept if is_foreign(self.best) and self.verdict().step is None else kept + ends

    def verdict(self) -> Verdict:
        if not (path := self.folder / VERDICT).is_file():
            return Verdict(**migrations.verdict_of_run(self.folder))
        require_version(path, (saved := read_json(path)).pop("format_version"), VERSION)
        return Verdict(**saved)

    def revise_verdict(self, **facts: Any) -> None:
        write_json(self.folder / VERDICT, {"format_version": VERSION, **self.verdict()._asdict(), **facts})

    def show_as_best(self, promoted: Path) -> None:
        """Make `best/` a link to a model of the store. What `train` kept is in no store, so it is set aside."""
        is_ours = self.verdict().best_is_promoted or is_same_model(self.best, promoted)
        self.keep_foreign_models()
        self.set_aside([self.trained] if is_ours or is_foreign(self.best) else [self.trained, self.best])
        link_model(promoted, self.best)
        self.revise_verdict(best_is_promoted=True)

    def header(self) -> Header | None:
        for folder in *self.models(), self.initial, *self.folder.glob("history/cycle-*"):
            with suppress(DamagedModel):
                return read_header(folder)
        return None

    def kind(self) -> str | None:
        return header.kind if (header := self.header()) else None

    def set_aside(self, entries: Iterable[Path]) -> "Run":
        """Move what would be overwritten. Returns the shelf, which is laid out as a run."""
        shelf = self.folder / "earlier" / time.strftime("%Y%m%d-%H%M%S")
        while shelf.exists():
            shelf = shelf.with_name(shelf.name + "+")
        for entry in entries:
            if settled(entry).exists():
                target = shelf / entry.relative_to(self.folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                move(settled(entry), target)
        if shelf.exists():
            note(f"What this run had trained is kept in {shelf}.")
        return Run(shelf)

    def keep_foreign_models(self) -> None:
        """Copy the classic script's `best/` and `final/`, since ours will take their places."""
        for folder in filter(is_foreign, (self.best, self.final)):
            if not (kept := self.folder / "classic" / folder.name).exists():
                with atomic_folder(kept) as copy:  # Not a link: the classic script writes over its files.
                    shutil.copytree(folder, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
