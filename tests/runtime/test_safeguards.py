"""What the examples never do, the model may not do; and confidence and review that can be relied on."""

import random
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import report, write_jsonl
from support.toys import WORDS, cycle_of, fillers, row, sentences

import bytefalcon
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.evaluation.calibration import calibration_error, fit_weights, review_bar
from bytefalcon.learners import KINDS
from bytefalcon.learners.editor.decoding import _applied
from bytefalcon.runtime.precedents import _SPAN, Precedents, _spans
from bytefalcon.runtime.proposals import InferenceConfig, Part, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.safeguards import guard
from bytefalcon.text.edits import Edit, Piece, change_between, split

SPANS = [
    *("https://a.org/um/1?um=2", "www.um.org", "um.bo@a.org", "@um", "/srv/um/a.txt", "docs/um/a.md", r"C:\um\a"),
    *("`um um`", "um_id", "a.um", "U.M.", "<um a='1'>", "&um;", "%(um)s", "{um}", "${um}", "00:00:03,500"),
    *("4 4 7 1", "555-0142", "one one nine", "😀😀", "👩‍💻", "البيت", "дом"),
]
MESSAGES = Precedents.of([Record(**each) for each in fillers(300)] + [Record("", "pls go l8r", "Please go later")] * 2)


def guarded(precedents, *parts):
    proposal = Proposal([Part(old, new, 0.9) for old, new in parts])
    return guard(proposal, 0.5, precedents).reviewed(0.5)


@given(st.lists(st.sampled_from(SPANS), min_size=1, max_size=3), st.randoms(use_true_random=False), st.booleans())
def test_planted_spans_survive_any_proposal(spans, rng, whole):
    text = " ".join(f"{rng.choice(WORDS)} {span} {rng.choice(WORDS)}" for span in spans)
    parts = [(each, rng.choice([each] * 12 + ["", each.upper(), each * 2, " ", "you"])) for each in text]
    made = guarded(MESSAGES, *([(text, "".join(new for _, new in parts))] if whole else parts)).text
    assert all(made.count(span) >= spans.count(span) for span in spans)


@given(st.lists(st.sampled_from([*SPANS, "One", "oh", "two", "tone", "x", "7", " ", " ", "-", ".", ","]), max_size=5))
def test_no_text_with_a_span_is_passed_over_as_having_none(bits):
    text = "".join(bits)
    assert [span.item for span in _spans(text)] == [found[0] for found in _SPAN.finditer(text)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("nearest", "classic", "pretrained")])
def test_planted_spans_survive_every_kind_that_edits(kind):
    write_jsonl("new/a.jsonl", [row(words, [word.upper() for word in words[1:]]) for words in sentences(60)])
    cycle_of(kind, steps=20)
    rewriter, rng = replace(bytefalcon.Rewriter.load(), min_confidence=0), random.Random(0)
    texts = [" ".join(rng.sample([span, *rng.sample(WORDS, 2)], 3)) for span in SPANS * 2]
    kept = [
        [span in text for span, text in zip(SPANS * 2, replace(rewriter, safeguards=on).rewrite(texts), strict=True)]
        for on in (True, False)
    ]
    assert all(kept[0]) and (kind in ("lookup", "together", "writer") or not all(kept[1]))


@pytest.mark.parametrize(
    ("text", "proposed", "returned", "reason"),
    [
        ("pls go um l8r", "Please go later", "Please go later", ""),
        ("pls go 4 4 7", "Please go 4 7", "Please go 4 4 7", "a change to digits was held back"),
        ("um red cat", "Red cat 12", "Red cat", "a change to digits was held back"),
        ("pls go a://b um cat", "Please go a:/b um Cat", "Please go a://b um Cat", "a change to a link was held back"),
        ("red cat", "Red Garcia", "Red cat", "a new name was held back"),
        ("red rope", "Red roupe", "Red rope", "a new word was held back"),
        ("😀", "😀.", "😀", "unlike the examples"),
        ("quite other words", "quite other words", "quite other words", "unlike the examples"),
    ],
)
def test_a_change_is_held_back_by_itself(text, proposed, returned, reason):
    result = guarded(MESSAGES, (text, proposed))
    assert (result.text, result.review) == (returned, reason)


def test_what_the_examples_do_is_allowed_and_no_more():
    rng = random.Random(0)
    dates = [(rng.randint(1, 12), rng.randint(1, 28), rng.randint(1950, 2020)) for _ in range(100)]
    precedents = Precedents.of(Record("", f"{m}/{d}/{y}", f"{y}-{m:02}-{d:02}") for m, d, y in dates)
    assert guarded(precedents, ("12/5/2031", "2031-12-05"))[::2] == ("2031-12-05", "")
    assert guarded(precedents, ("12/15/2001", "2001-01-15")).text == "12/15/2001"
    latin = Precedents.of(Record("", *pair) for pair in [("дом", "dom"), ("кот", "kot"), ("мир", "mir")])
    assert guarded(latin, ("ток", "tok")).text == "tok"


def test_the_half_of_a_move_that_passes_the_threshold_is_judged_alone():
    parts = [Part("12 ", "", 0.9), Part("red", "red", 1), Part("", " 12", 0.2)]
    assert [guard(Proposal(parts), bar, MESSAGES).at(bar).text for bar in (0.1, 0.5)] == ["red 12", "12 red"]


def test_one_flag_turns_the_safeguards_off():
    bytefalcon.cycle([(" ".join(words), " ".join(words).upper()) for words in sentences(20)])
    made = [report("generate", "--prompt", "red a@b.org", *flags) for flags in ([], ["--no-safeguards"])]
    assert [each["prediction"] for each in made] == ["RED a@b.org", "RED A@B.ORG"]


