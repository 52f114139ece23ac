"""Scores, against values worked out by hand or by sacreBLEU."""

import numpy as np
import pytest
import sacrebleu
from conftest import call, refusal, report, write_jsonl
from tasks import fillers

from bytefalcon import Rewriter
from bytefalcon.cycling.promotion import Verdict, compare
from bytefalcon.evaluation.held_out import tune_thresholds
from bytefalcon.evaluation.metrics import count
from bytefalcon.evaluation.report import evaluate
from bytefalcon.runtime.proposals import Part, Proposal
from bytefalcon.runtime.records import Record

RECORDS = [
    Record("a", "um one two three", "one two three"),
    Record("a", "four um five um six", "four five six"),
    Record("b", "seven eight", "seven eight"),
    Record("b", "дев'ять десять", "дев'ять десять"),
]
PREDICTIONS = ["one two three", "four five um six", "seven", "дев'ять десять"]


def test_the_report():
    found = evaluate(RECORDS, PREDICTIONS, [record.output for record in RECORDS])
    outputs = [[record.output for record in RECORDS]]
    assert found["chrf"] == round(sacrebleu.corpus_chrf(PREDICTIONS, outputs).score, 2)
    assert found["copy"]["chrf"] == round(sacrebleu.corpus_chrf([r.text for r in RECORDS], outputs).score, 2)
    assert (found["rows"], found["exact_match"], found["copy"]["exact_match"]) == (4, 50, 50)
    assert (found["cer"], found["copy"]["cer"]) == (round(100 * 9 / 51, 2), round(100 * 9 / 51, 2))
    assert (found["lookup"], found["loses_to_lookup"]) == ({"exact_match": 100, "chrf": 100, "cer": 0}, True)
    assert found["edits"] == {"precision": 66.67, "recall": 66.67, "f0.5": 66.67, "made": 3, "wanted": 3}
    assert (found["already_correct"], found["damaged"]) == (2, 50)
    assert found["intervals"]["exact_match"] == pytest.approx([15, 85], abs=0.01)
    assert found["intervals"]["chrf"][0] < found["chrf"] < found["intervals"]["chrf"][1]
    assert found["by_instruction"]["b"]["copy"]["exact_match"] == 100
    assert [case["diff"] for case in found["worst"]] == ["seven [-eight-]", "four [-um-] five um six"]


@pytest.mark.parametrize(("rows", "sure"), [(2, False), (30, True)])
def test_a_lead_on_few_records_is_not_called_sure(rows, sure):
    records = [Record(**row) for row in fillers(rows)]
    found = evaluate(records, [record.output for record in records], None)
    assert (found["beats_copy"], found["surely_beats_copy"]) == (True, sure)


@pytest.mark.parametrize(("rows", "least", "most"), [(1, 0, 1), (8, 40, 80), (500, 99, 100)])
def test_rows_that_all_agree_do_not_give_an_interval_of_no_width(rows, least, most):
    records = [Record(**row) for row in fillers(rows)]
    low, high = evaluate(records, [record.output for record in records], None)["intervals"]["chrf"]
    assert least <= low < most and high == 100


def test_the_threshold_parts_right_changes_from_wrong():
    proposals = [
        Proposal([Part(r.text, new, sure)])
        for r, new, sure in zip(RECORDS, ["one two three", "x", "y", "z"], [0.65, 0.55, 0.1, 0.3], strict=True)
    ]
    assert tune_thresholds(RECORDS, proposals) == (0.6, {})


def test_a_gain_in_exact_match_does_not_buy_a_loss_in_chrf():
    records = [Record("a", "the red cat", "the red cat.")] * 9 + [
        Record("a", "a long and careful sentence", "a long and careful sentence.")
    ]
    proposals = [Proposal([Part(r.text, r.output, 0.5)]) for r in records[:9]] + [
        Proposal([Part(records[9].text, "x", 0.95)])
    ]
    assert tune_thresholds(records, proposals) == (0.97, {})


def test_each_common_instruction_has_its_own_threshold(trained):
    records = [Record(name, "um red cat", "red cat") for name in ("bold", "shy") for _ in range(50)]
    made = {"bold": Part("um red cat", "red cat", 0.15), "shy": Part("um red cat", "x", 0.95)}
    _, own = tune_thresholds(records, [Proposal([made[record.instruction]]) for record in records])
    assert own == {"bold": 0.1, "shy": 0.97}
    trained("editor")
    rewriter = Rewriter.load()
    rewriter.model.usage.thresholds = {"other": 1.0}
    results = rewriter.rewrite_pairs([(None, "red um cat sat"), ("other", "red um cat sat")])
    assert [result.text for result in results] == ["red cat sat", "red um cat sat"]


@pytest.mark.parametrize(
    ("old", "new", "strict", "kinds", "promoted"),
    [
        ((30, 0), (31, 0), False, "editor editor", True),
        ((30, 5), (30, 4), False, "editor editor", False),
        ((50, 0), (49, 20), False, "editor editor", True),
        ((50, 0), (49, 20), True, "editor editor", False),
        ((50, 0), (45, 40), False, "editor editor", False),
        ((30, 5), (30, 5), False, "editor editor", "by loss"),
        ((30, 0), (31, 0), False, "lookup editor", False),
        ((0, 0), (2, 0), False, "lookup editor", True),
        ((30, 0), (36, 0), False, "lookup editor", True),
        ((30, 5), (30, 5), False, "editor lookup", True),
        ((30, 5), (30, 4), False, "editor lookup", False),
    ],
)
def test_the_promotion_rule(old, new, strict, kinds, promoted):
    """Each pair is how many of 50 earlier and 50 new records a model gets right. The old one's kind is first."""
    records, known = [Record(**row) for row in fillers(100)], np.arange(100) < 50

    def counts(right):
        return count(records, [r.output if at % 50 < right[at // 50] else r.text for at, r in enumerate(records)])

    verdict = compare(
        counts(new), counts(old), counts((0, 0)), known, strict, kinds.split()[::-1], lambda: Verdict("by loss", "")
    )
    assert verdict.promote == promoted


def test_eval_repeats_the_cycles_scores(trained):
    scored, again = trained("writer")["evaluation"], report("eval")
    assert {key: again[key] for key in scored} == scored
    assert again["trained_on"] == 0


def test_eval_says_how_many_rows_were_trained_on(trained):
    packed = trained("editor")["pack"]
    unseen = [{"before": "um purple zebra", "after": "purple zebra"}]
    write_jsonl("unseen.jsonl", unseen)
    assert report("eval", "--data", "unseen.jsonl")["trained_on"] == 0
    assert report("eval", "--data", "new/first.jsonl")["trained_on"] == packed["train_records"]
    assert "flatters" in call("eval", "--data", "new/first.jsonl").err
    write_jsonl("empty.jsonl", [])
    assert "empty.jsonl" in refusal("eval", "--data", "empty.jsonl")
