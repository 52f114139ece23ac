"""Nearest: known answers from the examples, the column and the user's list."""

import random
import stat
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from support.commands import refusal, report
from support.sheets import FIRMS, firms, load_csv, quick, reviewed, save_csv

import bytefalcon
from bytefalcon.learners.nearest.index import Index


@pytest.mark.parametrize(
    ("text", "answer"),
    [("HARBORLIHGT", "Harborlight"), ("copper kettle, inc.", "Copper Kettle"), ("Quillón", "Quillon")],
)
def test_a_text_goes_to_the_answer_that_it_resembles_or_contains(text, answer):
    assert reviewed(quick("nearest", firms(25)), text) == (answer, "")


@pytest.mark.parametrize("text", ["Zephyr Ltd", "Copper Mine", "Harborlight 2"])
def test_a_new_value_is_not_forced_onto_a_known_answer(text):
    result, review = reviewed(quick("nearest", firms(25)), text)
    assert result == text and review


def test_a_text_between_two_answers_is_marked():
    rewriter = quick(
        "nearest", [("marton", "Marton"), ("barton", "Barton"), ("MARTON", "Marton"), ("BARTON", "Barton")]
    )
    assert "as near to" in reviewed(rewriter, "carton")[1]


def test_a_frequent_value_of_the_column_is_no_typo_of_a_known_answer():
    assert reviewed(quick("nearest", firms(25)), "Quillan") == ("Quillon", "")
    result, review = reviewed(quick("nearest", firms(25), column={"Quillan": 40}), "Quillan")
    assert result == "Quillan" and review


def test_a_rare_value_beside_a_frequent_one_is_a_likely_typo():
    pairs = [*firms(20), *((firm, firm) for firm in FIRMS)]
    column = dict.fromkeys([*FIRMS, "Stonebridge"], 40) | {"Stonebrigde": 1}
    assert reviewed(quick("nearest", pairs, column), "Stonebrigde")[0] == "Stonebridge"


@given(st.lists(st.text("abc", max_size=6), max_size=40), st.text("abc", max_size=6), st.integers(1, 3))
def test_the_index_finds_what_a_scan_does(keys, key, edits):
    scanned = {other: distance for other in keys if (distance := OSA.distance(key, other)) <= edits}
    assert Index(set(keys)).within(key, edits) == scanned


def listed(path, values):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{value}\n" for value in values), encoding="utf-8")
    return Path(path)


@pytest.mark.parametrize("place", ["words.txt", "new/words.txt"])
def test_a_list_needs_no_examples(place):
    rng = random.Random(0)
    values = ["".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(3000)]
    typos = {value[:4] + value[5:]: value for value in values[:50]}
    save_csv("new/typos.csv", [[text, ""] for text in [*typos, values[60], "zz"]], ("text", "output"))
    assert report("cycle", "--inbox", "new", "--words", listed(place, values))["choice"]["kind"] == "nearest"
    report("rewrite", "--input", "new/typos.csv", "--output", "filled.csv", "--fill")
    *mended, right, unknown = load_csv("filled.csv")[1:]
    assert mended == [[*pair, ""] for pair in typos.items()]
    assert (right, unknown) == ([values[60], values[60], ""], ["zz", "", "it is like no known answer"])


def test_a_list_is_remembered_followed_and_kept_as_private_as_it_is():
    path = listed("words.txt", FIRMS)
    path.chmod(0o600)
    model = Path(report("cycle", "--words", path)["model"])
    assert stat.S_IMODE((model / "answers.json").stat().st_mode) == 0o600
    listed(path, [*FIRMS, "Stonebridge"])
    save_csv("new/firms.csv", [["stonebrige", ""]], ("text", "output"))
    assert report("cycle", "--inbox", "new")["promoted"]
    path.unlink()
    report("cycle", "--inbox", "new")
    assert bytefalcon.Rewriter.load().rewrite("stonebrige") == "Stonebridge"


def test_a_list_that_is_not_there_is_refused():
    assert "words.txt" in refusal("cycle", "--words", "words.txt")


def test_undone_texts_leave_the_models_though_they_had_no_output():
    save_csv("new/firms.csv", [*firms(20), *((firm, firm) for firm in FIRMS)])
    save_csv("new/secret.csv", [["Stonebridge", ""]] * 9)
    report("cycle", "--inbox", "new", "--kind", "nearest")

    def holders():
        return [path for path in Path("models").rglob("*.json") if "stonebridge" in path.read_text().lower()]

    assert holders()
    report("sync-data", "--undo", "new/secret.csv")
    Path("new/secret.csv").unlink(missing_ok=True)
    report("cycle", "--inbox", "new", "--kind", "nearest")
    assert not holders()
