"""Notes, warnings and progress, through the logger `bytefalcon`. A command sends them to stderr, never to stdout."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS_BETWEEN_LOG_LINES = 15.0
NARROWEST_WITH_A_BAR = 60  # Columns.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Update = Callable[[float, str], None]

log = logging.getLogger("bytefalcon")
_silent = ContextVar("silent", default=False)
WIDTH = 160  # Characters of a text that a line shows.


def note(message: str) -> None:
    """Of what is going on. `--quiet` hides it."""
    _say(logging.INFO, message)


def warn(message: str) -> None:
    """Of something that bears on a result or on the user's data."""
    _say(logging.WARNING, message)


def _say(level: int, message: str) -> None:
    if not _silent.get():
        log.log(level, printable(message, keep="\n\t"))


@contextmanager
def silenced() -> Iterator[None]:
    """For work on texts that the user never gave, of which nothing is news."""
    token = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(token)


class _Stderr(logging.Handler):
    """A progress bar replaces `sys.stderr` while it is drawn, so the stream is looked up for each line."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """For the length of a command. A program that imports us sets up logging in its own way."""
    handler, level = _Stderr(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few that differ."""
    different = list(dict.fromkeys(map(str, items)))
    return ", ".join(different if len(different) <= most else [*different[:most], "…"])


def printable(text: str, keep: str = "") -> str:
    """Users' text must not move the cursor, clear the screen or turn the line around."""
    return CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def for_stdout(text: str) -> str:
    """A pipe gets every byte of a result. A terminal gets none that it would obey."""
    return printable(text.replace("\r\n", "\n"), keep="\n\t") if sys.stdout.isatty() else text


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02d}"


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Update]:
    """Yield `update(share_done, detail)`: a bar on a terminal, an occasional line in a log."""
    is_watched = sys.stderr.isatty() and log.isEnabledFor(logging.INFO) and not _silent.get()
    if quiet or not is_watched:
        yield _log_lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    drawn = [BarColumn()] if console.width >= NARROWEST_WITH_A_BAR else []
    columns = TextColumn(title), *drawn, TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task("", total=1.0)
        yield lambda share, detail: bar.update(task, completed=share, description=printable(detail))


def _log_lines(title: str) -> Update:
    last = time.monotonic()

    def update(share: float, detail: str) -> None:
        nonlocal last
        if time.monotonic() - last >= SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            note(f"{title} {share:.0%} {detail}".rstrip())

    return update


def one_line(text: str) -> str:
    return printable(text) if len(text) <= WIDTH else f"{printable(text[:WIDTH])}…"
