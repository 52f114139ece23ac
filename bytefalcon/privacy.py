"""What is made from a private file is as private."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

READERS = (stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO)  # The right to read, and all the rights.

_withheld = ContextVar("withheld", default=0)


@contextmanager
def as_private_as(sources: Iterable[Path]) -> Iterator[None]:
    """Who may not read one of the sources gets no access to what is written in the block, by us or by a library."""
    withheld = _withheld.get()
    for source in sources:
        withheld |= _closed_to(source)
    if withheld == _withheld.get():
        yield
        return
    token = _withheld.set(withheld)
    usual = os.umask(0o077)  # The only way to read it is to set it.
    os.umask(usual | withheld)
    try:
        yield
    finally:
        os.umask(usual)
        _withheld.reset(token)


def narrow(paths: Iterable[Path]) -> None:
    """Make files that were there before the block as private as those that it makes."""
    for path in paths:
        with suppress(FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
            if mode & _withheld.get():
                path.chmod(mode & ~_withheld.get())


def _closed_to(source: Path) -> int:
    try:
        mode = source.stat().st_mode
    except OSError:
        return 0
    return sum(rights for read, rights in READERS if not mode & read)
