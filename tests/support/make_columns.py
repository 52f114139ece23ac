"""Store a working folder with quick learners together and a list, for every later release to open: make_columns NAME"""

import sys
from pathlib import Path

from support.archives import new_fixture, store_folder
from support.commands import report
from support.sheets import FIRMS, payees, save_csv


def main(name):
    untyped = [text for text, _ in payees(20, seed=1)] + ["STONEBRIGDE", "Berg, Ada (late)"]
    with new_fixture(f"columns/{name}") as archive:
        save_csv("new/payees.csv", payees(30) + [[text, ""] for text in untyped])
        Path("firms.txt").write_text("\n".join([*FIRMS, "Stonebridge"]))
        assert report("cycle", "--inbox", "new", "--words", "firms.txt")["choice"]["kind"] == "together"
        Path("firms.txt").unlink()
        report("rewrite", "--input", "new/payees.csv", "--output", "filled.csv", "--fill")
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
