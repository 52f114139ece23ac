"""Rules: what they can learn, when they refuse, and how they are shown and stored."""

import json
import random
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ROOT, report, write_jsonl
from support.sheets import FIRST, LAST, days, names, people, phones, reviewed, rules

import bytefalcon
from bytefalcon.cli.cycle import CYCLE
from bytefalcon.cli.models import INSPECT
from bytefalcon.learners.rules import synthesis
from bytefalcon.learners.rules.conditions import AtLeast, Has, Longer, Not
from bytefalcon.learners.rules.dates import FIELDS, WriteDate
from bytefalcon.learners.rules.numbers import ROUNDINGS, Multiply, ReadNumber, Round, WriteNumber
from bytefalcon.learners.rules.program import Branch, Evaluator, Program, from_data, to_data
from bytefalcon.learners.rules.steps import Constant, Cut, Each, Pad, Slice, Style
from bytefalcon.learners.rules.value_pieces import Calendar

GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember".split()  # noqa: SIM905
STREETS = {"street": "St", "avenue": "Ave", "road": "Rd"}
SIZES = {"s": "small", "m": "medium", "xl": "extra large"}


def amount(rng):
    return rng.randrange(1, 10 ** rng.randint(2, 8)) / 100


def moment(rng):
    return datetime(2001, 1, 1) + timedelta(seconds=rng.randrange(700_000_000))


def person(rng):
    return rng.choice(FIRST), rng.choice(LAST)


def words(rng):
    return rng.sample(FIRST, rng.randint(2, 5))


def letters(alphabet):
    return lambda rng: ["".join(rng.choices(alphabet, k=rng.randint(3, 7))) for _ in range(2)]


TASKS = {  # What to draw, and the text and the output for it.
    "initial": (person, lambda p: (" ".join(p), f"{p[1].upper()}, {p[0][0]}.")),
    "two columns": (person, lambda p: ("\t".join(p), f"{p[0][0]}{p[1]}@example.org".lower())),
    "cyrillic": (letters("абвгдежзиклю"), lambda p: (", ".join(p), f"{p[1].title()} {p[0].title()}")),
    "devanagari": (letters(["कि", "रा", "मु", "न", "दे"]), lambda p: (" ".join(p), f"{p[1]}, {p[0]}")),
    "accents": (letters("éñüab"), lambda p: (" ".join(p), ".".join(p).translate(str.maketrans("éñü", "enu")))),
    "brackets": (words, lambda w: (f"{' '.join(w[1:])} [{w[0]} {len(w)}] end", f"{w[0]} {len(w)}")),
    "file name": (words, lambda w: ("/".join(w) + ".txt", w[-1])),
    "each initial": (words, lambda w: (" ".join(w), "".join(f"{word[0]}." for word in w))),
    "slug": (words, lambda w: (" ".join(w) + "!", "-".join(w).lower())),
    "snake case": (words, lambda w: ("".join(w), "_".join(w).lower())),
    "camel case": (words, lambda w: ("_".join(w).lower(), "".join(w))),
    "padding": (lambda rng: rng.randrange(10 ** rng.randint(1, 5)), lambda n: (f"A{n}", f"ID-{n:06}")),
    "money": (amount, lambda x: (str(x), f"${x:,.2f}")),
    "decimal comma": (amount, lambda x: (f"{x:_.2f} €".translate({46: ",", 95: "."}), f"{x:.2f}")),
    "percent": (lambda rng: rng.randrange(1000), lambda n: (str(n / 1000), f"{n / 10:.1f}%")),
    "units": (lambda rng: rng.randrange(1, 900), lambda n: (f"{n} in", f"{n * 2.54:.2f} cm")),
    "bins": (lambda rng: rng.randrange(100), lambda n: (str(n), f"{n // 10 * 10}-{n // 10 * 10 + 9}")),
    "threshold": (lambda rng: rng.randrange(20) * 5, lambda n: (str(n), "pass" if n >= 50 else "fail")),
    "long date": (moment, lambda t: (f"{t:%Y%m%d}", f"{t:%A}, {t.day} {t:%B %Y}")),
    "german in": (moment, lambda t: (f"{t.day}. {GERMAN[t.month - 1]} {t.year}", f"{t:%Y-%m-%d}")),
    "german out": (moment, lambda t: (f"{t:%d/%m/%y}", f"{t.day}. {GERMAN[t.month - 1]} {t.year}")),
    "clock": (moment, lambda t: (f"{t:%Y-%m-%dT%H:%M:%S}Z", f"{t.hour % 12 or 12}:{t:%M %p}".lower())),
    "half hours": (moment, lambda t: (f"{t:%I:%M %p}", f"{t:%H}:{t.minute // 30 * 30:02}")),
    "word table": (
        lambda rng: (words(rng), rng.choice(list(STREETS))),
        lambda w: (f"{' '.join(w[0])} {w[1]} 5".upper(), f"{' '.join(w[0])} {STREETS[w[1]]} 5"),
    ),
    "value table": (lambda rng: (rng.choice(LAST), rng.choice(list(SIZES))), lambda p: (" ".join(p), SIZES[p[1]])),
}


