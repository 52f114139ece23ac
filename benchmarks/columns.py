"""Quick learners on the columns of sheets.

    python benchmarks columns [--sheets FOLDER] [--prose FOLDER] [--show]

--sheets has a CSV for each column, with a `text` and an `output` in every row. The first rows stay typed, the rest are
emptied, and a plain cycle and `rewrite --fill` follow.

--prose is `Transformation.Text` of a copy of microsoft/prose-benchmarks. Only the tasks with an even number and ten
rows or more are used. Each is shuffled, learned from its first half (20 rows at most), and scored on the rest.
"""

import argparse
import csv
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import mean

from harness import Check, command, print_table, verdict

import bytefalcon
from bytefalcon.evaluation.held_out import fit
from bytefalcon.learners import BASELINE
from bytefalcon.runtime.records import Record

Pairs = list[tuple[str, str]]


def filled_column(path: Path, typed: int, show: bool) -> list[object]:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (folder / "in.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows[:typed], *([text, ""] for text, _ in rows[typed:])])
        os.utime(folder / "in.csv", (time.time() - 60,) * 2)  # Or the cycle would wait for it to settle.
        cycle = command(folder, "cycle", "--inbox", "in.csv")
        command(folder, "rewrite", "--input", "in.csv", "--output", "out.csv", "--fill")
        with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            filled = list(csv.reader(file))[1 + typed :]
    outcomes = []
    for (text, output), (_, result, review) in zip(rows[typed:], filled, strict=True):
        outcomes.append((result == output, bool(review)))
        if show and result != output and not review:
            print(f"{path.stem}: {text!r} gave {result!r} for {output!r}")
    wrong_unmarked, right_marked = outcomes.count((False, False)), outcomes.count((True, True))
    counts = sum(is_right for is_right, _ in outcomes), wrong_unmarked, right_marked
    shares = [f"{100 * count / len(outcomes):.1f}" for count in (*counts, *baselines(rows[:typed], rows[typed:]))]
    return [path.stem, cycle.report["choice"]["kind"], *shares, f"{cycle.seconds:.1f}"]


def baselines(typed: list[list[str]], rest: list[list[str]]) -> tuple[int, int]:
    """How many of the rest a lookup table gets right, and how many are right as they are."""
    train, test = ([Record("", text, output) for text, output in rows] for rows in (typed, rest))
    looked_up = zip(fit(BASELINE, train).unguarded(test), test, strict=True)
    return sum(made == record.output for made, record in looked_up), sum(text == output for text, output in rest)


def tasks(folder: Path, seed: int) -> Iterator[tuple[str, Pairs, Pairs]]:
    for path in sorted(folder.glob("*[02468]/spec.json")):
        examples = json.loads(path.read_text(encoding="utf-8-sig"))["Examples"]
        rows = [("\t".join(cell or "" for cell in example["Input"]), example["Output"]) for example in examples]
        if len(rows := [row for row in rows if row[1] is not None]) >= 10:
            random.Random(seed).shuffle(rows)
            yield path.parent.name, rows[: min(len(rows) // 2, 20)], rows[len(rows) // 2 :]


def quality(folder: Path, seed: int, show: bool) -> list[Check]:
    shares, seconds, unmarked = [], [], []
    for name, train, test in tasks(folder, seed):
        with redirect_stderr(StringIO()):
            start = time.perf_counter()
            results = bytefalcon.learn(train, kind="rules").review(text for text, _ in test)
            seconds.append(time.perf_counter() - start)
        right = [result.text == output for result, (_, output) in zip(results, test, strict=True)]
        shares.append(mean(right))
        unmarked.append([is_right for is_right, result in zip(right, results, strict=True) if not result.review])
        if show and not all(right):
            at = right.index(False)
            print(f"{name}: {mean(right):.0%} right; {test[at]} gave {results[at]}")
    rows, whole = 100 * mean(shares), 100 * mean(share == 1 for share in shares)
    pooled, by_task = 100 * mean(sum(unmarked, [])), 100 * mean(mean(task) for task in unmarked if task)  # noqa: RUF017
    return [
        Check(f"rows right, the mean of {len(shares)} tasks", f"{rows:.1f}%", "90%", rows >= 90),
        Check("tasks wholly right", f"{whole:.1f}%", "75%", whole >= 75),
        Check(
            "unmarked rows right: of all, by task", f"{pooled:.1f}%, {by_task:.1f}%", "97%", min(pooled, by_task) >= 97
        ),
        Check(
            "seconds a task: mean, most", f"{mean(seconds):.2f}, {max(seconds):.2f}", "a mean of 1", mean(seconds) < 1
        ),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sheets", type=Path)
    parser.add_argument("--typed", type=int, default=25, help="how many rows of each sheet keep their output")
    parser.add_argument("--prose", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="for the shuffle")
    parser.add_argument("--show", action="store_true", help="print wrong rows")
    args = parser.parse_args()
    if args.sheets:
        header = "column", "model", "right", "wrong and unmarked", "right and marked", "lookup", "copying", "seconds"
        print_table(header, (filled_column(path, args.typed, args.show) for path in sorted(args.sheets.glob("*.csv"))))
    if args.prose:
        sys.exit(verdict(quality(args.prose.resolve(), args.seed, args.show)))
