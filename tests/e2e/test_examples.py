"""What `make demo` runs on."""

import csv
import runpy
from pathlib import Path

import pytest
from support.commands import ROOT, report


@pytest.mark.parametrize(("maker", "made"), [("make_inbox", "inbox/messages.jsonl"), ("make_sheet", "sheet/names.csv")])
def test_an_example_is_what_its_script_writes(maker, made):
    written = runpy.run_path(str(ROOT / f"examples/{maker}.py"))[maker]().encode()
    assert written == (ROOT / "examples" / made).read_bytes()
    assert len(written) < 300_000


def test_the_example_sheet_is_finished_by_a_rule():
    sheet = ROOT / "examples/sheet/names.csv"
    assert report("cycle", "--inbox", sheet.parent)["choice"]["kind"] == "rules"
    assert report("rewrite", "--input", sheet, "--output", "filled.csv", "--fill")["filled"] == 180
    for row in csv.DictReader(Path("filled.csv").read_text().splitlines()):
        assert row["fixed"] == " ".join(" ".join(row["name"].split(",")[::-1]).title().split())