@pytest.mark.parametrize("task", TASKS)
def test_twenty_examples_teach(task):
    draw, write = TASKS[task]
    rng = random.Random(0)
    pairs = [write(draw(rng)) for _ in range(60)]
    assert rules(pairs[:20]).rewrite([text for text, _ in pairs[20:]]) == [output for _, output in pairs[20:]]


@pytest.mark.parametrize("column", [names, phones])
def test_texts_of_several_shapes(column):
    new = [pair for pair in column(80, seed=1) if "Bo " not in pair[1]]  # No example has so short a name.
    assert rules(column(20)).review_pairs([(None, text) for text, _ in new]) == [
        (output, pytest.approx(0.9, abs=0.1), "") for _, output in new
    ]


def random_program(rng):
    """For texts of `random_text`."""
    reader = Calendar.of([]).readers[0]

    def piece():
        word = Cut("at", "word", False, rng.randrange(2))
        case = Style(rng.choice(["in capitals", "in small letters"]))
        field = Cut("between", ";", True, rng.randrange(4))
        rounding = Round(rng.choice(["1", "5", "10"]), rng.choice(list(ROUNDINGS)[:3]))
        return rng.choice(
            [
                (word,),
                (word, case),
                (word, Slice(None, rng.randint(1, 2))),
                (field,),
                (Cut("between", ";", True, 0), Each("word", False, "", Slice(None, 1))),
                (Cut("between", ";", True, 3), Pad(6, "0", True)),
                (reader, WriteDate(rng.choice([name for name, (needs, _) in FIELDS.items() if needs != "t"]))),
                (ReadNumber(0, "."), rng.choice([rounding, Multiply("0.01")]), WriteNumber()),
            ]
        )

    pieces = [each for _ in range(rng.randint(1, 3)) for each in ((Constant(rng.choice(["/", " - ", ": "])),), piece())]
    return Program((Branch((), tuple(pieces[1:])),))


def random_text(rng):
    return f"{' '.join(words(rng))};{amount(rng)};{moment(rng):%Y-%m-%d};{rng.randrange(10 ** rng.randint(1, 4))}"


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_is_learned_from_twenty_examples(seed):
    rng = random.Random(seed)
    program, texts = random_program(rng), [random_text(rng) for _ in range(120)]
    pairs = [(text, program.propose(text).at(0).text) for text in texts]
    assert all(text != output for text, output in pairs)
    right = [made == output for made, (_, output) in zip(rules(pairs[:20]).rewrite(texts), pairs, strict=True)]
    assert all(right[:20]) and sum(right[20:]) >= 95
    assert from_data(json.loads(json.dumps(to_data(program)))) == program


@pytest.mark.parametrize("seed", range(10))
def test_sharing_steps_changes_no_value(seed):
    rng = random.Random(seed)
    pieces, text = [piece for _ in range(4) for piece in random_program(rng).branches[0].pieces], random_text(rng)
    alone = []
    for piece in pieces:
        alone.append(text)
        for step in piece:
            alone[-1] = step(alone[-1])
    assert Evaluator.of(pieces).run(text)[0] == alone


CELLS = st.text("aB é0 19.,-/:\t\n#٣²e", max_size=12) | st.text(max_size=6)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), CELLS)
def test_any_examples_give_a_program_that_takes_any_text(pairs, text):
    rewriter = rules([*pairs, *((each, each[::-1]) for each, _ in pairs)])
    result, review = reviewed(rewriter, text)
    assert rewriter.model.explain() and (result == text or review != "no rule fits" or "\n" in text or "\r" in text)


def test_a_typo_is_named_and_not_learned():
    pairs = phones(40)
    text, right = pairs[5]
    pairs[5] = text, right[:-1]
    result = bytefalcon.cycle(pairs)
    assert result["likely_typos"] == [{"text": text, "output": right[:-1], "expected": right}]
    assert f'"{text}" has "{right[:-1]}", where the rule gives "{right}"' in CYCLE.summary(result)
    assert [each["kind"] for each in result["candidates"]] == ["rules", "lookup", "loglinear"]


