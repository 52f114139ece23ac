"""One plain `cycle` on each training file, then `eval` on its dev file.

    python benchmarks/quality.py DATA [--only NAME ...] [--keep DIR]

DATA holds disflqa/, uagec/ and bible_long/, each with train.jsonl and dev.jsonl. All of it takes 45 minutes.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness import Check, Report, command, print_table, read_rows, verdict, write_rows


class Trial(NamedTuple):
    corpus: str
    exact_match: float  # The targets. Whatever they are, chrF must be above copying's.
    chrf: float
    flags: str = "--minutes 10"
    rows: int | None = None


TRIALS = {
    "disflqa": Trial("disflqa", 58, 93.0),
    "uagec": Trial("uagec", 60, 96.8),
    "bible_long": Trial("bible_long", 0, 86.0),
    "disflqa-500": Trial("disflqa", 0, 0, "--minutes 2", rows=500),
    "disflqa-writer": Trial("disflqa", 40, 0, "--minutes 10 --kind writer"),
}


def shown(scores: Report, name: str) -> str:
    low, high = scores["intervals"][name]
    return f"{scores[name]:.1f} ({low:.1f} to {high:.1f})"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--keep", type=Path, help="leave each working folder here, for the other benchmarks")
    args = parser.parse_args()

    table, checks = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only:
            trial, folder = TRIALS[name], Path(args.keep or scratch, name)
            corpus = args.data.resolve() / trial.corpus
            folder.mkdir(parents=True)
            write_rows(folder / "new/train.jsonl", read_rows(corpus / "train.jsonl")[: trial.rows])
            cycle = command(folder, "cycle", "--inbox", "new", *trial.flags.split())
            trained, dev = cycle.report["train"], command(folder, "eval", "--data", corpus / "dev.jsonl").report
            model = f"{trained['kind']}, {trained['parameters']['total'] / 1e6:.1f}M, {trained['step']:,} steps"
            scores = shown(dev, "exact_match"), shown(dev, "chrf"), "{exact_match} / {chrf}".format(**dev["copy"])
            table.append((name, model, *scores, f"{cycle.seconds / 60:.1f}", f"{cycle.megabytes:.0f}"))
            print(*table[-1], sep=", ", file=sys.stderr)
            for score in "exact_match", "chrf":
                if target := getattr(trial, score):
                    checks.append(Check(f"{name} {score}", dev[score], f"at least {target}", dev[score] >= target))
            gain = dev["chrf"] - dev["copy"]["chrf"]
            checks.append(Check(f"{name} chrf over copying", f"{gain:+.2f}", "above 0", gain > 0))
    print_table(("trial", "model", "exact match", "chrF", "copying", "minutes", "peak MB"), table)
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
