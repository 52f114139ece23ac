"""The word model: its lists, its evidence and its weights."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.prose import clean_lines

from bytefalcon.corpus.hints import Hints
from bytefalcon.runtime.proposals import Part
from bytefalcon.runtime.records import Record
from bytefalcon.words.choices import Choice, Slot, choices, decide
from bytefalcon.words.counting import word_model
from bytefalcon.words.frequencies import MULTIPLIER, word_keys
from bytefalcon.words.model import Weights, WordModel
from bytefalcon.words.weighing import WITH_A_LIST, Lesson, fit_weights, lessons

ENGLISH = word_model(clean_lines(20))
WORD = st.text("abcž", min_size=2, max_size=5)


@pytest.mark.parametrize(
    ("outputs", "language"),
    [
        (clean_lines(3), "en"),
        (["Мы долго шли по старой дороге", "это было очень хорошо"], "ru"),
        (["tudi človek", "je videl našo hišo", "zakaj", "ampak"], "sl"),
        (["b ɔ̃ ʒ u ʁ", "m ɛ ʁ s i", "a l e"], ""),
        (["XQZ-1182 vrk", "JJWP-77 plmq"], ""),
        (["2024-03-09"], ""),
    ],
)
def test_it_takes_the_list_of_the_outputs_language_if_there_is_one(outputs, language):
    assert word_model(outputs).language == language


def test_the_users_words_are_real_in_any_case():
    words = word_model(clean_lines(5), ("Zorblat", "the quillex ran"))
    assert words.are_real(["ZORBLAT", "quillex, 42", "window", "zorblit"]).tolist() == [True, True, True, False]


@given(st.lists(WORD, min_size=1, max_size=5))
def test_keys_of_many_words_equal_a_plain_hash_of_each(words):
    def plain(word):
        key = 0
        for letter in word:
            key = (key * MULTIPLIER + (ord(letter) if letter.isascii() else 128 + ord(letter) % 127)) % 2**32
        return key

    assert word_keys(words).tolist() == list(map(plain, words))


@given(st.lists(WORD, min_size=1, max_size=20), st.lists(WORD, min_size=1, max_size=4))
def test_near_words_by_their_hashes_equal_those_one_edit_away(listed, words):
    from rapidfuzz.distance import Levenshtein

    model = word_model(["x y z"], tuple(listed))
    plain = [{other for other in listed if Levenshtein.distance(word, other) <= 1} - {word} for word in words]
    found = model.spelling.near_words(words, model.frequencies)
    assert [own - {word} for word, own in zip(words, found, strict=True)] == plain


def chosen(words, before, old, after, **rivals):
    spaced = {f"{new} ": chance for new, chance in rivals.items()}
    slot = Slot(f"{before} ", Part(f"{old} ", f"{old} ", 1 - sum(rivals.values())), after, spaced)
    return decide(choices(words, [slot]), words.weights).at(0).text.strip()


def test_a_commoner_word_replaces_one_that_is_no_word_and_not_one_that_is():
    assert chosen(ENGLISH, "they", "wll", "go", will=0.2) == "will"
    assert chosen(ENGLISH, "they", "ill", "go", will=0.4) == "ill"


def test_a_real_word_is_changed_where_its_neighbours_call_for_another():
    words = word_model(clean_lines(20), ("they will go home", "she was ill today") * 200)
    assert chosen(words, "they", "ill", "go", will=0.3) == "will"
    assert chosen(words, "was", "ill", "today", will=0.3) == "ill"


def test_it_is_saved_whole():
    again = WordModel.from_json(json.loads(json.dumps(ENGLISH.to_json())))
    texts = ["the quiet rivver", "the the qqzx"]
    np.testing.assert_array_equal(again.totals(texts), ENGLISH.totals(texts))
    assert (again.weights, again.language) == (ENGLISH.weights, "en")


@pytest.mark.parametrize(("right", "least", "most"), [(1, 0.5, 3), (0, 0, 0)])
def test_the_weight_of_frequency_follows_the_lessons_and_may_be_zero(right, least, most):
    evidence = np.array([Weights(own=-0.3), Weights(own=-1.4, frequency=3.0)])
    assert least <= fit_weights([Lesson(evidence, right)] * 300, WITH_A_LIST).frequency <= most


def test_a_word_teaches_nothing_unless_its_right_spelling_is_a_candidate():
    def draft(*candidates):
        return [Part("a ", "a ", 1.0), Choice("ct", list(candidates), np.zeros((len(candidates), len(Weights()))), 1.0)]

    assert [lesson.right for lesson in lessons(draft("ct", "cut", "cat"), "a cat")] == [2]
    assert not list(lessons(draft("ct", "cute"), "a cat"))


def test_words_that_a_change_runs_together_are_one_part():
    draft = [Part("in ", "in ", 0.9), Part("twenty ", "20", 0.8), Part("ten ", "10 ", 0.5), Part("teh", "the", 0.7)]
    parts = [("in ", "in ", 0.9), ("twenty ten", "2010", 0.4), (" ", " ", 1.0), ("teh", "the", 0.7)]
    assert decide(draft, Weights()).parts == parts


def test_clean_text_that_quotes_a_scored_output_is_set_aside():
    hints = Hints(words=("and so the quiet river reached the", "the quiet river", "Acme Corp"))
    scored = [Record("", "", "so the quiet river reached the sea"), Record("", "", "Acme Corp")]
    assert hints.apart_from(scored).clean == hints.words[1:]
