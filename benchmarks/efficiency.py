"""How much of the CPU's matmul peak training reaches, what long rows cost, and whether memory follows the corpus.

    python benchmarks/efficiency.py [--dtype bf16]

The figures are those of `bytefalcon benchmark`, with as many tokens in a step as `train` takes.
The peak drifts on a shared machine, so every size is held to the best one of the whole run.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import Check, Report, command, print_table, verdict, write_rows
from intake import made_up

# Size, rows and their length, and the share of the peak that is aimed at.
TRIALS = ("1m", 16, 128, 55), ("20m", 12, 512, 70), ("60m", 24, 512, 70), ("60m", 3, 4096, 0), ("60m", 1, 4096, 0)
CORPORA = 10_000, 200_000


def memory_for(folder: Path, rows: int) -> float:
    write_rows(folder / "rewrite.jsonl", made_up(rows, seed=1))
    command(folder, "pack")
    return command(folder, "train", "--size", "1m", "--max-steps", 20, "--device", "cpu").megabytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="fp32", choices=("fp32", "bf16"))
    dtype = parser.parse_args().dtype
    found: list[Report] = []
    with tempfile.TemporaryDirectory() as scratch:
        for size, rows, length, target in TRIALS:
            flags = f"--size {size} --batch-size {rows} --context-length {length} --dtype {dtype} --device cpu"
            steps = 40 if size == "1m" else 3 if target else 1
            words = f"benchmark {flags} --warmup 2 --steps {steps}".split()
            found.append(command(Path(scratch), *words).report)
        small, large = (memory_for(Path(scratch, str(rows)), rows) for rows in CORPORA)
    peak, table, checks = max(report["peak_flops"] for report in found), [], []
    for (size, rows, length, target), report in zip(TRIALS, found, strict=True):
        speed, mfu = report["tokens_per_second"], report["mfu"] * report["peak_flops"] / peak
        table.append(
            (size, f"{rows} x {length}", f"{speed:,.0f}", f"{peak / 1e9:.0f}", f"{mfu:.0f}", report["peak_gib"])
        )
        if target:
            checks.append(Check(f"MFU at {size}", f"{mfu:.1f}%", f"{target}%", mfu >= target))
    print_table(("size", "step", "tokens a second", "peak GFLOP/s", "MFU %", "GiB"), table)
    cost, memory = found[2]["tokens_per_second"] / found[3]["tokens_per_second"], found[4]["peak_gib"] * 2**30 / 1e9
    growth = f"{small:.0f} MB, then {large:.0f} MB"
    return verdict(
        [
            *checks,
            Check("cost of a token in 4,096-byte rows, to 512", f"{cost:.2f}x", "at most 1.3x", cost <= 1.3),
            Check("memory for one such row", f"{memory:.2f} GB", "under 4 GB", memory < 4),
            Check("memory, for a corpus and 20 times that", growth, "within a tenth", large < 1.1 * small),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
