"""How fast `rewrite` gets through a large file, beside an earlier commit.

    python benchmarks large_files COMMIT [--lines 60000] [--rows 50000]

That commit makes both models from our examples, so the two programs have the same weights. No two texts are the same.
The two take turns, and each has the better of two runs.
"""

import argparse
import csv
import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl
from harness import EXAMPLES, PROGRAM, ROOT, Ran, checkout, command, print_table, read_rows

NAMES = ROOT / "examples/sheet/names.csv"
NOTES = "Oslo", "paid", "call back", "gold", 12.5, 3
ROUNDS = 2


def write_messages(path: Path, lines: int) -> None:
    """Each is the start of one message and the end of another."""
    messages, draw, made = [row["text"].split() for row in read_rows(EXAMPLES)], random.Random(0), dict[str, None]()
    while len(made) < lines:
        first, second = draw.sample(messages, 2)
        made[" ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])] = None
    path.write_text("".join(f"{line}\n" for line in made), encoding="utf-8")


def write_names(stem: Path, rows: int, more_columns: int) -> None:
    """As a CSV file and as a workbook."""
    with NAMES.open(newline="", encoding="utf-8") as file:
        parts = [row["name"].split(", ") for row in csv.DictReader(file) if ", " in row["name"]]
    draw, table = random.Random(0), [["id", "name", "fixed", *(f"note {at}" for at in range(more_columns))]]
    for at in range(rows):
        surname = draw.choice(parts)[0].lower() + "".join(draw.choices("aeilnorst", k=4))
        table.append([at, f"{surname}, {draw.choice(parts)[1].lower()}", None, *draw.choices(NOTES, k=more_columns)])
    with stem.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save(stem.with_suffix(".xlsx"))


def rewrite(home: Path, kind: str, name: str, program: list[str]) -> Ran:
    """In a copy of the working folder, which remembers what was written."""
    with tempfile.TemporaryDirectory() as folder, (home / "notes.log").open("ab") as notes:
        shutil.copytree(home / kind, folder, dirs_exist_ok=True)
        words = ["rewrite", "--input", home / name, "--output", name, *(["--fill"] if kind == "rules" else [])]
        return command(Path(folder), *words, program=program, notes=notes)


def measure(home: Path, args: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    earlier = checkout(args.commit, home / "code")
    write_messages(home / "messages.txt", args.lines)
    write_names(home / "4-columns", args.rows, 1)
    write_names(home / "12-columns", args.rows, 9)
    lessons = {"editor": [EXAMPLES.parent, "--additional-steps", 300], "rules": [NAMES.parent]}
    for kind, words in lessons.items():
        (home / kind).mkdir()
        command(home / kind, "cycle", "--kind", kind, "--inbox", *words, program=earlier)
    for name in "messages.txt", "4-columns.csv", "4-columns.xlsx", "12-columns.xlsx":
        kind, count = ("editor", args.lines) if name == "messages.txt" else ("rules", args.rows)
        rounds = [[rewrite(home, kind, name, program) for program in (PROGRAM, earlier)] for _ in range(ROUNDS)]
        now, before = (min(runs, key=lambda ran: ran.seconds) for runs in zip(*rounds, strict=True))
        rates = (f"{count / ran.seconds:,.0f}" for ran in (now, before))
        yield name, kind, *rates, f"{before.seconds / now.seconds:.1f}", f"{now.megabytes:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("--lines", type=int, default=60_000)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the files and the models here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (home := (args.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        header = "file", "model", "rows a second", f"at {args.commit}", "ratio", "peak MB of a process"
        print_table(header, measure(home, args))


if __name__ == "__main__":
    main()
