"""Opening a file once, for a command that reads it many times: to find its columns, to check it, and to answer it."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from bytefalcon.files import stamp

Opened = TypeVar("Opened")
Opener = Callable[[Path], AbstractContextManager[Opened]]


@dataclass
class _Kept:
    closers: ExitStack = field(default_factory=ExitStack)
    opened: dict[tuple[Path, str, Opener[Any]], Any] = field(default_factory=dict)


_kept = ContextVar[_Kept | None]("kept", default=None)


@contextmanager
def keeping_files_open() -> Iterator[None]:
    token = _kept.set(_kept.get() or _Kept())
    try:
        yield
    finally:
        close_files()
        _kept.reset(token)


def are_files_kept() -> bool:
    return _kept.get() is not None


def close_files() -> None:
    """Windows does not let a file be replaced while it is open."""
    if kept := _kept.get():
        kept.opened.clear()
        kept.closers.close()


@contextmanager
def opened(path: Path, opener: Opener[Opened]) -> Iterator[Opened]:
    """While files are kept open, the same one every time, unless the file has changed."""
    if (kept := _kept.get()) is None:
        with opener(path) as own:
            yield own
        return
    key = path, stamp(path), opener
    if key not in kept.opened:
        kept.opened[key] = kept.closers.enter_context(opener(path))
    yield kept.opened[key]


def open_bytes(path: Path) -> BinaryIO:
    """`path.open("rb")`, with a position of its own."""
    if not are_files_kept():
        return path.open("rb")
    with opened(path, _unbuffered) as shared:
        return io.BufferedReader(_View(shared), 1 << 16)


def _unbuffered(path: Path) -> io.FileIO:
    return path.open("rb", buffering=0)


class _View(io.RawIOBase):
    def __init__(self, shared: io.FileIO) -> None:
        self._shared, self._position = shared, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._shared.seek(self._position)
        self._position = self._shared.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._shared.seek(self._position)
        count = self._shared.readinto(buffer) or 0
        self._position += count
        return count
