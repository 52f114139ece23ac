"""One plain `cycle` on each training file, and flan-t5-small fine-tuned for as long, both scored on the dev file.

    python benchmarks/quality.py DATA [--only NAME[=MINUTES] ...] [--keep DIR] [--no-peer]

DATA holds disflqa/, uagec/ and bible_long/, each with train.jsonl and dev.jsonl. Each side of a trial gets ten
minutes unless told otherwise, so all of it takes over two hours.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Check, Report, apart, command, print_table, read_rows, verdict, write_rows

SCORES = "exact_match", "chrf"


class Trial(NamedTuple):
    corpus: str
    exact_match: float = 0  # The aims, besides beating copying and the peer.
    chrf: float = 0
    rows: int | None = None
    writer: bool = False  # It is scored with no threshold, and the peer is not run again.


TRIALS = {
    "disflqa": Trial("disflqa"),
    "disflqa-2000": Trial("disflqa", rows=2000),
    "disflqa-500": Trial("disflqa", rows=500),
    "uagec": Trial("uagec", exact_match=62),
    "bible_long": Trial("bible_long", chrf=88),
    "disflqa-writer": Trial("disflqa", exact_match=50, writer=True),
    "bible_long-writer": Trial("bible_long", writer=True),
}


def peer(*inputs: object) -> Report:
    from pretrained import fine_tuned  # Torch stays out of this process, whose memory a child would be charged for.

    return fine_tuned(*inputs)


def row(name: str, model: str, parameters: int, steps: int, scores: Report) -> tuple[str, ...]:
    shown = ("{:.1f} ({:.1f} to {:.1f})".format(scores[key], *scores["intervals"][key]) for key in SCORES)
    return name, f"{model}, {parameters / 1e6:.1f}M, {steps:,} steps", *shown


def checks_of(name: str, ours: Report, theirs: Report | None) -> Iterator[Check]:
    for key in SCORES:
        if aim := getattr(TRIALS[name], key):
            yield Check(f"{name} {key}", ours[key], f"at least {aim}", ours[key] >= aim)
        if theirs:
            yield Check(f"{name} {key}", ours[key], f"the peer's {theirs[key]}", ours[key] >= theirs[key])
    copy = ours["copy"]
    told = "above copying's {chrf} (its exact match is {exact_match})".format(**copy)
    yield Check(f"{name} chrf", ours["chrf"], told, ours["chrf"] > copy["chrf"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=list(TRIALS), help=", ".join(TRIALS))
    parser.add_argument("--keep", type=Path, help="leave each working folder here, for the other benchmarks")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()

    table, checks = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name, _, given in (word.partition("=") for word in args.only):
            trial, folder, minutes = TRIALS[name], Path(args.keep or scratch, name), float(given or 10)
            dev = args.data.resolve() / trial.corpus / "dev.jsonl"
            write_rows(folder / "new/train.jsonl", train := read_rows(dev.with_stem("train"))[: trial.rows])
            cycle = command(folder, "cycle", "--inbox", "new", "--minutes", minutes, *["--kind=writer"] * trial.writer)
            trained = cycle.report["train"]
            ours = command(folder, "eval", "--data", dev, *["--min-confidence=0"] * trial.writer).report
            cost = f"{cycle.seconds / 60:.1f}", f"{cycle.megabytes:.0f}"
            table.append((*row(name, trained["kind"], trained["parameters"]["total"], trained["step"], ours), *cost))
            theirs = None if trial.writer or args.no_peer else apart(peer, train, read_rows(dev), 60 * minutes)
            if theirs:
                table.append((*row("", "flan-t5-small", theirs["parameters"], theirs["steps"], theirs), minutes, ""))
            checks += checks_of(name, ours, theirs)
    print_table(("trial", "model", "exact match", "chrF", "minutes", "peak MB"), table)
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
