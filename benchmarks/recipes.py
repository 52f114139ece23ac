"""What each recipe is worth at equal time: a 1m writer on the `output` side of DATA/bible_long, as plain text.

    python benchmarks recipes DATA [--minutes 0.5] [--at-once 2]

Each trial has one thread. The defaults are run with three seeds, to show how much of a difference is noise.
"""

import argparse
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import command, print_table
from plain_text import text_workspace

TRIALS = (
    "",
    "--optimizer adamw",
    "--optimizer sgd",
    "--cautious-decay",
    "--falling-decay",
    "--schedule cosine",
    "--schedule linear",
    "--seed 1",
    "--z-loss 1e-4",
    "--stages 0:batch=0.5;0.5:batch=1",
    "--stages 0:context=256;0.7:",
    "--stages 0:window=64;0.7:",
    "--mtp-loss-weight 0.3",
    "--mtp-loss-weight 0.3 --mtp-heads 2 --stages 0.5:mtp=0",
    "--scheduled-sampling 0.1",
    "--experts 4",
    "--learn 1000",
    "--seed 2",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=0.5)
    parser.add_argument("--at-once", type=int, default=2)
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    def trial(flags: str) -> tuple[str, int, str]:
        folder, words = Path(shutil.copytree(base, tempfile.mkdtemp(dir=scratch), dirs_exist_ok=True)), flags.split()
        if "--learn" in words:
            command(folder, "tokenizer", *words)
            words.clear()
        command(folder, "pack")
        steps = command(
            folder, "train", "--size", "1m", "--minutes", args.minutes, "--eval-every", 0, "--eval-batches", 1, *words
        ).report["step"]
        return flags or "the defaults", steps, f"{command(folder, 'eval', '--data', dev).report['bits_per_byte']:.3f}"

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.at_once) as pool:
        dev = text_workspace(base := Path(scratch, "base"), args.data)
        print_table(("flags", "steps", "bits per byte"), list(pool.map(trial, TRIALS)))


if __name__ == "__main__":
    main()
