"""A cycle on every set in a folder, scored on its dev file beside copying and a lookup table.

    python benchmarks suite DATA [--only NAME ...] [--minutes 2] [--flags=FLAGS] [--against COMMIT]

A set is a folder of DATA with train.jsonl and dev.jsonl. NAME~100 is a random sample of 100 of its training rows,
and NAME-100 the first 100, which in a sorted file are all alike. With --minutes 0, the cycles are given no budget.
With --against or --peer, those take their turns on each set too, and all are scored by this checkout.
"""

import argparse
import random
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path

from harness import PROGRAM, apart, checkout, command, print_table, read_rows, write_rows

from bytefalcon import Rewriter
from bytefalcon.evaluation.held_out import fit
from bytefalcon.evaluation.metrics import Scores, count, intervals
from bytefalcon.formats.reading import restored
from bytefalcon.learners import BASELINE
from bytefalcon.runtime.records import Record
from bytefalcon.text.stripping import stripped

HEADER = "set", "model", "exact match", "chrF", "CER", "cycle, s", "peak MB", "texts a second"


def records(path: Path) -> list[Record]:
    return [Record(row.get("instruction", ""), row["text"], row["output"]) for row in read_rows(path)]


def locate(data: Path, name: str) -> tuple[Path, int | None]:
    stem, _, rows = name.replace("~", "-").rpartition("-")
    return (
        (data / name[: len(stem)], int(rows))
        if rows.isdecimal() and not (data / name).exists()
        else (data / name, None)
    )


def rewritten(folder: Path, dev: list[Record], model: Path | None = None) -> tuple[list[str], float]:
    """By default by the model in use. With the distinct texts that it did in a second, once it was loaded."""
    with chdir(folder):
        rewriter, pairs = Rewriter.load(model), [record.prompt for record in dev]
    rewriter.rewrite("A first text.")
    start = time.perf_counter()
    return [result.text for result in rewriter.rewrite_pairs(pairs)], len(set(pairs)) / (time.perf_counter() - start)


def by_peer(*inputs: object) -> list[str]:
    from fine_tuning import fine_tuned  # Torch stays out of this process, whose memory a child would be charged for.

    return fine_tuned(*inputs)


def scored(dev: list[Record], outputs: Sequence[str]) -> list[str]:
    counts = count(dev, outputs)
    scores = Scores.of(counts)._asdict()
    shown = ("{:.1f} ({:.1f} to {:.1f})".format(scores[key], *span) for key, span in intervals(counts).items())
    return [*shown, f"{scores['cer']:.1f}"]


def write_inbox(folder: Path, train: list[Record], rest: list[Record], args: argparse.Namespace) -> list[str]:
    """Returns the flags that go with it."""
    (folder / "new").mkdir(parents=True)
    if args.restore:
        (folder / "new/clean.txt").write_text("\n".join(record.output for record in train), encoding="utf-8")
        return ["--restore", ",".join(args.restore), "--instruction", train[0].instruction]
    write_rows(folder / "new/train.jsonl", (record._asdict() for record in train))
    if args.unlabelled:
        write_rows(folder / "new/rest.jsonl", (record._asdict() | {"output": None} for record in rest))
    if args.clean:
        (folder / "clean.txt").write_text("\n".join(record.output for record in rest), encoding="utf-8")
    return ["--words", "clean.txt"] if args.clean else []


def measure(name: str, args: argparse.Namespace, programs: dict[str, list[str]], home: Path) -> Iterator[tuple]:
    source, most = locate(args.data, name)
    whole, dev = records(source / "train.jsonl"), records(source / "dev.jsonl")[: args.dev_rows]
    if args.restore:
        whole, dev = (
            [r._replace(text=stripped(r.output, args.restore).strip()) for r in side] for side in (whole, dev)
        )
    if most and "~" in name:
        sampled = random.Random(most).sample(range(len(whole)), most)
        whole = [whole[at] for at in dict.fromkeys([*sampled, *range(len(whole))])]
    train, budget = whole[:most], ["--minutes", args.minutes] if args.minutes else []
    for label, program in programs.items():
        folder = home / "-".join(filter(None, [name, label]))
        flags = [*args.flags, *write_inbox(folder, train, whole[len(train) :], args)]
        cycle = command(folder, "cycle", "--inbox", "new", *budget, *flags, program=program)
        outputs, speed = apart(rewritten, folder, dev)
        model = " at ".join(filter(None, [cycle.report["train"]["kind"], label]))
        cost = f"{cycle.seconds:.0f}", f"{cycle.megabytes:,.0f}", "" if label else f"{speed:,.0f}"
        yield "" if label else name, model, *scored(dev, outputs), *cost
        for teacher in folder.glob("runs/.teacher-*/final"):
            outputs, speed = apart(rewritten, folder, dev, teacher.resolve())
            yield "", "its teacher", *scored(dev, outputs), "", "", f"{speed:,.0f}"
    others = {"a lookup table": fit(BASELINE, train).unguarded(dev), "copying": [record.text for record in dev]}
    peers = {peer: apart(by_peer, peer, train, dev, 60 * args.minutes) for peer in args.peer}
    yield from (("", model, *scored(dev, outputs), "", "", "") for model, outputs in (peers | others).items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("--only", nargs="+", metavar="NAME[-ROWS]")
    add("--minutes", type=float, default=2)
    add("--flags", type=shlex.split, default=[], help="more for the cycle, as in --flags=--base")
    add("--unlabelled", action="store_true", help="give it the texts of the other training rows too")
    add("--clean", action="store_true", help="give it the outputs of the other training rows as --words")
    add("--restore", type=restored, metavar="WHAT", help="give it only the outputs, and make the dev texts likewise")
    add("--dev-rows", type=int, metavar="N", help="score only the first of them")
    add("--against", metavar="COMMIT")
    add("--peer", nargs="+", default=[], metavar="NAME", help="encoder-decoders to download, and fine-tune for as long")
    add("--keep", type=Path, metavar="DIR", help="leave each working folder here")
    args = parser.parse_args()
    names = args.only or sorted(dev.parent.name for dev in args.data.glob("*/dev.jsonl"))
    if not names or not all((locate(args.data, name)[0] / "dev.jsonl").exists() for name in names):
        parser.error(f"every set needs a folder in {args.data}, with train.jsonl and dev.jsonl")
    if args.keep and (taken := [name for name in names if (args.keep / name).exists()]):
        parser.error(f"{args.keep / taken[0]} exists, and a cycle there would build on what it holds")
    with tempfile.TemporaryDirectory() as scratch:
        programs = {"": PROGRAM}
        if args.against:
            programs[args.against] = checkout(args.against, Path(scratch, "code"))
        home = args.keep or Path(scratch, "runs")
        print_table(HEADER, (row for name in names for row in measure(name, args, programs, home)))


if __name__ == "__main__":
    main()
