"""What the benchmarks share: running a command as a user does, and printing a table."""

import io
import json
import multiprocessing
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = [sys.executable, str(ROOT / "bytefalcon.py")]
EXAMPLES = ROOT / "examples/inbox/messages.jsonl"

Report = dict[str, Any]


class Ran(NamedTuple):
    seconds: float
    megabytes: float  # At its peak.
    report: Report


class Check(NamedTuple):
    measure: str
    value: str
    aim: str
    met: bool
    is_promise: bool = False  # Whether a miss is a fault. Speeds differ by machine, so an aim for one is not.


def command(folder: Path, *words: object, program: Sequence[str] = PROGRAM, notes: IO[bytes] | None = None) -> Ran:
    """In a process of its own."""
    start, asked = time.perf_counter(), [*program, *map(str, words), "--json"]
    with subprocess.Popen(asked, cwd=folder, stdout=subprocess.PIPE, stderr=notes) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{words[0]} failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Ran(time.perf_counter() - start, megabytes, json.loads(output))


def checkout(commit: str, folder: Path) -> list[str]:
    """The command that runs it, with this Python's packages."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return [sys.executable, str(folder / "bytefalcon.py")]


def apart(work: Callable[..., Any], *inputs: object) -> Any:
    """In a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *inputs).result()


def read_rows(path: Path) -> list[Report]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_rows(path: Path, rows: Iterable[Report]) -> None:
    """The file is not so new that a sync waits for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    os.utime(path, (time.time() - 60,) * 2)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row as soon as it is known."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(flush=True)


def verdict(checks: Sequence[Check]) -> int:
    """Prints the checks. The exit status is 1 if a promise is broken."""
    rows = [(check.measure, check.value, check.aim, "yes" if check.met else "no") for check in checks]
    print_table(("measure", "value", "aim", "met"), rows)
    faults = [check.measure for check in checks if check.is_promise and not check.met]
    for fault in faults:
        print(f"FAULT: {fault}.", file=sys.stderr)
    return 1 if faults else 0
