"""Pieces, edits and their alignment."""

from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.commands import report
from support.toys import TINY, fillers, packed, sentences

from bytefalcon import paths
from bytefalcon.learners.base import load_model
from bytefalcon.learners.editor.decoding import overlapping
from bytefalcon.learners.editor.features import Window, inputs
from bytefalcon.learners.editor.vocabulary import Vocabulary
from bytefalcon.packing.framing import OUTPUT, TEXT
from bytefalcon.packing.sources import PAIRS, open_sources
from bytefalcon.runtime.records import Record
from bytefalcon.text import alignment as aligning
from bytefalcon.text.alignment import align, segments, word_diff
from bytefalcon.text.augmentation import ErrorInjector
from bytefalcon.text.edits import NO_EDIT, Change, apply, split
from bytefalcon.text.mining import survey_edits

BITS = [
    "the",
    "The",
    "THE",
    "cat",
    "cats",
    "ǅ",
    "İ",
    "ß",
    "é",
    "2.0",
    "日本",
    "👩‍👩‍👧",
    "<b>",
    ",",
    "'",
    " ",
    " ",
    "\r\n",
    "\x1c",
]
texts = st.text() | st.lists(st.sampled_from(BITS)).map("".join)


def injector_from(pairs):
    return ErrorInjector([(split(text), split(output)) for text, output in pairs])


def edits_for(text, output):
    return [str(edit) for edit in align(split(text), split(output))[:-1]]


@given(texts)
@example(" \t\r\n")
@example(" ́ ؀ a\ud800")
def test_applying_no_edit_gives_the_text(text):
    pieces = split(text)
    assert apply(pieces, [NO_EDIT] * len(pieces)) == text


@pytest.mark.parametrize("most_pairs", [10**9, 0])
@given(texts, texts, texts)
def test_applying_a_pairs_edits_gives_its_output(most_pairs, text, output, shared):
    for before, after in (text, output), (shared + text, shared + output), (text + shared, output + shared):
        with patch.object(aligning, "_MOST_PAIRS", most_pairs):
            assert apply(split(before), align(split(before), split(after))) == after


def test_long_texts_are_aligned_in_stretches_that_stay_in_step():
    words = [f"w{number}" for number in range(3000)]
    text, output = " ".join(words), " ".join(["new", *words[1:500], *words[1500:2999], "end"])
    whole = segments(text, output)
    with patch.object(aligning, "_MOST_PAIRS", 100_000):
        assert segments(text, output) == whole and len(list(aligning.stretches(text, output))) > 10


def test_joining_two_words_is_one_edit():
    assert edits_for("a web site, too", "a website, too") == ["keep", "keep", "space to ''", "keep", "keep"]


def test_a_run_of_flags_is_split_as_a_reader_sees_it():
    assert [piece.word for piece in split("🇫🇷🇩🇪\ufe0f🇮")] == ["🇫🇷", "🇩🇪\ufe0f", "🇮", ""]


def test_a_made_up_text_has_only_the_corpuss_errors_and_its_task_undoes_them():
    def tidied(text):
        return " ".join({"k9": "dog"}.get(word, word) for word in text.split() if word != "um")

    texts = [each["text"].replace("dog", "k9") for each in fillers(200)]
    injector, outputs = injector_from((text, tidied(text)) for text in texts), [" ".join(s) for s in sentences(50, 9)]
    made = [injector.corrupt(split(output), 20, Random(at)) for at, output in enumerate(outputs)]
    made = [apply(text, [NO_EDIT] * len(text)) for text in made]
    assert list(map(tidied, made)) == outputs
    assert sum("um" in text for text in made) > 40 and sum("k9" in text for text in made) > 5


def test_a_writer_trains_on_made_up_texts_that_fit_and_is_validated_on_real_ones():
    packed(rows := fillers(200), "--validation-ratio", 0)
    model = load_model(Path(report("init", "--kind", "writer", *TINY[:4])["output"]))
    examples, every = model.examples(open_sources(paths.PACK), PAIRS, "train"), range(len(rows))

    def pairs(seed):
        for at in every:
            ids = examples.batch([at], seed).arrays["ids"][0].tolist()
            assert len(ids) <= examples.lengths[at]
            yield tuple(
                map(model.tokenizer.decode, (ids[ids.index(TEXT) : ids.index(OUTPUT)], ids[ids.index(OUTPUT) :]))
            )

    real, made = {(row["text"], row["output"]) for row in rows}, list(pairs([1]))
    assert set(pairs(None)) == real
    assert made == list(pairs([1])) != list(pairs([2]))
    assert len(set(made) - real) > 50
    assert all(text.replace("um ", "") == output != text for text, output in made)


