"""Writes that land whole or not at all, locks, and hashes."""

import glob
import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import psutil
from filelock import FileLock, Timeout

from bytefalcon import privacy
from bytefalcon.errors import UserError

Report = dict[str, Any]

LOCK_WAIT_SECONDS = 2.0
RENAME_PAUSES = 0.01, 0.03, 0.1, 0.3, 1.0

FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def now() -> str:
    return datetime.now(UTC).isoformat()


def stamp(path: Path) -> str:
    """Changes whenever the file does. The change time is in it because copying tools set the other back."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{status.st_ino}"


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> Report:
    try:
        value = json.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}); restore it or make it again.") from error
    if not isinstance(value, dict):
        raise UserError(f"{path} does not hold a JSON object; restore it or make it again.")
    return value


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(value, indent=indent, ensure_ascii=False).encode("utf-8", "backslashreplace") + b"\n")


def require_version(path: Path, found: Any, newest: int) -> None:
    if not isinstance(found, int) or found > newest:
        raise UserError(
            f"{path} has format version {found}, and this release reads up to {newest}; upgrade ByteFalcon."
        )


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write aside, sync, then replace `path`. A link is written through, and the mode is kept or made more private."""
    path = path.resolve()
    aside = _aside(path)
    try:
        with aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, aside)
            privacy.narrow([aside])
        move(aside, path)
        _sync(path.parent)
    finally:
        aside.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path`, and of all it holds, when the block ends.

    A folder cannot be renamed over another, so the old one steps aside first. `settled` finds it there if
    the process dies between the two renames.
    """
    path = path.resolve()
    aside, previous = _aside(path), _previous(path)
    aside.mkdir()
    try:
        yield aside
        for written in [*aside.rglob("*"), aside]:
            _sync(written)
        if path.exists():
            shutil.rmtree(previous, ignore_errors=True)
            move(path, previous)
        move(aside, path)
        _sync(path.parent)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def move(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses that for as long as a reader or a virus scanner has either open."""
    for pause in RENAME_PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    source.replace(target)


def settled(path: Path) -> Path:
    """The folder that holds the last whole version of `path`."""
    previous = _previous(path.resolve())
    return previous if not path.exists() and previous.exists() else path


@contextmanager
def lock(path: Path, wait: bool = False) -> Iterator[None]:
    """Keep other commands from writing `path`. Holds may nest, and the system frees them if we die.

    A command that finds it held is refused, unless the hold is known to be short enough to `wait` for.
    """
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    held = FileLock(_lock_file(path), is_singleton=True)
    try:
        held.acquire(timeout=-1 if wait else LOCK_WAIT_SECONDS)
    except Timeout:
        raise UserError(f"Another command is writing {path}; run this one again when it has ended.") from None
    try:
        yield
    finally:
        held.release()


def is_locked(path: Path) -> bool:
    try:
        with FileLock(_lock_file(path), blocking=False):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _lock_file(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.lock")


def _aside(path: Path) -> Path:
    """A name to build `path` under, after clearing what killed writers left. A living writer's is its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name}.tmp-"
    aside = path.with_name(f"{prefix}{os.getpid()}-{threading.get_native_id()}")
    for other in path.parent.glob(f"{glob.escape(prefix)}*"):
        writer = other.name.removeprefix(prefix).partition("-")[0]
        if other != aside and writer.isdecimal() and psutil.pid_exists(int(writer)):
            continue
        if other.is_dir():
            shutil.rmtree(other, ignore_errors=True)
        else:
            other.unlink(missing_ok=True)
    return aside


def _previous(path: Path) -> Path:
    return path.with_name(f".{path.name}.previous")


def _sync(path: Path) -> None:
    if os.name == "nt":  # Windows syncs neither folders nor files opened for reading.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_replaceable(folder: Path, ours: Collection[str], what: str) -> None:
    """Refuse a folder that holds anything but the files named `ours` and half-written copies of them."""
    if not folder.exists():
        return
    if not folder.is_dir() or folder.samefile(Path.cwd()):
        raise UserError(f"A {what} needs a folder of its own, and {folder} is not one; name a new folder.")
    for entry in sorted(folder.iterdir()):
        name = entry.name.partition(".tmp")[0].removeprefix(".")
        if entry.is_dir() or not (name in ours or entry.name in FILE_BROWSER_LITTER):
            raise UserError(
                f"{folder} holds {entry.name}, which is no part of a {what} and would be lost; "
                "move it away or name another folder."
            )
