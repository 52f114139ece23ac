"""Waiting for an inbox to change and then stand still."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

POLL_SECONDS = 1.0


def settled_changes(inbox: Path, settle_seconds: float) -> Iterator[None]:
    """Yield each time that the inbox holds something new and has not changed for `settle_seconds`.

    Files that only go away, as archived ones do, are nothing new.
    """
    handled: set[tuple[Path, int, int]] = set()
    last, still_since = _snapshot(inbox), time.monotonic()
    while True:
        time.sleep(min(POLL_SECONDS, settle_seconds))
        if (found := _snapshot(inbox)) != last:
            last, still_since = found, time.monotonic()
        elif found - handled and time.monotonic() - still_since >= settle_seconds:
            handled = found
            yield


def _snapshot(inbox: Path) -> set[tuple[Path, int, int]]:
    found = set()
    for path in [inbox, *inbox.rglob("*")]:
        with suppress(OSError):
            if path.is_file():
                status = path.stat()
                found.add((path, status.st_size, status.st_mtime_ns))
    return found
