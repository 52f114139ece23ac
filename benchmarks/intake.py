"""Time `sync-data` and then `pack`, each in a process of its own, on synthetic rows.

    python benchmarks/intake.py [--rows 1000000]

Exits with 1 if a target is missed. The temporary folder needs about 2 GB for a million rows.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROGRAM = [sys.executable, str(Path(__file__).resolve().parent.parent / "bytefalcon.py")]
ADDED_ROWS = 1000


class Run(NamedTuple):
    sync: float
    pack: float
    megabytes: float

    @property
    def seconds(self) -> float:
        return self.sync + self.pack


def write_rows(path: Path, rows: int, seed: int) -> None:
    """Distinct rows of about 160 bytes, in a file that is not so new that a sync waits for it."""
    draw = random.Random(seed)
    words = ["".join(draw.choices("etaoinshrdlué", k=draw.randint(2, 7))) for _ in range(5000)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for number in range(rows):
            said = f"{' '.join(draw.choices(words, k=10))} {seed}-{number}"
            row = {
                "instruction": "Tidy the sentence.",
                "text": f"um {said}",
                "output": f"{said.capitalize()}.",
            }
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
    os.utime(path, (time.time() - 60,) * 2)


def command(folder: Path, *words: str) -> tuple[float, float, dict]:
    """Seconds, peak megabytes and the report."""
    start = time.perf_counter()
    with subprocess.Popen([*PROGRAM, *words], cwd=folder, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{words[0]} failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, megabytes, json.loads(output)


def sync_and_pack(folder: Path, expected_rows: int) -> Run:
    sync, sync_peak, report = command(folder, "sync-data", "--inbox", "new")
    assert report["unique_rows"] == expected_rows
    pack, pack_peak, _ = command(folder, "pack")
    return Run(sync, pack, max(sync_peak, pack_peak))


def first_run(folder: Path, rows: int) -> Run:
    write_rows(folder / "new/first.jsonl", rows, seed=1)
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
        write_rows(folder / "new/more.jsonl", ADDED_ROWS, seed=2)
        added = sync_and_pack(folder, rows + ADDED_ROWS)
        unchanged = sync_and_pack(folder, rows + ADDED_ROWS)

    runs = {
        f"{rows // 10:,} rows": tenth,
        f"{rows:,} rows": whole,
        f"{ADDED_ROWS:,} more": added,
        "unchanged inbox": unchanged,
    }
    print("| run | sync s | pack s | total s | peak MB |\n| --- | ---: | ---: | ---: | ---: |")
    for name, run in runs.items():
        print(f"| {name} | {run.sync:.2f} | {run.pack:.2f} | {run.seconds:.2f} | {run.megabytes:.0f} |")

    peak, speed = max(run.megabytes for run in runs.values()), rows / whole.seconds
    growth = whole.seconds / tenth.seconds
    adding, idling = added.seconds / whole.seconds, unchanged.seconds / whole.seconds
    checks = [
        ("peak MB", f"{peak:.0f}", "under 500", peak < 500),
        ("rows a second", f"{speed:,.0f}", "at least 20,000", speed >= 20_000),
        ("time for ten times the rows", f"{growth:.1f}x", "at most 12x", growth <= 12),
        ("adding rows, of the first run", f"{adding:.1%}", "under a third", adding < 1 / 3),
        ("unchanged inbox, of the first run", f"{idling:.1%}", "under a twentieth", idling < 1 / 20),
    ]
    print("\n| measure | value | target | met |\n| --- | ---: | --- | --- |")
    for name, value, target, met in checks:
        print(f"| {name} | {value} | {target} | {'yes' if met else 'NO'} |")
    return 0 if all(met for *_, met in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
