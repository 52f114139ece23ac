"""Whether the default rate suits the larger writers: a few steps on plain text at each of several.

    python benchmarks/rates.py DATA [--sizes 20m 60m] [--rates 1.5e-3 3e-3 6e-3] [--steps 50] [--flags=FLAGS]

The text is the `output` side of DATA/bible_long. Muon's rate and the embeddings' follow the one that is given.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from harness import command, print_table
from plain_text import text_workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("--sizes", nargs="+", default=["20m", "60m"])
    add("--rates", nargs="+", type=float, default=[1.5e-3, 3e-3, 6e-3])
    add("--steps", type=int, default=50)
    add("--flags", type=shlex.split, default=[], help="more for `train`, such as a smaller --batch-size")
    args = parser.parse_args()

    def loss(size: str, rate: float) -> str:
        with tempfile.TemporaryDirectory() as run:
            words = f"train --size {size} --learning-rate {rate} --max-steps {args.steps} --eval-every 0".split()
            report = command(folder, *words, "--eval-batches", 4, "--output", run, *args.flags).report
        return f"{report['validation_loss']:.3f}"

    with tempfile.TemporaryDirectory() as scratch:
        text_workspace(folder := Path(scratch), args.data)
        command(folder, "pack")
        rows = ((size, *(loss(size, rate) for rate in args.rates)) for size in args.sizes)
        print_table(("validation loss", *(f"{rate:g}" for rate in args.rates)), rows)


if __name__ == "__main__":
    main()