def test_an_overconfident_model_is_calibrated_for_new_records():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.05, 0.99, 3000)
    right, claimed = rng.random(3000) < chance, 1 - (1 - chance) ** 3
    proposals = [Proposal([Part("a", "b", each)]) for each in claimed]
    usage = InferenceConfig(calibration=fit_weights([each.evidence(0) for each in proposals[:500]], right[:500]))
    calibrated = [usage.reviewed(each, 0).confidence for each in proposals[500:]]
    assert calibration_error(calibrated, right[500:]) < 0.05 < 0.15 < calibration_error(claimed[500:], right[500:])


def test_the_bar_for_review_leaves_three_mistakes_in_a_hundred_unmarked():
    sure = [0.99] * 100 + [0.8] * 4
    assert [review_bar(sure, [1] * 100 + rest) for rest in ([1, 0, 0, 0], [0, 0, 0, 0])] == [0.5, 0.801]
    assert review_bar([0.99, 0.9, 0.8, 0.7], [1, 1, 0, 1]) == 0.95


def test_a_cycle_says_what_it_learned_fixed_and_would_have_labelled():
    write_jsonl("new/a.jsonl", fillers(100))
    report("cycle", "--inbox", "new", "--kind", "lookup")
    unlabelled = [{"text": " ".join([*words, "er"][: 3 + 9 * (at < 4)])} for at, words in enumerate(sentences(40, 3))]
    write_jsonl("new/b.jsonl", [row([*words, "eh"], words) for words in sentences(50, seed=2)] + unlabelled)
    result = report("cycle", "--inbox", "new", "--kind", "lookup")
    assert (result["new_examples"], result["correct_texts"]["damaged"]) == ({"rows": 50, "right": 50}, 0)
    assert (result["evaluation"]["fixed"], result["evaluation"]["broken"]) == (50, 0)
    assert result["to_label"][0]["text"].endswith(" er") and result["to_label"][0]["text"] in CYCLE.details(result)


def test_a_model_that_changes_nothing_says_why():
    write_jsonl("new/a.jsonl", fillers(40))
    assert report("cycle", "--inbox", "new")["changes_nothing"] is None
    write_jsonl("in.jsonl", [{"text": "red cat"}, {"text": "um old dog"}])
    rewritten = report("rewrite", "--input", "in.jsonl", "--output", "out.jsonl", "--min-confidence", 0.999)
    assert rewritten["changes_nothing"].startswith("it is not sure enough")
    rng = random.Random(0)
    write_jsonl("other/a.jsonl", [row(words, [*words, str(rng.random())]) for words in sentences(40)])
    result = report("cycle", "--inbox=other", "--data=b.jsonl", "--packed=pack", "--output=runs/b", "--kind=lookup")
    assert f"It changes nothing: {result['changes_nothing']}." in CYCLE.summary(result)


def test_one_row_of_several_lines_does_not_end_working_line_by_line():
    usage, single, several = InferenceConfig(), Record("", "a", "A"), Record("", "a\nb", "A\nB")
    for records, multiline in ([single] * 9 + [several], False), ([single, several, several], True):
        usage.note_texts(records)
        assert usage.multiline == multiline


def test_a_soft_hyphen_is_inside_its_word():
    assert [piece.word for piece in split("doc\xadu\xadment u")] == ["doc\xadu\xadment", "u", ""]


def test_a_respelling_keeps_to_its_place_and_is_unsure_where_it_does_not_fit():
    edit = Edit(change=change_between(Piece(" ", "honor"), Piece(" ", "honour")))
    made = [_applied(Piece(" ", word), edit, 0.75) for word in ("labor", "honored")]
    assert made == [(" labour", 0.75), (" honored", 0.25)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["editor", "rules"])
def test_turkish_capitals_and_decomposed_letters(kind):
    rng, words = random.Random(0), "iş imza ılık ev göl yol çay okul kedi masa".split()  # noqa: SIM905
    capital = {"i": "İ", "ı": "I"}
    texts = [" ".join(rng.sample(words, 4)) for _ in range(200)]
    write_jsonl("new/a.jsonl", [{"text": t, "output": capital.get(t[0], t[0].upper()) + t[1:]} for t in texts])
    cycle_of(kind, steps=40)
    rewriter = bytefalcon.Rewriter.load()
    assert rewriter.rewrite(["istanbul ev yol göl", "ırmak ev yol göl"]) == ["İstanbul ev yol göl", "Irmak ev yol göl"]
    composed, apart = rewriter.review([unicodedata.normalize(form, "çay göl iş") for form in ("NFC", "NFD")])
    assert (unicodedata.normalize("NFD", composed.text), composed.confidence) == (
        apart.text,
        pytest.approx(apart.confidence),
    )


def test_a_change_that_the_model_cannot_make_is_no_confident_keep():
    usage = InferenceConfig(calibration=fit_weights([Proposal([Part("a", "b", 0.9)]).evidence(0.5)] * 9, [True] * 9))
    result = usage.reviewed(Proposal([Part("CRUZ, JO", "Garcia", 0.001)]), 0.5)
    assert (result.text, result.review) == ("CRUZ, JO", "unsure") and result.confidence < 0.1


def test_a_few_examples_do_not_list_every_number_that_may_be_written():
    quarters = [
        Record("", f"{month} 2020", f"Q{q} 2020") for month, q in [("Jan", 1), ("Feb", 1), ("Jul", 3), ("Aug", 3)]
    ]
    assert guarded(Precedents.of(quarters), ("Apr 2020", "Q2 2020")).text == "Q2 2020"
    assert guarded(Precedents.of(quarters * 25), ("Apr 2020", "Q2 2020")).text == "Apr 2020"
