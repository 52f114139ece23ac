"""How fast the log-linear transducer learns, by the size of the corpus, and how fast it rewrites.

python benchmarks/loglinear.py DATA [--only NAME ...]
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from harness import print_table
from suite import records

from bytefalcon.evaluation.held_out import fit
from bytefalcon.learners.loglinear import MOST_CHARACTERS
from bytefalcon.runtime.records import sample, size

HEADER = "set", "characters", "seconds to learn", "for each 100,000", "words a second", "with safeguards"


def measure(folder: Path) -> Iterator[tuple]:
    whole = list(sample(records(folder / "train.jsonl"), most_characters=MOST_CHARACTERS))
    pairs = list(dict.fromkeys(record[:2] for record in records(folder / "dev.jsonl")))
    words = sum(len(text.split()) for _, text in pairs)
    fit("loglinear", whole[:50])  # The language's list is read once.
    for share in 16, 4, 1:
        train, start = whole[: len(whole) // share], time.perf_counter()
        rewriter = fit("loglinear", train).rewriter
        learned = time.perf_counter()
        rewriter.model.propose(pairs)
        proposed = time.perf_counter()
        rewriter.rewrite_pairs(pairs)
        rates = (f"{words / seconds:,.0f}" for seconds in (proposed - learned, time.perf_counter() - proposed))
        characters = sum(map(size, train))
        yield (
            folder.name,
            f"{characters:,}",
            f"{learned - start:.1f}",
            f"{(learned - start) / characters * 1e5:.1f}",
            *rates,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=["ocr_sotu", "itn_en", "hist_sl"], metavar="NAME")
    args = parser.parse_args()
    print_table(HEADER, (row for name in args.only for row in measure(args.data / name)))


if __name__ == "__main__":
    main()
