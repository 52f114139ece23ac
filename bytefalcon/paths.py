"""The layout of a task's folder. Each path is relative to that folder, and `Task.place` puts it there."""

from pathlib import Path

CORPUS = Path("rewrite.jsonl")
SYNC_REPORT = Path("rewrite.sync.json")
TEXTS = Path("texts")  # A corpus for each source of plain text.
TOKENIZER = Path("artifacts/byte-tokenizer")
PACK = Path("artifacts/packed-4096")
MODELS = Path("models")
RUNS = Path("runs")
WORK = Path(".bytefalcon-work")
LEDGERS = WORK / "sync"
LAST_SYNC = WORK / "last_sync.json"
USUAL = CORPUS, SYNC_REPORT, TEXTS, TOKENIZER, PACK, MODELS, RUNS, WORK, LEDGERS, LAST_SYNC

TASKS = Path("tasks")  # In a working folder: a folder for each task but the first.
ORIGINALS = Path("originals")  # Beside a ledger.
