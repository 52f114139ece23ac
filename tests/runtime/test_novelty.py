"""Doubt by novelty: a row that differs in what every example shared is right, or marked with that thing."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.sheets import days, firms, names, phones, quick, reviewed, rules

from bytefalcon.runtime.novelty import Novelty
from bytefalcon.runtime.records import Record

AMOUNTS = [f"{cents / 100:.2f}" for cents in random.Random(0).sample(range(100, 90_000), 12)]
DOLLARS = [(f"{amount} USD", f"${amount}") for amount in AMOUNTS]
TITLES = "Night Train", "Old Harbour Walk", "Green Tea", "A Long Winter", "Salt Road", "Two Rivers Meet"
SLUGS = [(title, title.lower().replace(" ", "-")) for title in TITLES]
YEARS = [(f"FY{2010 + n % 9}-{n + 11}", f"{10 + n % 9}/{n + 11}") for n in range(12)]


def novelty(pairs):
    made = Novelty.of([Record("", *pair) for pair in pairs])
    return Novelty.from_json(json.loads(json.dumps(made.to_json())))


@pytest.mark.parametrize(
    ("pairs", "text", "result", "reason"),
    [
        (DOLLARS, "45.10 EUR", "$45.10", 'every example had "USD"; this has "EUR"'),
        (DOLLARS, "45.10", "$45.10", 'no example looks like "9.9"'),
        (DOLLARS, "(45.10) USD", "$45.10", 'no example had "("'),
        (DOLLARS, "87.25 USD", "$87.25", ""),
        (SLUGS, "Køge Bay", "køge-bay", 'no example\'s output has "ø"'),
        (SLUGS, "Blue Bay", "blue-bay", ""),
        (YEARS, "FY1976-14", "76/14", "every example had 2010 to 2018 where this has 1976"),
        (YEARS, "FY2019-14", "19/14", ""),
    ],
)
def test_the_reason_names_what_is_new(pairs, text, result, reason):
    assert novelty(pairs).doubt(text, result) == reason


def test_a_new_word_is_no_news_where_each_example_had_its_own():
    pairs = [(f"{amount} {word}", amount) for amount, (_, word) in zip(AMOUNTS, names(12), strict=True)]
    assert novelty(pairs).doubt("93.50 Wanda Quist", "93.50") == ""


def test_a_word_that_is_spelt_anew_is_not_left_out():
    known = novelty([(f"the {word} is wll", f"the {word} is well") for word in ("cat", "dog", "owl", "hen")])
    assert not known.doubt("the catt is wll", "the cat is well")
    assert known.doubt("the old cat is wll", "the cat is well") == 'no example had "old", which is left out'


def test_a_word_that_few_examples_have_is_not_spelt_out_in_the_file():
    pairs = [*DOLLARS, *[(f"{amount} Lindqvist", f"${amount}") for amount in AMOUNTS[:2]]]
    assert "lindqvist" not in json.dumps(novelty(pairs).to_json()).lower()


@pytest.mark.parametrize("kind", ["lookup", "rules"])
def test_every_kind_has_it(kind):
    assert reviewed(quick(kind, [(text, text[:-4]) for text, _ in DOLLARS]), "45.10 EUR USD")[1]


WORDS = st.text("bcdfghkw", min_size=2, max_size=5).map(str.upper)


@settings(max_examples=15)
@given(st.sampled_from(["{0} {1}", "{1} {0}", "{1}: {0}", "{0}{1}"]), WORDS, WORDS)
def test_altering_a_word_that_all_examples_share_changes_the_result_or_marks_it(form, shared, other):
    rewriter = rules([(form.format(amount, shared), f"{amount}!") for amount in AMOUNTS[:6]])
    usual = reviewed(rewriter, form.format("45.10", shared))
    result, review = reviewed(rewriter, form.format("45.10", other))
    assert usual == ("45.10!", "") and (shared == other or review or result != "45.10!")


def dates(count, seed=0):
    return [(day.strftime(["%d.%m.%Y", "%Y%m%d"][n % 2]), str(day)) for n, day in enumerate(days(count, seed))]


@pytest.mark.parametrize(
    ("kind", "column"), [("rules", names), ("rules", phones), ("rules", dates), ("nearest", firms)]
)
@settings(max_examples=3)
@given(order=st.permutations(range(12)))
def test_shuffling_the_examples_changes_no_result(kind, column, order):
    pairs, texts = column(12), [text for text, _ in column(40, seed=1)]
    assert quick(kind, [pairs[at] for at in order]).review(texts) == quick(kind, pairs).review(texts)
