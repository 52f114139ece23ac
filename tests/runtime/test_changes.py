"""One change at a time: finding them, judging them, and keeping each whole."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import report, write_jsonl
from support.prose import scanned
from support.toys import WORDS

from bytefalcon import Rewriter
from bytefalcon.cli.evaluate import EVAL
from bytefalcon.evaluation.calibration import TOLERATED_CHANGES, change_bar
from bytefalcon.runtime.changes import applied, taught_changes
from bytefalcon.runtime.differences import Difference, differences, is_wanted
from bytefalcon.runtime.habits import Habits
from bytefalcon.runtime.proposals import HELD_BACK, UNSURE, InferenceConfig, Part, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.rewriter import BaseRewriter
from bytefalcon.text.edits import MOVE, Edit, join, split
from bytefalcon.text.moves import align_with_moves, in_new_order

TEXTS = st.lists(st.sampled_from(["a", "b", "May", "24", " ", " ", ",", "\n", "日", "é"]), max_size=12).map("".join)
MESSAGES = [(f"um can u get the {word} tmrw", f"can you get the {word} tomorrow") for word in WORDS]


def reviewed(parts, examples=(), **usage):
    """By a model that proposes these parts, each a text that it keeps or else (old, new, confidence)."""
    made = [Part(part, part, 1.0) if isinstance(part, str) else Part(*part) for part in parts]
    habits = Habits.of(Record("", *pair) for pair in examples) if examples else None
    model = SimpleNamespace(usage=InferenceConfig(**usage), precedents=None, habits=habits, novelty=None)
    return BaseRewriter(model).decide([(None, "")], [Proposal(made)])[0]


@pytest.mark.parametrize(
    ("text", "result", "expected"),
    [
        ("the gray color, then", "the grey colour then", [("gray", "grey"), ("color,", "colour")]),
        ("a red box", "a box.", [("red ", ""), ("", ".")]),
        ("in twenty twelve we", "in 2012 we", [("twenty twelve", "2012")]),
        ("forthe 1977-1983", "for the 1977–1983", [("forthe", "for the"), ("-", "–")]),
        ("日本語です", "日本人です", [("語", "人")]),
    ],
)
def test_differences_are_as_small_as_a_person_would_mark_them(text, result, expected):
    assert [difference[1:] for difference in differences(text, result)] == expected


@given(TEXTS, TEXTS)
def test_the_changes_of_a_text_give_its_result(text, result):
    changes = taught_changes(text, result)
    assert applied(text, changes) == result
    assert all(text[change.start : change.end] == change.old != change.new for change in changes)


def test_each_change_has_its_own_confidence_and_a_likely_one_that_was_held_back_is_listed():
    parts = [("teh", "the", 0.99), " old ", ("ct", "cat", 0.8), " ", ("st", "sat", 0.6)]
    result = reviewed(parts, min_confidence=0.7, change_review_below=0.9)
    assert result.text == "the old cat st"
    assert [(*change[:4], round(change.confidence, 2), *change[5:]) for change in result.changes] == [
        (0, 3, "teh", "the", 0.99, "", True),
        (8, 10, "ct", "cat", 0.8, UNSURE, True),
        (11, 13, "st", "sat", 0.6, HELD_BACK, False),
    ]


@pytest.mark.parametrize(("bar", "text"), [(0.5, "On May 24 we"), (0.2, "On 24 May we")])
def test_the_halves_of_a_move_stand_or_fall_together(bar, text):
    assert reviewed(["On", (" May", "", 0.9), " 24", ("", " May", 0.3), " we"], min_confidence=bar).text == text


@pytest.mark.parametrize(
    ("parts", "text", "reason"),
    [
        (["see", (" u tmrw", " you", 0.9)], "see u tmrw", 'dropping "tmrw" was held back'),
        ([("um ", "", 0.9), "on", (" May", "", 0.9), " 24"], "on May 24", 'dropping "may" was held back'),
        ([("um u", "you", 0.9), " get"], "you get", None),
    ],
)
def test_only_words_that_the_examples_drop_are_dropped(parts, text, reason):
    result = reviewed(parts, MESSAGES)
    assert result.text == text
    assert [change.review for change in result.changes if not change.made] == ([reason] if reason else [])


def test_where_the_examples_drop_all_sorts_of_words_any_may_go():
    assert reviewed(["a", (" zebra", "", 0.9)], [(f"a {word} b", "a b") for word in WORDS]).text == "a"


def test_a_name_is_not_borrowed_from_another_example():
    examples = [("the Yuan no who ruled it", "who ruled the Yuan"), ("in ny now", "in New York now")]
    assert reviewed(["what is", (" it", " the Yuan", 0.9)], examples).text == "what is it"
    assert reviewed(["to", (" ny", " New York", 0.9)], examples).text == "to New York"


def test_a_change_beside_a_word_that_it_never_met_is_marked_if_its_neighbours_were_always_the_same():
    (change,) = reviewed(["the ", ("u", "you", 0.99), " boat"], MESSAGES).changes
    assert change.review == 'no example changes "u" after "the"'
    assert not reviewed(["zebra ", ("tmrw", "tomorrow", 0.99)], MESSAGES).changes[0].review


def test_the_bar_leaves_few_expected_errors_unmarked():
    sure = [0.999] * 50 + [0.9] * 25 + [0.2] * 25
    unmarked = [own for own in sure if own >= change_bar(sure)]
    assert len(unmarked) == 75 and 1 - sum(unmarked) / len(unmarked) <= TOLERATED_CHANGES
    assert change_bar([0.999] * 80 + [0.8] * 20) > 0.8 > change_bar([0.999] * 95 + [0.8] * 5)


@pytest.mark.parametrize(
    "old, new, output, expected",
    [
        ("ofthe", "of the", "the well-being of the land", True),
        ("wellbeing", "wellbeings", "the well-being of the land", False),
        ("ofthe", "of", "the well-being of the land", False),
        ("wellbeing ", "", "the land", False),
    ],
)
def test_a_change_is_right_beside_one_that_is_missed_but_half_a_deletion_is_not(old, new, output, expected):
    text = "the wellbeing ofthe land"
    assert is_wanted(Difference(text.index(old), old, new), text, output) is expected


def test_a_page_is_judged_a_passage_at_a_time_and_eval_counts_the_unmarked_changes():
    write_jsonl("new/a.jsonl", scanned(80))
    report("cycle", "--inbox", "new", "--kind", "loglinear")
    rewriter, lines = Rewriter.load(), [row["text"] for row in scanned(30, seed=1)]
    (page,), alone = rewriter.review("\n".join(lines)), rewriter.review(lines)
    assert [change[2:] for change in page.changes] == [change[2:] for line in alone for change in line.changes]
    assert applied("\n".join(lines), page.changes) == page.text
    scores = report("eval")
    assert scores["changes"]["made"] == scores["changes"]["for_review"] + scores["changes"]["unmarked"] > 50
    assert f"of the other {scores['changes']['unmarked']} " in EVAL.summary(scores)


@pytest.mark.parametrize(
    ("text", "output", "moves"),
    [
        ("On January 24, 1957, we met", "On 24 January 1957, we met", [("January", 1)]),
        ("we only want tea", "we want tea only", [("only", 2)]),
        ("we met in May", "we met in June", []),
    ],
)
def test_a_short_move_is_one_edit_of_the_word_that_moves(text, output, moves):
    pieces = split(text)
    edits = align_with_moves(pieces, split(output))
    assert [(p.word, e.change.tail) for p, e in zip(pieces, edits, strict=True) if e.change.how == MOVE] == moves


@given(st.permutations("abcde,"), st.permutations("abcde,"), st.integers(3, 6))
def test_edits_with_moves_give_the_output(text, output, size):
    pieces, wanted = split(" ".join(text)), " ".join(output[:size])
    edits = align_with_moves(pieces, split(wanted))
    assert join(in_new_order(list(map(Edit.apply, edits, pieces)), edits)) == wanted
