"""Where commands look by default, relative to the current folder."""

from pathlib import Path

CORPUS = Path("rewrite.jsonl")
SYNC_REPORT = Path("rewrite.sync.json")
TEXTS = Path("texts")  # A corpus for each source of plain text.
TOKENIZER = Path("artifacts/byte-tokenizer")
PACK = Path("artifacts/packed-4096")
RUNS = Path("runs")
WORK = Path(".bytefalcon-work")
