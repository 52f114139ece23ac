"""Kill `sync-data --archive` at random moments, and check that a rerun makes up for it.

    python benchmarks intake_kills [--kills 100]

After each kill the corpus must be the old one or the new one. After the rerun it must equal that of an
unbroken sync, every input must be in the archive, and undoing a batch must give what it gives there.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import PROGRAM

SYNC = [*PROGRAM, "sync-data", "--inbox", "new", "--archive", "done"]
FILES = 40


def lay_out(folder: Path, rows: int) -> None:
    """An old corpus, and an inbox of overlapping batches, half of them pairs."""
    inbox = folder / "new"
    inbox.mkdir(parents=True)
    (folder / "rewrite.jsonl").write_text('{"text": "old row", "output": "Old row."}\n')
    for batch in range(FILES):
        texts = [f"row {n}" for n in range(batch * rows, (batch + 1) * rows + 5)]
        if batch % 2:
            (inbox / f"{batch}.src").write_text("".join(f"{text}\n" for text in texts))
            (inbox / f"{batch}.tgt").write_text("".join(f"{text.title()}.\n" for text in texts))
        else:
            lines = (json.dumps({"text": text, "output": f"{text.title()}."}) + "\n" for text in texts)
            (inbox / f"{batch}.jsonl").write_text("".join(lines))
    for path in inbox.iterdir():
        os.utime(path, (time.time() - 60,) * 2)


def run(folder: Path, words: list[str]) -> bytes:
    subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return (folder / "rewrite.jsonl").read_bytes()


def contents(folder: Path) -> set[bytes]:
    return {path.read_bytes() for path in folder.iterdir()}


def start(folder: Path) -> subprocess.Popen:
    """Start a sync and wait until it has its lock, so that no kill is spent on Python's start."""
    child = subprocess.Popen(SYNC, cwd=folder, stdout=subprocess.DEVNULL)
    while not (folder / ".rewrite.jsonl.lock").exists() and child.poll() is None:
        time.sleep(0.001)
    return child


def check(scratch: Path, kills: int, rows: int, seed: int) -> Counter[str]:
    """Returns how many kills fell in each stage."""
    pattern, folder = scratch / "pattern", scratch / "trial"
    undo = [*PROGRAM, "sync-data", "--undo", "new/2.jsonl"]
    lay_out(pattern, rows)
    inputs, old = contents(pattern / "new"), (pattern / "rewrite.jsonl").read_bytes()
    child = start(shutil.copytree(pattern, folder))
    began = time.time()
    assert child.wait() == 0
    seconds = (folder / "rewrite.sync.json").stat().st_mtime - began
    new = (folder / "rewrite.jsonl").read_bytes()
    undone = run(folder, undo)

    draw, stages = random.Random(seed), Counter[str]()
    while stages.total() < kills:
        shutil.rmtree(folder)
        child = start(shutil.copytree(pattern, folder))
        time.sleep(draw.uniform(0, seconds))
        child.kill()
        if child.wait() == 0:
            continue
        corpus = (folder / "rewrite.jsonl").read_bytes()
        assert corpus in (old, new)
        if corpus == new:
            stages["archiving" if any((folder / "new").iterdir()) else "reporting"] += 1
        else:
            stages["writing the corpus" if any(folder.glob(".rewrite.jsonl.tmp-*")) else "reading"] += 1
        assert run(folder, SYNC) == new
        assert contents(folder / "done") == inputs and not contents(folder / "new")
        assert run(folder, undo) == undone
    return stages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rows", type=int, default=20, help="in each batch; few, so that kills fall late too")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stages = check(Path(scratch), args.kills, args.rows, args.seed)
    print(f"{args.kills} kills, nothing lost:", ", ".join(f"{n} while {stage}" for stage, n in stages.items()))
