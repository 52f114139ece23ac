"""Store a working folder with two tasks, for every later release to open: make_tasks NAME"""

import sys

from support.archives import new_fixture, store_folder
from support.commands import report
from support.sheets import days, names, save_csv


def main(name):
    rows = [[*name, f"{day.day} {day:%b %Y}", day.isoformat()] for name, day in zip(names(30), days(30), strict=True)]
    with new_fixture(f"tasks/{name}") as archive:
        for typed in 12, 20:
            untyped = [[name, "", day, ""] for name, _, day, _ in rows[typed:]]
            save_csv("new/sheet.csv", rows[:typed] + untyped, ("Name", "Name clean", "Date", "Date clean"))
            report("cycle", "--inbox", "new", "--kind", "rules")
        report("rewrite", "--input", "new/sheet.csv", "--output", "filled.csv", "--fill")
        store_folder(archive)


if __name__ == "__main__":
    main(sys.argv[1])
