"""The one decision, on plain counts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scripted import entry

from bytefalcon.cycling.choice import choose
from bytefalcon.cycling.contest import leaves_little_to_gain

NETWORK, NEWER, EARLY = {"is_network": True}, {"has_newer_records": True}, {"is_scored_early": True}


@pytest.mark.parametrize(
    ("holder", "challenger", "takes_over"),
    [
        ((30, NETWORK), (31, NETWORK), True),
        ((30, NETWORK), (29, NETWORK), False),
        ((30, NETWORK), (30, NETWORK), False),
        ((5, {}), (25, {}), True),
        ((30, {}), (31, NETWORK), True),
        ((30, {}), (30, NETWORK), False),
        ((0, {}), (2, NETWORK), True),
        ((30, NETWORK), (30, {}), True),
        ((30, NETWORK), (29, {}), False),
        ((30, {}), (30, NEWER), True),
        ((30, {}), (29, NEWER), False),
        ((30, {}), (30, NETWORK | EARLY), True),
        ((30, {}), (29, NETWORK | EARLY), False),
        ((30, NETWORK | EARLY), (30, NETWORK | EARLY), False),
    ],
)
def test_the_rule(holder, challenger, takes_over):
    """Each is how many of 50 records it gets right, and what else is known of it."""
    first, second = (entry("a kind", right, **facts) for right, facts in (holder, challenger))
    assert choose([first, second]).winner is (second if takes_over else first)


@given(st.lists(st.integers(0, 50), min_size=1, max_size=6))
def test_of_like_entries_the_highest_score_wins_and_of_equals_the_first(rights):
    entries = [entry(str(at), right) for at, right in enumerate(rights)]
    assert choose(entries).winner is entries[rights.index(max(rights))]


def test_only_the_records_that_both_were_scored_on_count():
    on_many, on_few = entry("many", 20, range(100)), entry("few", 9, range(10))
    decision = choose([on_few, on_many])
    assert decision.winner is on_many and 10 < decision.lead < 15


@pytest.mark.parametrize(("name", "facts", "takes_over"), [("a", NEWER, True), ("a", {}, False), ("b", NEWER, False)])
def test_with_no_record_in_common_only_more_of_the_same_takes_over(name, facts, takes_over):
    holder, challenger = entry("a", 0, range(10)), entry(name, 10, range(10, 20), **facts)
    assert choose([holder, challenger]) == (challenger if takes_over else holder, None)


@pytest.mark.parametrize(
    ("missed", "unforeseen", "held_out", "ends"),
    [(0, 0, 500, True), (0.01, 0.01, 500, False), (0.2, 0.2, 10, True), (0.3, 0, 50, True), (0.5, 0, 4, False)],
)
def test_when_a_quick_learner_leaves_a_network_nothing_to_show(missed, unforeseen, held_out, ends):
    assert leaves_little_to_gain(missed, unforeseen, held_out) == ends
