"""A large file is rewritten by several processes, with the result that one would give."""

from pathlib import Path

import pytest
from support.commands import report
from support.sheets import names, save_csv

from bytefalcon.rewriting import assignment


@pytest.mark.slow
def test_workers_agree_with_one_process(names_sheet, monkeypatch):
    save_csv("many.csv", [[text, ""] for seed in range(25) for text, _ in names(200, seed)])
    report("rewrite", "--input", "many.csv", "--output", "alone.csv", "--fill", "--confidence")
    started, in_workers = [], assignment.in_workers
    monkeypatch.setattr(assignment, "in_workers", lambda *inputs: started.append(1) or in_workers(*inputs))
    monkeypatch.setattr(assignment, "usable_workers", lambda: 2)
    monkeypatch.setattr(assignment, "MANY_ROWS", 10)
    report("rewrite", "--input", "many.csv", "--output", "shared.csv", "--fill", "--confidence")
    assert started and Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()
