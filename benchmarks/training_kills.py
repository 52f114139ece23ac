"""Kill a three-epoch `cycle` again and again, and check that it ends as an unbroken one does.

    python benchmarks/training_kills.py [--kills 30]

Half of the kills fall at a random time, and half while a checkpoint or a promoted model is being written.
After each, `generate` must work. The model that is promoted in the end must be bit-equal to the unbroken run's.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from pathlib import Path

from harness import EXAMPLES, read_rows, write_rows

FIRST_ROWS, ROWS, BATCH = 200, 400, 24
STEPS = 3 * -(-ROWS // BATCH)
BEING_WRITTEN = {
    "a checkpoint": "checkpoints/.step-*.tmp-*",
    "the final model": ".final.tmp-*",
    "the history": "history/.*.tmp-*",
    "the model in use": ".best.tmp-*",
}
PROCESSES = multiprocessing.get_context("forkserver")  # So that no kill is spent on importing torch.


def _run(folder: Path, words: list[str]) -> None:
    from bytefalcon.cli.main import main

    os.chdir(folder)
    log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in 1, 2:
        os.dup2(log, stream)
    raise SystemExit(main(words))


def start(folder: Path, words: str) -> BaseProcess:
    process = PROCESSES.Process(target=_run, args=(folder, [*words.split(), "--device", "cpu"]))
    process.start()
    return process


def run(folder: Path, words: str) -> None:
    (process := start(folder, words)).join()
    assert process.exitcode == 0, (folder / "log.txt").read_text()


def weights(model: Path) -> bytes:
    return (model / "model.safetensors").read_bytes()


def cycles(folder: Path) -> int:
    return len(json.loads((folder / "run/history/history.json").read_text())["cycles"])


def check(scratch: Path, kind: str, kills: int, draw: random.Random) -> Counter[str]:
    """Returns how many kills fell while each thing was being written."""
    cycle = f"cycle --inbox new --output run --kind {kind} --size 200k --batch-size {BATCH} --save-every 5"
    pattern, whole, folder, rows = scratch / "pattern", scratch / "whole", scratch / "killed", read_rows(EXAMPLES)
    write_rows(pattern / "new/first.jsonl", rows[:FIRST_ROWS])
    run(pattern, f"{cycle} --additional-steps 5")
    write_rows(pattern / "new/second.jsonl", rows[FIRST_ROWS:ROWS])
    cycle += f" --additional-steps {STEPS}"
    began = time.monotonic()
    run(shutil.copytree(pattern, whole), cycle)
    seconds = time.monotonic() - began

    stages = Counter[str]()
    while stages.total() < kills:
        shutil.copytree(pattern, folder)
        while cycles(folder) < 2:
            aim = draw.choice(list(BEING_WRITTEN.values())) if draw.random() < 0.5 else None
            process, deadline = start(folder, cycle), time.monotonic() + draw.uniform(0, seconds / 2)
            while process.is_alive() and not (any(folder.glob(f"run/{aim}")) if aim else time.monotonic() > deadline):
                time.sleep(0.0005)
            process.kill()
            process.join()
            assert process.exitcode in (0, -9), (folder / "log.txt").read_text()
            if process.exitcode:
                left = (name for name, at in BEING_WRITTEN.items() if any(folder.glob(f"run/{at[:-1]}{process.pid}-*")))
                stages[next(left, "nothing")] += 1
            run(folder, "generate --prompt thx")
        run(folder, f"{cycle} --stop-at 1")  # The next cycle begins by finishing a promotion that was cut short.
        assert weights(folder / "run/best") == weights(whole / "run/best") != weights(pattern / "run/best")
        shutil.rmtree(folder)
    return stages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30, help="at least, for each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    PROCESSES.set_forkserver_preload(["bytefalcon.cycling.cycle", "bytefalcon.cycling.trials", "torch._dynamo"])
    for kind in "writer", "editor":
        with tempfile.TemporaryDirectory() as scratch:
            stages = check(Path(scratch), kind, args.kills, random.Random(args.seed))
        told = ", ".join(f"{count} while writing {what}" for what, count in stages.items())
        print(f"{kind}: bit-equal after {stages.total()} kills: {told}")
