"""Notes and progress for the person watching. All of it goes to stderr, so stdout stays parseable."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LOG_LINES = 15.0
NARROWEST_WITH_A_BAR = 60  # Columns.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Update = Callable[[float, str], None]


def note(message: str) -> None:
    print(printable(message, keep="\n\t"), file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few that differ."""
    different = list(dict.fromkeys(map(str, items)))
    return ", ".join(different[:most]) + ", …" * (len(different) > most)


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
    if quiet or not sys.stderr.isatty():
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