def test_errors_move_to_other_records_and_echo_their_new_neighbours():
    pairs = [(f"we met {name} no {name}", f"we met {name}") for name in ("Al", "Bo", "Cy")]
    pairs += [("so u know", "so you know"), ("thank you Di", "thank you Di")]
    injector = injector_from(pairs)
    made = (injector.corrupt(split("you saw Ed"), 9, Random(seed)) for seed in range(60))
    assert {apply(text, [NO_EDIT] * len(text)) for text in made} == {"you saw Ed", "u saw Ed", "you saw Ed no Ed"}


@given(texts, texts)
def test_a_diff_holds_both_texts(before, after):
    assert ["".join(segment[side] for segment in segments(before, after)) for side in (0, 1)] == [before, after]


@given(st.integers(1, 700), st.integers(1, 130))
def test_windows_decide_each_piece_once_with_context(length, size):
    windows = list(overlapping(length, size))
    assert [piece for _, decided in windows for piece in decided] == list(range(length))
    for read, decided in windows:
        assert len(read) == min(size, length)
        assert read.start <= max(0, decided.start - size // 8) and read.stop >= min(length, decided.stop + size // 8)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("don't stop, 2.0", ["don't", "stop", ",", "2", ".", "0"]),
        ("今日はAIです", ["今", "日", "は", "AI", "で", "す"]),
        ("น้ำดี", ["น้ำ", "ดี"]),
        ("cafe\u0301 👍🏽!", ["cafe\u0301", "👍🏽", "!"]),
        ("हिन्दी з’явилося", ["हिन्दी", "з’явилося"]),
    ],
)
def test_pieces(text, words):
    assert [piece.word for piece in split(text)] == [*words, ""]


def test_of_equal_words_the_later_are_kept():
    assert edits_for("Who built no who made it", "Who made it") == ["drop"] * 3 + ["capitalize", "keep", "keep"]
    assert edits_for("a the the b", "a the b") == ["keep", "drop", "keep", "keep"]


def test_a_removed_phrase_stays_in_one_piece():
    assert edits_for("Who is king no is it queen", "Who is queen") == ["keep"] * 2 + ["drop"] * 4 + ["keep"]


def test_edits_carry_over_to_other_words():
    assert edits_for("he walketh unto  town", "he walks to town") == [
        "keep",
        "-eth to -s",
        "replace with ' to'",
        "space to ' '",
    ]
    ending = Change("end", "eth", "s")
    assert [ending.apply(split(word)[0]) for word in ("talketh", "talked")] == [" talks", " talked"]


def test_word_diff():
    assert word_diff("um the cat sat", "the dog sat.") == "[-um-] the [-cat-]{+dog+} sat{+.+}"


def test_features_are_those_that_saved_editors_were_trained_on():
    window, other = Window("Fix it.", split("The café, the café")), Window("", split("the café"))
    found = inputs([other, window, other])["features"][1]
    assert (found.shape, int(found.sum())) == ((9, 14), 308476142291)


def test_a_vocabulary_keeps_its_labels_as_it_grows():
    old = Vocabulary(survey_edits(Record("", "x", f"x {word}") for word in ("a", "b", "a", "b", "rare")).phrases)
    grown = old.extended(Vocabulary((" c", " b"), (Change("upper"),)))
    assert grown.phrase_labels == {" a": 1, " b": 2, " c": 3}
    assert Vocabulary.from_json(grown.to_json()) == grown


def test_pack_reports_what_edits_express():
    rare = [{"instruction": "", "text": "a", "output": f"a word{n}"} for n in range(10)]
    edits = packed(fillers(30) + rare, "--validation-ratio", 0)["edits"]
    assert (edits["records"], edits["expressible"], edits["commonest"][0]) == (40, 75.0, {"edit": "drop", "count": 30})
