"""`bytefalcon.learn`, and the rewriter that it returns."""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas
import pytest
from support.commands import ROOT, report
from support.sheets import FIRMS, names
from support.toys import fillers

import bytefalcon
from bytefalcon import Rewriter, UserError
from bytefalcon.rewriting.score import Score

ODD_ONE = "the boss", "Ada Berg"
PAIRS, NEW = [*names(20), ODD_ONE], dict(names(8, seed=1))


@pytest.fixture
def tidy():
    return bytefalcon.learn(PAIRS, kind="rules")


def test_it_learns_remembers_and_leaves_no_file(folder, monkeypatch):
    (folder / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "tmp"))
    tidy = bytefalcon.learn(iter(PAIRS))
    assert tidy.rewrite([*NEW, ODD_ONE[0]]) == [*NEW.values(), ODD_ONE[1]]
    assert list(folder.rglob("*")) == [folder / "tmp"]


@pytest.mark.slow
def test_a_quick_learner_needs_no_torch():
    code = f"import bytefalcon, sys; bytefalcon.learn({PAIRS[:12]}).save('tidy'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(ROOT)}).returncode == 0


def test_the_score_is_of_the_model_and_not_of_its_memory(tidy):
    assert tidy.score.examples == len(PAIRS) and tidy.score.low < tidy.score.exact_match < tidy.score.high < 100
    assert str(tidy.score) in repr(tidy) and "Title Case" in tidy.rule


def test_rounding_does_not_make_a_score_perfect():
    assert str(Score(1000, 99.9, 99.4, 99.98, 100, 0)).startswith("99% right on 1,000 held-out examples")


def test_a_notebook_shows_the_rule_as_text():
    shown = bytefalcon.learn([(text, f"<script>{output}") for text, output in names(12)])._repr_html_()
    assert "&lt;script&gt;" in shown and "<script>" not in shown and "held-out examples" in shown


def test_a_list_of_words_needs_no_pairs():
    Path("firms.txt").write_text("\n".join(FIRMS))
    for words in [*FIRMS, None], "firms.txt":
        firm = bytefalcon.learn(words=words, unlabelled=["quilon", math.nan])
        assert (firm.rewrite("harborlihgt"), firm.score) == ("Harborlight", None)


def test_review_takes_the_cells_that_rewrite_takes(tidy):
    column = pandas.Series(["berg, bo", None, math.nan, pandas.NA, 7], dtype=object)
    results = tidy.review(column)
    assert [result.text for result in results] == ["Bo Berg", *column[1:4], "7"] == tidy.rewrite(column)
    assert [result.review for result in results[1:4]] == ["", "", ""]


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ({}, "There are no pairs"),
        ({"pairs": [("a", None)]}, "no examples in the pairs"),
        ({"pairs": {"a": "b"}}, "Item 1 is not a"),
        ({"pairs": PAIRS, "unlabelled": "one text"}, "give a list"),
        ({"pairs": PAIRS, "minutes": 0}, "above zero"),
        ({"pairs": PAIRS, "kind": "oracle"}, "The kind must be"),
    ],
)
def test_a_mistake_is_one_sentence(arguments, sentence):
    with pytest.raises(UserError, match=sentence):
        bytefalcon.learn(**arguments)


def test_a_saved_rewriter_is_whole_for_python_and_for_commands(tidy):
    for _ in "first", "over the first":
        tidy.save("tidy")
    loaded = Rewriter.load("tidy")
    assert (loaded.score, loaded.rule, loaded.review(NEW)) == (tidy.score, tidy.rule, tidy.review(NEW))
    assert report("generate", "--model", "tidy", "--prompt", ODD_ONE[0])["prediction"] == ODD_ONE[1]


def test_saving_never_replaces_a_file_of_the_users(tidy):
    tidy.save("tidy")
    Path("tidy/notes.txt").write_text("mine")
    for place in "tidy", "tidy/notes.txt", ".":
        with pytest.raises(UserError, match="folder"):
            tidy.save(place)
    assert Path("tidy/notes.txt").read_text() == "mine"


def test_a_cycles_model_has_that_cycles_score_and_saves_its_corpus(names_sheet):
    rewriter = Rewriter.load()
    assert rewriter.score.exact_match == report("eval")["exact_match"]
    rewriter.save("tidy")
    assert Rewriter.load("tidy").examples() == rewriter.examples() != []


@pytest.mark.slow
def test_a_network_outlives_the_folder_that_it_trained_in():
    rows = fillers(80)
    network = bytefalcon.learn([(row["text"], row["output"]) for row in rows], kind="editor", minutes=0.03)
    network.save("network")
    texts = [row["text"] for row in fillers(5, seed=3)]
    assert Rewriter.load("network").review(texts) == network.review(texts) and network.rule == ""
