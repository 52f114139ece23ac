"""Rules that a person would write: what they prefer, what more they can say, and their care with case."""

import random
from datetime import date

import pytest
from support.sheets import days, people, quick, reviewed, rules

from bytefalcon.learners.rules.conditions import AtLeast, Longer

RECENT = [date(2015 + n % 10, 1 + n % 12, 13 + n) for n in range(12)]
SHOUTED = [(f"{last}, {first}".upper(), f"{first} {last}") for first, last in people(10)]


def test_a_whole_year_is_preferred_to_a_constant_and_two_digits():
    assert rules([(f"{day:%d %b %Y}", str(day)) for day in RECENT]).rewrite("26 Feb 1976") == "1976-02-26"


def test_short_pieces_that_stand_in_every_output_do_not_crowd_out_the_whole_year():
    forms = "{0.month}/{0.day}/{0:%Y}", "{0:%d-%b-%y}", "{0:%B %d, %Y}", "{0:%m/%d/%y}", "{0:%Y%m%d}", "{0:%d.%m.%Y}"
    for first in range(4):
        pairs = [(forms[(first + n) % 6].format(day), str(day)) for n, day in enumerate(RECENT * 2)]
        assert rules(pairs).rewrite("January 20, 1962") == "1962-01-20"


def test_a_two_digit_year_does_not_land_in_the_future_unless_the_examples_do():
    def year_given(years):
        return rules(
            [(f"{day:%d %b} {year % 100:02}", f"{year}-{day:%m-%d}") for day, year in zip(RECENT, years, strict=False)]
        ).rewrite("14 Mar 61")[:4]

    assert (year_given(range(2001, 2025, 2)), year_given(range(2070, 2094, 2))) == ("1961", "2061")


def test_formats_are_told_apart_by_no_length_or_size():
    forms = "%d.%m.%Y", "%Y%m%d", "%d %B %Y"
    pairs = [(day.strftime(forms[n % 3]), f"{day:%b} {day.day}, {day.year}") for n, day in enumerate(days(60))]
    rewriter = rules(pairs[:15])
    conditions = repr([branch.conditions for branch in rewriter.model.programs[""].branches])
    assert AtLeast.__name__ not in conditions and Longer.__name__ not in conditions
    assert rewriter.rewrite([text for text, _ in pairs]) == [output for _, output in pairs]


def test_one_example_makes_no_constant():
    rewriter = rules([*((f"{day:%d %b %Y}", str(day)) for day in RECENT), ("n/a", "1999-09-09")])
    assert rewriter.rewrite("t/b") == "t/b"


def test_a_text_that_is_like_the_outputs_stays():
    assert reviewed(rules([(f"{day:%d %b %Y}", str(day)) for day in RECENT]), "2019-02-26") == ("2019-02-26", "")


def test_serial_dates():
    pairs = [(str((day - date(1899, 12, 30)).days), str(day)) for day in days(20)]
    assert rules(pairs[:6]).rewrite([text for text, _ in pairs]) == [output for _, output in pairs]


def test_a_number_beside_a_unit():
    rng, pairs = random.Random(0), []
    for n in range(60):
        size, unit = rng.randrange(2, 900), ["ml", "g", "oz"][n % 3]
        before, after = rng.choice(["Soap", "Oat Milk", "No 5 Oil", "Tea"]), rng.choice(["", " box", " 2 pack"])
        pairs.append(
            (f"{before} {size}{rng.choice(['', ' '])}{rng.choice([unit, unit.upper()])}{after}", f"{size} {unit}")
        )
    assert rules(pairs[:20]).rewrite([text for text, _ in pairs]) == [output for _, output in pairs]


def test_an_optional_part():
    rng, pairs = random.Random(0), []
    for n in range(60):
        area, line, extension = rng.randrange(200, 999), rng.randrange(1000, 9999), f"x{n}" if n % 4 == 0 else ""
        pairs.append((f"{area}.{line}{extension}", f"{area}-{line} {extension}".strip()))
    assert rules(pairs[:16]).rewrite([text for text, _ in pairs]) == [output for _, output in pairs]


def test_tidying_spaces():
    pairs = [(f" {first}   {last} " + "and  co" * (n % 2), "") for n, (first, last) in enumerate(people(8))]
    rewriter = rules([(text, " ".join(text.split())) for text, _ in pairs])
    assert rewriter.rewrite("a  b   c d  e ") == "a b c d e"


def test_a_replacement_keeps_to_its_place():
    ends = {"St": "Street", "Rd": "Road"}
    pairs = [
        (f"{n + 3} {last} {end}", f"{n + 3} {last} {ends[end]}")
        for n, (_, last) in enumerate(people(6))
        for end in ends
    ]
    result, review = reviewed(rules(pairs), "12 St Anne St")
    assert result == "12 St Anne Street" or review


def test_a_replacement_keeps_the_case_and_the_indent():
    lines = "the color of it", "a color chart", "no color here today", "my favorite one", "favorite things", "color me"
    rewriter = rules([(line, line.replace("color", "colour").replace("favorite", "favourite")) for line in lines])
    assert rewriter.rewrite("    The Color of COLOR") == "    The Colour of COLOUR"


@pytest.mark.parametrize(
    ("text", "output"),
    [("McAllister, Joy", "Joy McAllister"), ("LaRue, JoAnn", "JoAnn LaRue"), ("ΣΟΦΟΣ, ΖΩΗ", "Ζωη Σοφος")],
)
def test_title_case_keeps_inner_capitals_and_knows_unicode(text, output):
    assert rules(SHOUTED).model.propose([("", text)])[0].at(0).text == output


def test_the_examples_and_the_column_show_how_a_name_is_written():
    pairs = [*SHOUTED, ("MCBRIDE, ANN", "Ann McBride"), ("VAN DER BERG, JO", "Jo van der Berg")]
    rewriter = quick("rules", pairs, column={"DeShawn Lund": 1, "Ito, DeShawn": 1})
    texts = ["MCBRIDE, EVA", "VAN DER HAAS, BO", "GILL, DESHAWN"]
    assert rewriter.rewrite(texts) == ["Eva McBride", "Bo van der Haas", "DeShawn Gill"]
    assert not rewriter.model.typos()
