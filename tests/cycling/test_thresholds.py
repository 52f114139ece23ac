"""The confidence that a change needs, from proposals that are written out."""

import numpy as np

from bytefalcon import Rewriter
from bytefalcon.cycling.thresholds import THRESHOLDS, best_thresholds
from bytefalcon.evaluation.metrics import count
from bytefalcon.runtime.proposals import Part, Proposal
from bytefalcon.runtime.records import Record

RECORDS = [
    Record("a", "um one two three", "one two three"),
    Record("a", "four um five um six", "four five six"),
    Record("b", "seven eight", "seven eight"),
    Record("b", "дев'ять десять", "дев'ять десять"),
]


def tune_thresholds(records, proposals):
    tried = [count(records, [proposal.at(threshold).text for proposal in proposals]) for threshold in THRESHOLDS]
    return best_thresholds([record.instruction for record in records], np.array(tried))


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


def test_each_common_instruction_has_its_own_threshold():
    records = [Record(name, "um red cat", "red cat") for name in ("bold", "shy") for _ in range(50)]
    made = {"bold": Part("um red cat", "red cat", 0.15), "shy": Part("um red cat", "x", 0.95)}
    _, own = tune_thresholds(records, [Proposal([made[record.instruction]]) for record in records])
    assert own == {"bold": 0.1, "shy": 0.97}


def test_a_rewriter_goes_by_the_threshold_of_the_instruction(scripted):
    scripted.cycle(100)
    rewriter = Rewriter.load()
    rewriter.model.usage.thresholds = {"other": 1.0}
    results = rewriter.rewrite_pairs([(None, "red um cat sat"), ("other", "red um cat sat")])
    assert [result.text for result in results] == ["red cat sat", "red um cat sat"]


def test_a_model_that_is_never_sure_and_still_helps_gets_to_change_every_text():
    records = [Record("", "chat", "ʃ a"), Record("", "chien", "ʃ j ɛ̃")]
    proposals = [Proposal([Part(record.text, record.output, 0.004)]) for record in records]
    assert tune_thresholds(records, proposals) == (0, {})


def test_with_nothing_to_choose_by_the_wildest_guesses_are_still_held_back():
    proposals = [Proposal([Part(record.text, record.output, 0.9)]) for record in RECORDS]
    assert tune_thresholds(RECORDS, proposals) == (0.1, {})
