"""Kill a three-epoch `cycle` again and again, and check that it ends as an unbroken one does.

    python benchmarks training_kills [--kills 30]

Half of the kills fall at a random time, and half just as one of the cycle's files is about to land.
After each, `generate` must work. The model that is promoted in the end must be bit-equal to the unbroken run's.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from pathlib import Path

from harness import EXAMPLES, read_rows, write_rows

from bytefalcon.store import Catalog, Store

FIRST_ROWS, ROWS, BATCH = 200, 400, 24
STEPS = 3 * -(-ROWS // BATCH)
BEING_WRITTEN = {
    "a checkpoint": "runs/*/checkpoints/.step-*.tmp-*",
    "the final model": "runs/*/.final.tmp-*",
    "the promoted model": "models/.cycle-*.tmp-*",
    "the store's file": "models/.store.json.tmp-*",
    "the run's best": "runs/*/.best.tmp-*",
    "the run's verdict": "runs/*/.verdict.json.tmp-*",
    "a named run's history": "runs/*/history/.*.tmp-*",
}
CASES = {"writer": "--kind writer --output runs/named", "editor": "--kind editor"}
PROCESSES = multiprocessing.get_context("forkserver")  # So that no kill is spent on importing torch.


def _run(folder: Path, words: list[str], aim: str | None) -> None:
    from bytefalcon.cli.main import main

    def die_before_the_rename(event: str, arguments: tuple) -> None:
        if aim and event == "os.rename" and Path(arguments[0]).match(aim) and random.random() < 0.5:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die_before_the_rename)
    os.chdir(folder)
    log = os.open("log.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in 1, 2:
        os.dup2(log, stream)
    raise SystemExit(main(words))


def start(folder: Path, words: str, aim: str | None = None) -> BaseProcess:
    process = PROCESSES.Process(target=_run, args=(folder, [*words.split(), "--device", "cpu"], aim))
    process.start()
    return process


def run(folder: Path, words: str) -> None:
    (process := start(folder, words)).join()
    assert process.exitcode == 0, (folder / "log.txt").read_text()


def catalog(folder: Path) -> Catalog:
    return Store.of_task(folder).read()


def weights_in_use(folder: Path) -> bytes:
    return (catalog(folder).in_use / "model.safetensors").read_bytes()


def check(scratch: Path, flags: str, kills: int, draw: random.Random) -> Counter[str]:
    """Returns how many kills fell while each thing was being written."""
    cycle = f"cycle --inbox new {flags} --size 200k --batch-size {BATCH} --save-every 5"
    pattern, whole, folder, rows = scratch / "pattern", scratch / "whole", scratch / "killed", read_rows(EXAMPLES)
    write_rows(pattern / "new/first.jsonl", rows[:FIRST_ROWS])
    run(pattern, f"{cycle} --additional-steps 5")
    write_rows(pattern / "new/second.jsonl", rows[FIRST_ROWS:ROWS])
    cycle += f" --additional-steps {STEPS}"
    began = time.monotonic()
    run(shutil.copytree(pattern, whole), cycle)
    seconds = time.monotonic() - began

    stages, aims = Counter[str](), itertools.cycle(BEING_WRITTEN.values())
    while stages.total() < kills:
        shutil.copytree(pattern, folder)
        while len(catalog(folder).cycles) < 2:
            aim = next(aims) if draw.random() < 0.5 else None
            (process := start(folder, cycle, aim)).join(None if aim else draw.uniform(0, seconds / 2))
            process.kill()
            process.join()
            assert process.exitcode in (0, -9), (folder / "log.txt").read_text()
            if process.exitcode:
                left = (name for name, at in BEING_WRITTEN.items() if any(folder.glob(f"{at[:-1]}{process.pid}-*")))
                stages[next(left, "nothing")] += 1
            run(folder, "generate --prompt thx")
        assert weights_in_use(folder) == weights_in_use(whole) != weights_in_use(pattern)
        shutil.rmtree(folder)
    return stages


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30, help="at least, for each kind")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    PROCESSES.set_forkserver_preload(
        ["bytefalcon.cycling.cycle", "bytefalcon.cycling.network_candidate", "torch._dynamo"]
    )
    for kind, flags in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            stages = check(Path(scratch), flags, args.kills, random.Random(args.seed))
        told = ", ".join(f"{count} while writing {what}" for what, count in stages.items())
        print(f"{kind}: bit-equal after {stages.total()} kills: {told}")
