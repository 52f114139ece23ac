"""A plain cycle on every set in a folder, scored on its dev file beside copying and a lookup table.

    python benchmarks/suite.py DATA [--only NAME[-ROWS] ...] [--against COMMIT] [--minutes 2] [--keep DIR]

A set is a folder of DATA with train.jsonl and dev.jsonl. NAME-100 is the first 100 rows of its training file.
With --against, that commit takes its turn on each set too, and both are scored by this checkout.
"""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from harness import PROGRAM, ROOT, apart, command, print_table, read_rows, write_rows

from bytefalcon import Rewriter
from bytefalcon.corpus.records import Record
from bytefalcon.evaluation.held_out import BASELINE, fit
from bytefalcon.evaluation.metrics import Scores, count, count_copying, intervals

HEADER = "set", "model", "exact match", "chrF", "CER", "cycle, s", "texts a second"


def checkout(commit: str, folder: Path) -> list[str]:
    """The command that runs it, with this Python's packages."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return [sys.executable, str(folder / "bytefalcon.py")]


def records(path: Path) -> list[Record]:
    return [Record(row.get("instruction", ""), row["text"], row["output"]) for row in read_rows(path)]


def locate(data: Path, name: str) -> tuple[Path, int | None]:
    stem, _, rows = name.rpartition("-")
    return (data / stem, int(rows)) if rows.isdecimal() and not (data / name).exists() else (data / name, None)


def speed(folder: Path, dev: list[Record]) -> float:
    """Distinct texts rewritten in a second by the model in use, once it is loaded."""
    with chdir(folder):
        rewriter, pairs = Rewriter.load(), list(dict.fromkeys(each[:2] for each in dev))
    start = time.perf_counter()
    rewriter.rewrite_pairs(pairs)
    return len(pairs) / (time.perf_counter() - start)


def measure(name: str, data: Path, programs: dict[str, list[str]], minutes: float, home: Path) -> Iterator[tuple]:
    source, most = locate(data, name)
    train, dev = records(source / "train.jsonl")[:most], records(source / "dev.jsonl")
    for label, program in programs.items():
        folder = home / "-".join(filter(None, [name, label]))
        write_rows(folder / "new/train.jsonl", (record._asdict() for record in train))
        write_rows(folder / "texts.jsonl", ({"instruction": each.instruction, "text": each.text} for each in dev))
        cycle = command(folder, "cycle", "--inbox", "new", "--minutes", minutes, program=program)
        command(folder, "rewrite", "--input", "texts.jsonl", "--output", "predictions.jsonl", program=program)
        counts = count(dev, [row["prediction"] for row in read_rows(folder / "predictions.jsonl")])
        scores, spans = Scores.of(counts)._asdict(), intervals(counts)
        shown = ("{:.1f} ({:.1f} to {:.1f})".format(scores[key], *span) for key, span in spans.items())
        model = " at ".join(filter(None, [cycle.report["train"]["kind"], label]))
        yield (
            "" if label else name,
            model,
            *shown,
            f"{scores['cer']:.1f}",
            f"{cycle.seconds:.0f}",
            f"{apart(speed, folder, dev):,.0f}" if not label else "",
        )
    lookup = count(dev, fit(BASELINE, train).unguarded(dev))
    for model, counts in ("a lookup table", lookup), ("copying", count_copying(dev)):
        yield "", model, *(f"{score:.1f}" for score in Scores.of(counts)), "", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME[-ROWS]")
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each working folder here; it must be new")
    args = parser.parse_args()
    names = args.only or sorted(dev.parent.name for dev in args.data.glob("*/dev.jsonl"))
    if not names or not all((locate(args.data, name)[0] / "dev.jsonl").exists() for name in names):
        parser.error(f"every set needs a folder in {args.data}, with train.jsonl and dev.jsonl")
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists, and a cycle there would build on what it holds")
    with tempfile.TemporaryDirectory() as scratch:
        programs = {"": PROGRAM} | (
            {args.against: checkout(args.against, Path(scratch, "code"))} if args.against else {}
        )
        home = args.keep or Path(scratch, "runs")
        print_table(HEADER, (row for name in names for row in measure(name, args.data, programs, args.minutes, home)))


if __name__ == "__main__":
    main()
