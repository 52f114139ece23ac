"""Do cycles add up? `disflqa` in five parts against all at once, and then a sixth cycle on another task.

python benchmarks/cycles.py DATA [--minutes 5]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import Check, command, print_table, read_rows, verdict, write_rows

PARTS = 5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=5, help="for the five cycles together, and for the one")
    args = parser.parse_args()
    data, table = args.data.resolve(), []
    rows = read_rows(data / "disflqa/train.jsonl")

    def feed(folder: Path, name: str, batch: list[dict], minutes: float) -> float:
        write_rows(folder / f"new/{len(table)}.jsonl", batch)
        promoted = command(folder, "cycle", "--inbox", "new", "--minutes", minutes).report["promoted"]
        dev = command(folder, "eval", "--data", data / "disflqa/dev.jsonl").report
        table.append((name, f"{minutes:g}", "yes" if promoted else "no", dev["exact_match"], dev["chrf"]))
        return dev["exact_match"]

    with tempfile.TemporaryDirectory() as scratch:
        fed, each = Path(scratch, "parts"), args.minutes / PARTS
        once = feed(Path(scratch, "whole"), "all at once", rows, args.minutes)
        for part in range(PARTS):
            batch = rows[len(rows) * part // PARTS : len(rows) * (part + 1) // PARTS]
            five = feed(fed, f"part {part + 1}", batch, each)
        six = feed(fed, "then uagec", read_rows(data / "uagec/train.jsonl"), each)
        other = command(fed, "eval", "--data", data / "uagec/dev.jsonl").report
    print_table(("cycle", "minutes", "promoted", "disflqa exact match", "chrF"), table)
    print(f"On uagec it then has {other['exact_match']}% and {other['chrf']}.\n")
    return verdict(
        [
            Check("five cycles against one", f"{five - once:+.1f}", "at least -2", five - once >= -2),
            Check("after the sixth", f"{six - five:+.1f}", "at least -3", six - five >= -3),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
