"""Store a working folder with edited and filled sheets, for every later release to open: make_sheets NAME"""

import sys

from support.archives import new_fixture, store_folder
from support.commands import report, write_jsonl
from support.sheets import half_typed, save_csv


def main(name):
    with new_fixture(f"sheets/{name}") as archive:
        save_csv("new/bare.csv", [[1, "bo li ", "Bo Li"], [2, "eva ito ", ""], [3, "al ng", "Wrong"]], header=None)
        report("sync-data", "--inbox", "new", "--columns", "2,3")
        save_csv("new/names.csv", half_typed())
        save_csv("new/undone.csv", [["zq zq", "Zq Zq"]])
        write_jsonl("new/correction-1.jsonl", [{"text": "al ng", "output": "Al Ng"}])
        report("sync-data", "--inbox", "new/names.csv")
        report("cycle", "--inbox", "new", "--kind", "rules")
        report("sync-data", "--undo", "new/undone.csv")
        report("rewrite", "--input", "new/names.csv", "--output", "filled.csv", "--fill")
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
