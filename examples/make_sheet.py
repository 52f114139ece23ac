"""Write examples/sheet/names.csv: made-up names in three untidy shapes, with the first twenty put right."""

import csv
import io
import random
from pathlib import Path

SEED, ROWS, FILLED = 0, 200, 20
FIRST = "Ada Amir Bea Chen Dara Elin Femi Hugo Ines Jonas Kaito Lena Mina Noor Omar Pia Rafa Sana Teo Zofia"
LAST = "Abara Berg Costa Dahl Eze Ferro Gupta Haddad Ito Jovic Kaya Lund Moreau Novak Okafor Park Quist Rossi"
SHAPES = "{last}, {first}", "{first} {last}", "  {first}  {last}"


def make_sheet() -> str:
    rng, sheet = random.Random(SEED), io.StringIO()
    people = rng.sample([(first, last) for first in FIRST.split() for last in LAST.split()], ROWS)
    rows = csv.writer(sheet, lineterminator="\n")
    rows.writerow(["id", "name", "fixed"])
    for number, (first, last) in enumerate(people, 1):
        typed = rng.choice([str, str.lower, str.upper])(rng.choice(SHAPES).format(first=first, last=last))
        rows.writerow([number, typed, f"{first} {last}" if number <= FILLED else ""])
    return sheet.getvalue()


if __name__ == "__main__":
    (Path(__file__).parent / "sheet/names.csv").write_bytes(make_sheet().encode())
