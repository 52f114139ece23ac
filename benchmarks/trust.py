"""Calibration and the cost of the safeguards, on the folders that `suite.py --keep` leaves.

    python benchmarks trust DATA KEPT

Each folder's model in use is scored on its set's dev file. The marks are those of `rewrite`, with its memory.
"""

import argparse
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from harness import print_table
from suite import locate, records

from bytefalcon import Rewriter
from bytefalcon.evaluation.metrics import Scores, count
from bytefalcon.evaluation.report import trust

HEADER = (
    "set",
    "calibration error",
    "marked, %",
    "unmarked right, %",
    "changes marked, %",
    "unmarked right, %",
    "safeguards: exact match",
    "chrF",
)


def measure(data: Path, folder: Path) -> tuple[object, ...]:
    dev = records(locate(data, folder.name)[0] / "dev.jsonl")
    with chdir(folder):
        rewriter = Rewriter.load()
    pairs = [record.prompt for record in dev]
    proposals = rewriter.propose(pairs)
    on, off = (replace(rewriter, safeguards=is_on).decide(pairs, proposals) for is_on in (True, False))
    guarded, bare = (Scores.of(count(dev, [result.text for result in results])) for results in (on, off))
    found = trust(dev, rewriter.review_pairs(pairs))
    return (
        folder.name,
        f"{found['calibration_error']:.3f}",
        f"{100 * found['for_review'] / len(dev):.0f}",
        found["unmarked_right"] or "",
        f"{100 * found['changes']['for_review'] / max(found['changes']['made'], 1):.0f}",
        found["changes"]["precision"] or "",
        f"{guarded.exact_match - bare.exact_match:+.1f}",
        f"{guarded.chrf - bare.chrf:+.1f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("kept", type=Path)
    args = parser.parse_args()
    print_table(HEADER, (measure(args.data, folder) for folder in sorted(args.kept.glob("*/"))))
