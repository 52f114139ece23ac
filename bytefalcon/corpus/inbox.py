"""What is in the inbox, whether it has finished arriving, and moving it to the archive."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import psutil

from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file, stamp
from bytefalcon.formats import reader
from bytefalcon.formats.documents.reading import SIDES, sides_of

QUIET_SECONDS = 0.5
LITTER = ("~$", ".~lock.", "._", ".DS_Store", ".git", "Thumbs.db", "desktop.ini", "__MACOSX")
KEPT = ".before-rewrite-"  # In the name of a file that `rewrite` has replaced. Its successor has its examples.


class Arrival(NamedTuple):
    paths: tuple[Path, ...]  # One file, or a pair.
    ignored: str | None = None  # Why it is not read.
    busy: bool = False  # Whether a process has it open for writing.


def scan(inbox: Path, recursive: bool, ours: Sequence[Path], plain: bool = False) -> list[Arrival]:
    """Everything in the inbox by name, less `ours`: the corpus, the archive and so on may lie inside it."""
    if not inbox.exists():
        raise UserError(f"There is no inbox at {inbox}; make that folder and put your examples in it.")
    skipped = {path.resolve() for path in ours}
    found: Iterable[Arrival] = _walk(inbox, recursive, skipped) if inbox.is_dir() else [_entry(inbox)]
    if plain:  # Then two versions of a document are two documents.
        apart = (
            [Arrival((path,)) for path in entry.paths] if reader.versions_of(entry.paths[0]) else [entry]
            for entry in found
        )
        found = chain.from_iterable(apart)
    busy = open_for_writing()
    return [entry._replace(busy=any(_real(path) in busy for path in entry.paths)) for entry in dict.fromkeys(found)]


def is_litter(path: Path) -> bool:
    return path.name.startswith(LITTER) or KEPT in path.name


def at_rest(paths: Sequence[Path], stamps: Sequence[str]) -> bool:
    """Whether the files are as they were when stamped, and have been for a moment."""
    try:
        age = min(time.time() - path.stat().st_mtime for path in paths)
        if 0 <= age < QUIET_SECONDS:
            time.sleep(QUIET_SECONDS - age)
        return [stamp(path) for path in paths] == list(stamps)
    except FileNotFoundError:
        return False


def write_at_rest(path: Path, content: bytes) -> None:
    """A file of our own is whole at once. It is dated earlier, so that a sync does not wait to see that."""
    with atomic_file(path) as file:
        file.write(content)
    os.utime(path, (time.time() - 60,) * 2)


def open_for_writing() -> set[Path]:
    """Files that one of the user's processes may yet write to, however long it pauses. Only Linux tells."""
    processes = psutil.process_iter(["open_files"]) if psutil.LINUX else []
    return {Path(file.path) for process in processes for file in process.info["open_files"] or [] if file.mode != "r"}


def move_to_archive(paths: Sequence[Path], inbox: Path, archive: Path) -> list[Path]:
    """Move files under names that are free. A pair gets the same number, and so stays a pair."""
    base = Path(os.path.commonpath([inbox if inbox.is_dir() else inbox.parent, *(path.parent for path in paths)]))
    for number in count(1):
        targets = [_numbered(archive / path.relative_to(base), number) for path in paths]
        if not any(map(os.path.lexists, targets)):
            break
    for path, target in zip(paths, targets, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        _move(path, target)
    return targets


def _walk(folder: Path, recursive: bool, skipped: set[Path], depth: int = 0) -> Iterator[Arrival]:
    for path in sorted(folder.iterdir()):
        if is_litter(path) or _real(path) in skipped:
            continue
        if path.name.startswith("."):
            if path.is_file() and reader.is_known(path):
                yield Arrival((path,), "it is hidden; take the dot off its name")
        elif path.is_file() and not (recursive or reader.versions_of(path)) and depth:
            yield Arrival((path,), "it is no document that can be paired; save it as .docx, .md or .txt")
        elif not path.is_dir():
            yield _entry(path)
        elif path.is_symlink():
            yield Arrival((path,), "it is a link to a folder; give that folder as --inbox")
        elif recursive or sides_of(path / "any"):
            yield from _walk(path, recursive, skipped, depth + 1)
        elif path.name.lower() in SIDES:
            yield Arrival(
                (path,), "documents need both folders, before/ and after/; add the other, or give --recursive"
            )
        else:
            yield Arrival((path,), "it is a folder; add --recursive to read it")


def _entry(path: Path) -> Arrival:
    if not path.is_file():
        return Arrival((path,), "it is a broken link or not a regular file; put the file itself here")
    if any("\ud800" <= letter <= "\udfff" for letter in str(path)):
        return Arrival((path,), "its name is not valid Unicode; rename it")
    return Arrival(reader.files_of(path)) if reader.is_known(path) else Arrival((path,), reader.UNKNOWN)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, it does not fail on a loop of links.


def _numbered(path: Path, number: int) -> Path:
    stem, dot, rest = path.name.partition(".")
    return path if number == 1 else path.with_name(f"{stem}-{number}{dot}{rest}")


def _move(path: Path, target: Path) -> None:
    if path.is_symlink():  # What it points to is not ours to move, and a relative link would break.
        target.symlink_to(path.resolve())
        path.unlink()
        return
    try:
        target.hardlink_to(path)  # Unlike a rename, this never replaces a file that another sync just put there.
    except FileExistsError:
        raise
    except OSError:  # Another disk, or one with no hard links.
        before = stamp(path)
        with path.open("rb") as file, atomic_file(target) as copy:
            shutil.copyfileobj(file, copy)
        shutil.copystat(path, target)
        if stamp(path) != before:
            return
    path.unlink()


def settled_changes(inbox: Path, settle_seconds: float) -> Iterator[None]:
    """Yield at the start, and each time that the inbox has something new, once it has stood still for so long.

    Files that only go away, as archived ones do, are nothing new.
    """
    from watchfiles import Change, watch

    is_due = inbox.is_file() or any(inbox.iterdir())
    folder, wait = inbox if inbox.is_dir() else inbox.parent, round(1000 * settle_seconds)
    for changes in watch(folder, watch_filter=None, rust_timeout=wait, yield_on_timeout=True):
        inside = {change for change, path in changes if Path(path).is_relative_to(inbox.absolute())}
        if inside:
            is_due |= inside != {Change.deleted}
        elif is_due:
            is_due = False
            yield
