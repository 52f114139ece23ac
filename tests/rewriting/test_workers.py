"""A rewriter in other processes gives the result that it gives here."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas
import pytest
from support.commands import ROOT, report, write_jsonl
from support.sheets import names, save_csv
from support.toys import fillers

from bytefalcon import Rewriter
from bytefalcon.rewriting import assignment, workers

TAUGHT = {"text": "red um cat", "output": "as the user wants it"}


@pytest.fixture
def shared_out(monkeypatch):
    """Call it, and two workers take all but the first chunk. It returns a list that shows whether they did."""

    def install():
        started, in_workers = [], assignment.in_workers
        monkeypatch.setattr(assignment, "in_workers", lambda *inputs: started.append(1) or in_workers(*inputs))
        monkeypatch.setattr(assignment, "useful_workers", lambda *seconds: 2)
        return started

    monkeypatch.setattr(assignment, "useful_workers", lambda *seconds: 0)
    return install


@pytest.mark.slow
def test_workers_agree_with_one_process(names_sheet, shared_out):
    save_csv("many.csv", [[text, ""] for seed in range(25) for text, _ in names(200, seed)])
    report("rewrite", "--input", "many.csv", "--output", "alone.csv", "--fill", "--confidence")
    started = shared_out()
    report("rewrite", "--input", "many.csv", "--output", "shared.csv", "--fill", "--confidence")
    assert started and Path("shared.csv").read_bytes() == Path("alone.csv").read_bytes()


@pytest.mark.slow
def test_a_network_and_its_memory_reach_the_workers(trained, shared_out):
    trained("editor")
    write_jsonl("new/more.jsonl", [TAUGHT])
    report("sync-data", "--inbox", "new")
    Path("many.txt").write_text("".join(row["text"] + "\n" for row in [*fillers(1500, seed=3), TAUGHT]))
    report("rewrite", "--input", "many.txt", "--output", "alone.txt")
    started = shared_out()
    report("rewrite", "--input", "many.txt", "--output", "shared.txt")
    assert started and Path("shared.txt").read_text() == Path("alone.txt").read_text()
    assert Path("shared.txt").read_text().endswith("as the user wants it\n")


@pytest.mark.parametrize(
    ("seconds", "feeding", "free", "count"),
    [(5, 1, 99, 0), (10, 1, 99, 3), (999, 1, 99, 16), (999, 1, 2.5, 2), (999, 250, 99, 4)],
)
def test_workers_follow_the_work_the_cores_and_the_memory(monkeypatch, seconds, feeding, free, count):
    monkeypatch.setattr(workers, "usable_cores", lambda: 16)
    monkeypatch.setattr(workers, "usable_memory", lambda: int(free * workers.psutil.Process().memory_info().rss))
    assert workers.useful_workers(seconds, seconds_to_start=2, seconds_to_feed=feeding) == count


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lookup", "loglinear", "editor", "writer", "transducer", "pretrained"])
def test_a_pickled_rewriter_needs_no_file_of_its_working_folder(trained, kind, folder):
    if kind in ("lookup", "loglinear"):
        write_jsonl("new/first.jsonl", fillers(60))
        report("cycle", "--inbox", "new", "--kind", kind)
    else:
        trained(kind)
    for output in "at first", TAUGHT["output"]:
        write_jsonl(f"new/{output}.jsonl", [TAUGHT | {"output": output}])
        report("sync-data", "--inbox", "new")
    rewriter, texts = Rewriter.load(), [TAUGHT["text"], *(row["text"] for row in fillers(10, seed=8))]
    rewriter.min_confidence = 0.1
    wanted, pickled = rewriter.rewrite(texts), pickle.dumps(rewriter)
    for entry in folder.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    shipped = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    assert (shipped.rewrite(texts), shipped.min_confidence) == (wanted, 0.1)
    assert wanted[0] == TAUGHT["output"]


@pytest.mark.slow
def test_the_manuals_recipe_runs_on_a_local_cluster(names_sheet):
    write_jsonl("new/more.jsonl", [TAUGHT])
    report("sync-data", "--inbox", "new")
    Path("messages").mkdir()
    parts = [[TAUGHT["text"], *(text for text, _ in names(50, seed))] for seed in range(3)]
    for number, texts in enumerate(parts):
        pandas.DataFrame({"text": texts}).to_parquet(f"messages/{number}.parquet")
    manual = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    Path("recipe.py").write_text(
        next(code for code in re.findall(r"(?s)```python\n(.*?)```", manual) if "dask" in code)
    )
    subprocess.run([sys.executable, "recipe.py"], check=True, env=os.environ | {"PYTHONPATH": str(ROOT)}, timeout=120)
    tidy = pandas.read_parquet("tidy")
    assert list(tidy["tidy"]) == Rewriter.load().rewrite([text for texts in parts for text in texts])
    assert tidy["tidy"].iloc[0] == TAUGHT["output"]


@pytest.mark.parametrize("name", ["names.csv", "names.xlsx"])
def test_a_file_is_opened_once(names_sheet, name):
    rows, book = [[text, None] for text, _ in names(30, seed=4)], openpyxl.Workbook()
    for row in ["name", "fixed"], *rows:
        book.active.append(row)
    book.save("names.xlsx")
    save_csv("names.csv", rows)
    opened = []
    sys.addaudithook(lambda event, facts: event == "open" and str(facts[0]) == name and opened.append(facts[0]))
    assert report("rewrite", "--input", name, "--output", f"filled-{name}", "--fill")["filled"] > 20
    assert len(opened) == 1
