"""Scores, against values worked out by hand or by sacreBLEU."""

import pytest
import sacrebleu
from support.commands import call, refusal, report, write_jsonl
from support.toys import fillers

from bytefalcon.evaluation.report import evaluate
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


def test_eval_repeats_the_cycles_scores(trained):
    scored, again = trained("writer")["evaluation"], report("eval")
    assert {key: again[key] for key in scored} == scored
    assert again["trained_on"] == 0


def test_eval_says_how_many_rows_were_trained_on(trained):
    held_out = trained("editor")["evaluation"]["rows"]
    unseen = [{"before": "um purple zebra", "after": "purple zebra"}]
    write_jsonl("unseen.jsonl", unseen)
    assert report("eval", "--data", "unseen.jsonl")["trained_on"] == 0
    assert report("eval", "--data", "new/first.jsonl")["trained_on"] == 600 - held_out
    assert "flatters" in call("eval", "--data", "new/first.jsonl").err
    write_jsonl("empty.jsonl", [])
    assert "empty.jsonl" in refusal("eval", "--data", "empty.jsonl")
