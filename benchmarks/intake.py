"""Time `sync-data` and then `pack`, each in a process of its own, on synthetic rows.

    python benchmarks intake [--rows 1000000]

The temporary folder needs about 2 GB for a million rows.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Check, Report, command, print_table, verdict, write_rows

ADDED_ROWS = 1000


class Run(NamedTuple):
    sync: float
    pack: float
    megabytes: float

    @property
    def seconds(self) -> float:
        return self.sync + self.pack


def made_up(rows: int, seed: int) -> Iterator[Report]:
    """Distinct rows of about 160 bytes."""
    draw = random.Random(seed)
    words = ["".join(draw.choices("etaoinshrdlué", k=draw.randint(2, 7))) for _ in range(5000)]
    for number in range(rows):
        said = f"{' '.join(draw.choices(words, k=10))} {seed}-{number}"
        yield {"instruction": "Tidy the sentence.", "text": f"um {said}", "output": f"{said.capitalize()}."}


def sync_and_pack(folder: Path, expected_rows: int) -> Run:
    sync, sync_peak, report = command(folder, "sync-data", "--inbox", "new")
    assert report["unique_rows"] == expected_rows
    pack, pack_peak, _ = command(folder, "pack")
    return Run(sync, pack, max(sync_peak, pack_peak))


def first_run(folder: Path, rows: int) -> Run:
    write_rows(folder / "new/first.jsonl", made_up(rows, seed=1))
    command(folder, "tokenizer")
    return sync_and_pack(folder, rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "whole")
        tenth = first_run(Path(scratch, "tenth"), rows // 10)
        whole = first_run(folder, rows)
        write_rows(folder / "new/more.jsonl", made_up(ADDED_ROWS, seed=2))
        added = sync_and_pack(folder, rows + ADDED_ROWS)
        unchanged = sync_and_pack(folder, rows + ADDED_ROWS)

    runs = {
        f"{rows // 10:,} rows": tenth,
        f"{rows:,} rows": whole,
        f"{ADDED_ROWS:,} more": added,
        "unchanged inbox": unchanged,
    }
    print_table(
        ("run", "sync s", "pack s", "peak MB"),
        [(name, f"{run.sync:.2f}", f"{run.pack:.2f}", f"{run.megabytes:.0f}") for name, run in runs.items()],
    )

    peak, speed = max(run.megabytes for run in runs.values()), rows / whole.seconds
    growth = whole.seconds / tenth.seconds
    adding, idling = added.seconds / whole.seconds, unchanged.seconds / whole.seconds
    checks = [
        Check("peak MB", f"{peak:.0f}", "under 500", peak < 500),
        Check("rows a second", f"{speed:,.0f}", "at least 20,000", speed >= 20_000),
        Check("time for ten times the rows", f"{growth:.1f}x", "at most 12x", growth <= 12),
        Check("adding rows, of the first run", f"{adding:.1%}", "under a third", adding < 1 / 3),
        Check("unchanged inbox, of the first run", f"{idling:.1%}", "under a twentieth", idling < 1 / 20),
    ]
    return verdict(checks)


if __name__ == "__main__":
    sys.exit(main())
