"""The editor beside an earlier commit's, which gets longer to learn: its score, its step, and how fast it rewrites.

    python benchmarks/editor.py DATA COMMIT [--minutes 3 10]

Both get a plain cycle on DATA/disflqa. Then the steps of every kind are watched, for their shapes and their waits.
"""

import argparse
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness import PROGRAM, Check, Report, command, print_table, read_rows, verdict, write_rows

KINDS = {"transducer": "2m", "editor": "3m", "writer": "1m"}
STEPS, TIMED_STEPS, ROUNDS = 2000, 20, 2


def watched(code: str, kind: str) -> None:
    """In a process of its own, as it takes apart the trainer of the checkout at `code`."""
    sys.path.insert(0, code)
    from torch.utils._python_dispatch import TorchDispatchMode

    from bytefalcon.cli.main import main
    from bytefalcon.training.stepper import Stepper

    step, turns, counts, waits = Stepper.step, itertools.count(), Counter[bool](), []

    class Counting(TorchDispatchMode):
        def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), named: Any = None) -> Any:
            counts[operation.is_view] += 1
            return operation(*args, **named or {})

    def spy(stepper: Any, batches: Any, *rest: Any) -> Any:
        def timed(halvings: int) -> Any:
            start, made = time.perf_counter(), batches(halvings)
            waits.append(time.perf_counter() - start)
            return made

        if next(turns) < TIMED_STEPS:
            return step(stepper, timed if callable(batches) else batches, *rest)
        with Counting():
            step(stepper, batches, *rest)
        found: Report = {"operations": counts[False]}
        if waits:
            from bytefalcon.training.schedule import Stage

            (trainer := batches.__self__).batches.close()
            steps = (trainer.job.sampler.step(at, Stage()) for at in range(STEPS))
            found["shapes"] = len({(len(rows), examples.lengths[rows].max()) for examples, rows in steps})
            found["wait"] = 1000 * statistics.median(waits)
        print(json.dumps(found))
        sys.exit()

    Stepper.step = spy
    main(f"train --kind {kind} --size {KINDS[kind]} --max-steps {STEPS} --output watched-{kind}".split())


def watch(folder: Path, program: list[str], kind: str) -> Report:
    return command(folder, "--watch", Path(program[1]).parent, kind, program=[sys.executable, __file__]).report


def rewriting_seconds(folder: Path, program: list[str]) -> float:
    """Beyond those that one text takes."""
    many, one = (
        command(folder, "rewrite", "--input", f"../{name}.jsonl", "--output", "out.jsonl", program=program).seconds
        for name in ("many", "one")
    )
    return many - one


def main() -> int:
    from harness import checkout
    from suite import records, scored

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("commit")
    parser.add_argument("--minutes", type=float, nargs=2, default=(3, 10), metavar=("OURS", "THEIRS"))
    args = parser.parse_args()
    source = args.data.resolve() / "disflqa"
    train, dev = read_rows(source / "train.jsonl"), records(source / "dev.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        earlier = checkout(args.commit, Path(scratch, "code"))
        programs = {Path(scratch, "ours"): PROGRAM, Path(scratch, "theirs"): earlier}
        write_rows(Path(scratch, "dev.jsonl"), ({"text": each.text} for each in dev))
        write_rows(Path(scratch, "many.jsonl"), ({"text": f"So {each['text']}"} for each in train))  # Not from memory.
        write_rows(Path(scratch, "one.jsonl"), [{"text": "So what?"}])
        scores = []
        for (folder, program), minutes in zip(programs.items(), args.minutes, strict=True):
            write_rows(folder / "new/train.jsonl", train)
            cycle = command(folder, "cycle", "--inbox", "new", "--minutes", minutes, program=program)
            command(folder, "rewrite", "--input", "../dev.jsonl", "--output", "out.jsonl", program=program)
            outputs = [row["prediction"] for row in read_rows(folder / "out.jsonl")]
            scores.append((minutes, cycle.report["train"]["step"], *scored(dev, outputs)))
        rounds = [[rewriting_seconds(*each) for each in programs.items()] for _ in range(ROUNDS)]
        speeds = [len(train) / min(seconds) for seconds in zip(*rounds, strict=True)]
        steps = {kind: watch(Path(scratch, "ours"), PROGRAM, kind) for kind in KINDS}
        operations = steps["editor"]["operations"], watch(Path(scratch, "theirs"), earlier, "editor")["operations"]
    header = "editor", "minutes", "steps", "exact match", "chrF", "CER", "texts a second", "operations in a step"
    sides = zip(("today", args.commit), scores, speeds, operations, strict=True)
    print_table(header, [(name, *score, f"{speed:,.0f}", count) for name, score, speed, count in sides])
    ours, theirs = (float(score[2].split()[0]) for score in scores)
    faster, fewer = speeds[0] / speeds[1], operations[0] / operations[1]
    checks = [
        Check("exact match", f"{ours}", f"{theirs}", ours >= theirs),
        Check("texts a second", f"{faster:.1f}x", "3x", faster >= 3),
        Check("operations", f"{fewer:.2f}x", "0.5x", fewer <= 0.5),
    ]
    for kind, each in steps.items():
        checks.append(Check(f"{kind}: shapes in {STEPS:,} steps", each["shapes"], "16", each["shapes"] <= 16))
        checks.append(Check(f"{kind}: median wait for a batch", f"{each['wait']:.2f} ms", "1 ms", each["wait"] < 1))
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(watched(*sys.argv[2:4]) if sys.argv[1:2] == ["--watch"] else main())