def test_one_typo_does_not_shut_out_the_texts_that_share_a_word_with_it():
    pairs = [(f"{last}, {first}", f"{first} {last}") for first, last in people(12)]
    pairs += [(f"{first} {last}".lower(), f"{first} {last}") for first, last in [*people(12), ("Xena", "Okoro")]]
    rewriter = rules([*pairs, ("Berg, Xena", "Xena Berg Jr")])
    assert reviewed(rewriter, "Costa, Xena") == ("Xena Costa", "")


def test_what_no_rule_fits_is_left_alone_and_marked():
    assert reviewed(rules(phones(20)), "ask Bo") == ("ask Bo", "no rule fits")
    assert reviewed(rules(phones(20)), "0044 201 555 0143") == (
        "0044 201 555 0143",
        'no example\'s output looks like "9 9 9 9"',
    )
    assert reviewed(rules([(f"{day:%d %b %Y}", str(day)) for day in days(9)]), "30 Feb 2020")[1] == "no rule fits"


def test_equally_good_programs_that_disagree_leave_a_text_alone():
    pairs = [(" ".join(name), name[1]) for name in people(10)]
    assert reviewed(rules(pairs), "Ada van Berg") == ("Ada van Berg", "the examples allow more than one result")
    assert reviewed(rules([*pairs, ("Bo von Haas", "Haas")]), "Ada van Berg") == ("Berg", "")


@pytest.mark.parametrize(
    ("form", "result"),
    [("%d/%m/%Y", "2020-04-03"), ("%m/%d/%Y", "2020-03-04"), ("%d %B %Y", None), ("%d.%m.%Y", None)],
)
def test_day_or_month_first_is_settled_by_the_examples_or_flagged(form, result):
    rewriter = rules([(day.strftime(form), str(day)) for day in days(40) if day.day > 12])
    assert reviewed(rewriter, "03/04/2020") == ((result, "") if result else ("03/04/2020", "day or month first?"))


def test_dates_that_read_the_same_both_ways_settle_nothing():
    rewriter = rules([(f"{n}/{n}/{1950 + 7 * n}", f"{1950 + 7 * n}-{n:02}-{n:02}") for n in (1, 5, 9, 12)])
    text, review = reviewed(rewriter, "3/4/2020")
    assert text == "3/4/2020" and review


def test_a_text_longer_than_any_example_is_not_cut():
    assert rules(names(20)).rewrite("Dr. Maximiliana Featherstonehaugh") == "Maximiliana Featherstonehaugh"


def test_the_search_gives_up_early_on_prose(monkeypatch):
    searches, search, rng = [], synthesis.search, random.Random(0)
    monkeypatch.setattr(synthesis, "search", lambda *inputs: searches.append(1) or search(*inputs))
    rewriter = rules([(" ".join(words(rng) * 2), " ".join(rng.sample(LAST, 6))) for _ in range(300)])
    assert len(searches) == synthesis.PATIENCE and reviewed(rewriter, "Ada Bo") == ("Ada Bo", "no rule fits")


def test_the_rule_is_shown_in_words():
    result = bytefalcon.cycle([(" ".join(name), f"{name[1].upper()}, {name[0][0]}") for name in people(10)])
    assert result["rule"][1:3] == [
        "Otherwise (right on 10 of 10 examples):",
        '  write the last word, in capitals, then ", ", then the first character',
    ]
    assert "\n".join(result["rule"]) in CYCLE.summary(result)
    assert "\n".join(result["rule"]) in INSPECT.summary(report("inspect"))


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        (Has("is", True), 'it does not have "is"'),
        (Has("word", False, edge="ends"), "it does not end with a word"),
        (Longer(0), "it is blank"),
        (AtLeast("5"), "the number in it is not 5 or more"),
    ],
)
def test_a_condition_is_denied_in_plain_words(condition, words):
    assert Not(condition).describe("it") == words


def test_a_stored_rule_can_name_only_steps():
    with pytest.raises(KeyError):
        from_data({"is": "eval", "source": "1"})


def test_neither_learning_nor_using_rules_imports_torch():
    write_jsonl("new/a.jsonl", [{"text": text, "output": output} for text, output in phones(10)] + [{"text": "2" * 10}])
    for command in "cycle --inbox new", "rewrite --input new/a.jsonl --output b.jsonl --fill", "export --format onnx":
        words = [sys.executable, "-X", "importtime", ROOT / "bytefalcon.py", *command.split()]
        assert " torch" not in subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert json.loads(Path("b.jsonl").read_text().splitlines()[-1])["output"] == "(222) 222-2222"
