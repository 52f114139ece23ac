"""The log-linear transducer, through the cycle and by its parts."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import ROOT, report, write_jsonl
from support.prose import clean_lines, scanned
from support.toys import RESPELL, respelled, respelling

from bytefalcon import Rewriter
from bytefalcon.corpus.hints import Hints
from bytefalcon.learners.base import learner
from bytefalcon.learners.loglinear.regression import fit_table
from bytefalcon.learners.loglinear.vowels import find_vowels
from bytefalcon.learners.transducer.features import characters
from bytefalcon.runtime.records import Record

UNMET = "president newspaper umbrella telephone department conference restaurant afternoon".split()  # noqa: SIM905
RECORDS = [Record(**row) for row in respelling(60)]


@pytest.fixture(scope="module")
def model():
    return learner("loglinear").learn(RECORDS)


def share_right(rewrite, rows):
    return np.mean(
        [made == row["output"] for made, row in zip(rewrite([row["text"] for row in rows]), rows, strict=True)]
    )


def test_a_plain_cycle_mends_words_that_no_example_has_without_torch_and_its_export_does_too():
    write_jsonl("new/a.jsonl", scanned(80))
    program = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", program, ROOT / "bytefalcon.py", "cycle", "--inbox", "new", "--json"]
    result = json.loads(subprocess.check_output(command, env={"PYTHONPATH": str(ROOT)}))
    assert (result["choice"]["kind"], result["cycle"]) == ("loglinear", 1)
    assert share_right(Rewriter.load().rewrite, scanned(60, seed=1, nouns=UNMET)) > 0.75
    correct = clean_lines(30, seed=2, nouns=UNMET)
    assert Rewriter.load().rewrite(correct) == correct

    report("export", "--format", "onnx", "--output", "out")
    assert "wordfreq, by Robyn Speer" in Path("out/README.md").read_text()
    made = subprocess.check_output(
        [sys.executable, "out/rewrite.py", "the quiet newspper opened the window"], text=True
    )
    assert made == "the quiet newspaper opened the window\n"


def test_a_list_gives_it_words_that_no_language_has():
    invented = ["blorvantic", "quenderhop", "zarfuniel", "plomwistle"]
    write_jsonl("new/a.jsonl", scanned(60))
    Path("words.txt").write_text("\n".join(invented * 2))
    report("cycle", "--inbox", "new", "--kind", "loglinear", "--words", "words.txt")
    assert Rewriter.load().rewrite("the quiet blorvntic opened the window") == "the quiet blorvantic opened the window"


def test_clean_text_becomes_pairs_with_the_errors_of_the_examples():
    records = [record for record in RECORDS if " " in record.text]
    clean = tuple(row["output"] for row in respelling(100, seed=5) if " " in row["output"])
    made = learner("loglinear").more_examples(records, Hints(words=clean))
    assert sorted(record.output for record in made) == sorted(clean)
    assert np.mean([respelled(record.text) == record.output for record in made]) > 0.8
    assert np.mean([record.text != record.output for record in made]) > 0.5


def test_each_instruction_has_its_own_change_and_an_unknown_one_the_commonest():
    accented = [Record("Accent it.", record.text, record.text.replace("a", "ä")) for record in RECORDS[:40]]
    both = learner("loglinear").learn(RECORDS + accented)
    made = both.propose([(instruction, "phabi") for instruction in (RESPELL, "Accent it.", "Other.")])
    assert [proposal.at(0).text for proposal in made] == ["fabi", "phäbi", "fabi"]


@settings(max_examples=25)
@given(st.lists(st.text(max_size=40) | st.text("phxa ßİ́\n\0日👍", max_size=40), min_size=2, max_size=4))
def test_batched_equals_single_and_no_text_is_lost(model, texts):
    for text, batched in zip(texts, model.propose([(RESPELL, text) for text in texts]), strict=True):
        (alone,) = model.propose([(RESPELL, text)])
        assert [(*part[:2], pytest.approx(part.confidence, abs=1e-4)) for part in alone.parts] == batched.parts
        assert alone.at(1).text == text


def test_a_text_of_any_length_is_rewritten_to_its_end(model):
    text = " ".join(["phobi tano lixa"] * 300)
    assert model.propose([(RESPELL, text)])[0].at(0).text == respelled(text)


def test_the_sparse_table_scores_as_a_dense_one_does():
    rng = np.random.default_rng(0)
    hashes = np.append(rng.integers(2**32, size=300), [0, 2**32 - 1]).astype(np.uint32)
    table = fit_table(rng.choice(hashes[50:], (200, 6)), rng.integers(5, size=200), 5)
    dense = np.zeros((len(table.counts), 5))
    dense[np.arange(len(dense)).repeat(table.counts), table.actions] = table.values
    row_of = {key: row for row, key in enumerate(table.keys.tolist())}
    asked = rng.choice(hashes, (400, 6))
    rows = np.array([[row_of.get(key, len(row_of)) for key in step] for step in asked.tolist()])
    np.testing.assert_array_equal(table.rows(asked), rows)
    np.testing.assert_allclose(table.scores(rows, 5), dense[rows].sum(1), atol=1e-6)
    assert dense.any()


def test_letters_fall_into_vowels_and_consonants():
    found = set(find_vowels([record.text for record in RECORDS]))
    sides = [{hashed in found for hashed in characters(letters).bare.tolist()} for letters in ("aeio", "xbtnl")]
    assert sorted(map(tuple, sides)) == [(False,), (True,)]
