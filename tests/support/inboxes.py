"""Helpers for the tests that fill an inbox."""

import json
import os
import time
from pathlib import Path

from support.commands import read_jsonl, refusal, report

SYNC = ("sync-data", "--inbox", "new")


def drop(name, content):
    """Put a file in the inbox, dated so that no sync waits for it to settle. A list is rows of JSONL."""
    path = Path("new", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        content = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (time.time() - 60,) * 2)
    return path


def rows(*texts):
    return [{"text": text, "output": text.upper()} for text in texts]


def sync(*flags):
    return report(*SYNC, *flags)


def refused(*flags):
    return refusal(*SYNC, *flags)


def corpus():
    return sorted((row["instruction"], row["text"], row["output"]) for row in read_jsonl("rewrite.jsonl"))


def texts():
    return [text for _, text, _ in corpus()]


def tree(folder="."):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
