"""The dates, times and numbers that could help to write a seed's output."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Context, Decimal
from functools import cache
from typing import Literal, NamedTuple

from bytefalcon.learners.rules.dates import (
    FIELDS,
    ORDERS,
    ReadDate,
    RoundTime,
    ShiftTime,
    WriteDate,
    from_serial,
    open_separator,
)
from bytefalcon.learners.rules.numbers import ROUNDINGS, Add, Multiply, ReadNumber, Round, WriteNumber, find_numbers
from bytefalcon.learners.rules.space import Example, Node, Space
from bytefalcon.learners.rules.steps import PIECE, Step

LANGUAGES = "de fr es it pt nl pl ru uk cs sv da nb fi tr el hu ro bg hr sk sl ca id ar he hi".split()  # noqa: SIM905
MINUTES = 5, 10, 15, 20, 30, 60, 120, 180, 240, 360
MOST_NUMBERS = 6  # Of a text, or of an output.
_PADDED, _BARE = re.compile(r"(?<!\d)0\d"), re.compile(r"(?<!\d)\d(?!\d)")
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")


class Names(NamedTuple):
    """Of the months and weekdays of one language, in each width and grammatical case."""

    months: list[tuple[str, ...]]
    weekdays: list[tuple[str, ...]]


class Calendar(NamedTuple):
    """The steps that suit a corpus's dates."""

    readers: list[ReadDate]
    fields: list[WriteDate]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Calendar":
        names = [_names(language) for language in _languages(examples)]
        by_month = zip(*(months for language in names for months in language.months), strict=True)
        months = [sorted({name.casefold().rstrip(".") for name in spellings}) for spellings in by_month]
        months[8].append("sept")
        years = [int(year) for example in examples for year in _YEAR.findall(example.output)] or [2000]
        spellings, around = tuple(map(tuple, months)), sorted(years)[len(years) // 2]
        separators = tuple(sorted({mark for example in examples if (mark := open_separator(example.text)) is not None}))
        serials = [(moment.at, output) for text, output in examples if (moment := from_serial(text))]
        reads_serials = any(f"{at:%y}" in output and str(at.day) in output for at, output in serials)
        plain = ReadDate(spellings, around=around, is_past=_are_past(examples), reads_serials=reads_serials)
        readers = [replace(plain, order=order, separators=separators) for order in ORDERS if separators]
        padded, bare = (any(pattern.search(example.output) for example in examples) for pattern in (_PADDED, _BARE))
        unlike = [] if padded == bare else [f"{name} in two digits" if bare else name for name in ("day", "month")]
        fields = [WriteDate(field) for field in FIELDS if field not in unlike]
        for language in names:
            fields += [WriteDate("month", months) for months in language.months]
            fields += [WriteDate("weekday", weekdays) for weekdays in language.weekdays]
        return cls([*readers, plain], fields)


def _are_past(examples: Sequence[Example]) -> bool:
    this_year = date.today().year
    return all(int(year) <= this_year for example in examples for year in _YEAR.findall(" ".join(example)))


@cache
def _names(language: str) -> Names:
    from babel import Locale

    locale = Locale(language)
    forms = [(context, width) for context in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    months, weekdays = (
        list(
            dict.fromkeys(tuple(name for _, name in sorted(table[context][width].items())) for context, width in forms)
        )
        for table in (locale.months, locale.days)
    )
    return Names(months, weekdays)


def _languages(examples: Sequence[Example]) -> list[str]:
    """English, and for each side the language whose names explain the most other words of short texts with a year."""

    def vocabulary(language: str) -> set[str]:
        return {name.casefold().rstrip(".") for table in _names(language) for names in table for name in names}

    found = ["en"]
    for side in zip(*examples, strict=True):
        dated = [text for text in side if _YEAR.search(text) and len(text) <= 40]
        words = {word for text in dated for word in PIECE.findall(text.casefold()) if word.isalpha() and len(word) > 2}
        if 3 * len(dated) > len(side) and (words := words - vocabulary("en")):
            best = max(LANGUAGES, key=lambda language: len(words & vocabulary(language)))
            if len(words & vocabulary(best)) > 1:
                found.append(best)
    return list(dict.fromkeys(found))


def date_pieces(space: Space, sources: list[Node], calendar: Calendar) -> list[Node]:
    read = space.grow((source, reader) for source in sources for reader in calendar.readers)[:6]
    timed = [node for node in read if "t" in node.values[0].known][:3]
    ways: tuple[Literal["down", "up", "to the nearest"], ...] = "down", "to the nearest", "up"
    rounded = space.grow((node, RoundTime(minutes, way)) for node in timed for minutes in MINUTES for way in ways)
    shifts = [(node, ShiftTime(minutes)) for node in rounded for minutes in _other_ends(node.piece[-1])]
    shifts += [(node, ShiftTime(60 * hours)) for node in timed for hours in range(-12, 13) if hours]
    digits = [{int(digits) for digits in re.findall(r"\d{1,9}", example.output)} for example in space.examples]

    def hour_is_written(node: Node) -> bool:
        hours = [(moment.at.hour, numbers) for moment, numbers in zip(node.values, digits, strict=True) if moment]
        return 2 * sum(not numbers.isdisjoint({hour, hour % 12 or 12}) for hour, numbers in hours) > max(len(hours), 2)

    moved = list(filter(hour_is_written, rounded + space.grow(shifts)))
    return [written for node in read + moved for written in space.written((node, field) for field in calendar.fields)]


def _other_ends(step: Step) -> list[int]:
    """Of a range that begins at the rounded time, or is centred on it."""
    assert isinstance(step, RoundTime)
    half = [] if step.minutes % 2 else [step.minutes // 2, -step.minutes // 2]
    return {"down": [step.minutes, step.minutes - 1], "to the nearest": half, "up": []}[step.way]


def number_pieces(space: Space, source: Node) -> list[Node]:
    points = [".", ","][: 1 + any(re.search(r"\d,\d", "".join(example)) for example in space.examples)]
    readers = []
    for point in points:
        count = len(find_numbers(source.values[0], point))
        reach = min(count, MOST_NUMBERS)
        if count == 1:
            readers.append(ReadNumber(None, point))
        readers += [ReadNumber(index, point) for index in range(-reach, reach)]
    read = space.grow((source, reader) for reader in readers)
    found = []
    for point in points:
        outputs = [
            [value for value, _ in find_numbers(example.output, point)[:MOST_NUMBERS]] for example in space.examples
        ]
        if outputs[0] and read:
            formats = _formats(space, point)
            for node in _computed(space, read, outputs):
                found += space.written((node, step) for step in formats)
    return found


def _places(number: Decimal) -> int:
    return max(-int(number.as_tuple().exponent), 0)


def _computed(space: Space, read: list[Node], outputs: list[list[Decimal]]) -> list[Node]:
    """The numbers that were read, and what scaling, rounding and adding make of them that the outputs bear out."""
    slack = [[(number, Decimal(5).scaleb(-_places(number) - 1)) for number in numbers] for numbers in outputs]
    finest = max(_places(number) for numbers in outputs for number in numbers)

    def on_seed(value: Decimal) -> bool:
        return any(abs(value - number) <= room for number, room in slack[0])

    def support(node: Node) -> int:
        pairs = zip(node.values, slack, strict=True)
        return sum(
            any(abs(value - number) <= room for number, room in near) for value, near in pairs if value is not None
        )

    def borne_out(nodes: list[Node]) -> list[Node]:
        counts = {node: support(node) for node in nodes if on_seed(node.values[0])}
        return [node for node, count in counts.items() if count >= max(max(counts.values()) / 2, 2)][:40]

    unexplained = [node for node in read if not all(map(list.__contains__, outputs, node.values))][:8]
    scaled = space.grow((node, step) for node in unexplained for step in _factors(node, outputs))
    powers = [node for node in scaled if node.own_cost < 1]
    roundings = [
        (node, step) for node in unexplained + powers for step in _roundings(node.values[0], outputs[0], finest)
    ]
    rounded = borne_out(space.grow((node, step) for node, step in roundings if step(node.values[0]) in outputs[0]))
    sums = [(node, number - node.values[0]) for node in unexplained + rounded for number in outputs[0]]
    added = space.grow((node, Add(f"{amount.normalize():f}")) for node, amount in sums if amount)
    return read + borne_out(scaled) + rounded + borne_out(added)


def _factors(node: Node, outputs: list[list[Decimal]]) -> list[Multiply]:
    """The largest number shows a factor most exactly."""
    pairs = [(value, numbers) for value, numbers in zip(node.values, outputs, strict=True) if value and numbers]
    if not pairs:
        return []
    largest, written = max(pairs, key=lambda pair: abs(pair[0]))
    factors = []
    for ratio in (number / largest for number in written[:2] if number):
        factors += [Decimal(1).scaleb(round(abs(ratio).log10()))]
        if len(written) == 1:
            factors += [Context(prec=digits).plus(ratio) for digits in range(1, 7)]
    return [Multiply(f"{factor.normalize():f}") for factor in dict.fromkeys(factors) if factor != 1]


def _roundings(value: Decimal, wanted: list[Decimal], finest: int) -> Iterator[Round]:
    for power in range(-min(finest, 8), min(max(value.adjusted(), 0) + 2, 10)):
        for multiple in (Decimal(digits).scaleb(power) for digits in (1, 2, 3, 5, 15, 25)):
            if any(abs(number - value) < multiple for number in wanted):
                yield from (Round(f"{multiple:f}", way) for way in ROUNDINGS)


def _formats(space: Space, point: str) -> list[WriteNumber]:
    """The seed's output shows the decimal places. Any output may show the groups and the leading zeros."""
    written = [find_numbers(example.output, point)[:MOST_NUMBERS] for example in space.examples]
    matches = [match for numbers in written for _, match in numbers]
    lengths = [len(match["places"] or "") for match in matches]
    places: list[tuple[int | None, int | None]] = [(None, None), (min(lengths), None), (min(lengths), max(lengths))]
    places += [(length, length) for length in lengths[: len(written[0])]]
    wholes = [(1, "", False)]
    for match in matches:
        if group := match["group"]:
            wholes.append((1, group, any(len(part) == 2 for part in match["whole"].split(group)[1:])))
        elif match["whole"].startswith("0"):
            wholes.append((len(match["whole"]), "", False))
    return [
        WriteNumber(least, most, width, point, group, lakhs)
        for least, most in dict.fromkeys(places)
        for width, group, lakhs in list(dict.fromkeys(wholes))[:4]
    ]
