"""Running the real program in this process, and the files that it reads."""

import io
import json
import os
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.cli.main import main

ROOT = Path(__file__).parents[2]
CLASSIC = ROOT / "tests/fixtures/classic"


@dataclass
class Result:
    status: int
    out: str
    err: str


def call(*words):
    """Run a command in this process."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main([str(word) for word in words])
    return Result(status, out.getvalue(), err.getvalue())


def report(*words):
    """Run a command that must succeed, and return its report."""
    result = call(*words, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def refusal(*words):
    """Run a command that must be refused, and return its one sentence."""
    result = call(*words)
    assert (result.status, result.out) == (2, ""), result
    return result.err.splitlines()[-1]


def write_jsonl(path, rows):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    os.utime(path, (time.time() - 10,) * 2)  # Or a sync would wait to see that nobody is still writing.
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
