"""Quick learners together: who gets a row, and that they are one model to store, explain and export."""

import subprocess
import sys

import pytest
from support.commands import report
from support.sheets import payees, save_csv

import bytefalcon
from bytefalcon.learners.together.panel import Opinion, Turn, answer

TURNS = [Turn("rules", True, 19, 20), Turn("nearest", True, 9, 10), Turn("rules", False, 2, 4)]


@pytest.mark.parametrize(
    ("said", "result"),
    [
        ({"rules": ("R", "")}, ("R", "")),
        ({"rules": ("R", "odd"), "nearest": ("N", "")}, ("N", "")),
        ({"rules": ("R", "odd")}, ("R", "odd")),
        ({"nearest": ("N", "odd")}, ("text", "no learner has an answer")),
        ({}, ("text", "no learner has an answer")),
    ],
)
def test_a_row_goes_to_the_best_record_among_those_that_speak(said, result):
    made = answer(TURNS, "text", {kind: Opinion(*opinion) for kind, opinion in said.items()})
    assert (made.at(0).text, made.doubt) == result


def test_two_reliable_learners_that_differ_mark_the_row():
    turns = [Turn("rules", True, 20, 20), Turn("nearest", True, 19, 19)]
    made = answer(turns, "text", {"rules": Opinion("R", ""), "nearest": Opinion("N", "")})
    assert (made.at(0).text, made.doubt) == ("R", 'another learner gives "N"')


@pytest.fixture
def cycled(made_once):
    def make():
        save_csv("new/payees.csv", payees(30))
        return report("cycle", "--inbox", "new")

    return made_once("payees", make)


def test_together_they_answer_a_column_that_neither_does_alone(cycled):
    scores = {candidate["kind"]: candidate["exact_match"] for candidate in cycled["candidates"]}
    assert cycled["choice"]["kind"] == "together" and scores["together"] > max(scores["rules"], scores["nearest"])
    said = "\n".join(cycled["rule"])
    assert "known answers, where it is sure" in said and "rule" in said
    texts, outputs = zip(*payees(60, seed=1), strict=True)
    made = bytefalcon.Rewriter.load().rewrite(texts)
    assert sum(map(str.__eq__, made, outputs)) >= 57


def test_they_are_exported_as_one(cycled):
    report("export", "--format", "onnx", "--output", "out")
    for text, output in payees(2, seed=1):
        assert subprocess.check_output([sys.executable, "out/rewrite.py", text], text=True) == f"{output}\n"
