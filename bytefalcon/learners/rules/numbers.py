"""Steps that read, scale, round and write numbers, in exact decimal arithmetic. Exports carry this file."""

import decimal
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import regex

from .steps import Step, ordinal, quoted

MOST_DIGITS = 24  # Decimal's default precision is 28.
_GROUPS = {".": ",'’\u00a0\u202f", ",": ".'’\u00a0\u202f "}  # By the decimal mark.
_NUMBERS = {
    point: regex.compile(
        rf"(?P<minus>(?<![\w.-])[-−]\p{{Sc}}?)?"
        rf"(?P<whole>\d{{1,3}}(?P<group>[{groups}])(?:\d{{2,3}}(?P=group))*\d{{3}}(?!\d)|\d+|(?<!\w)(?=[{point}]\d))"
        rf"(?:[{point}](?P<places>\d+))?(?P<power>[eE][-+]?\d{{1,3}}(?!\w))?"
    )
    for point, groups in _GROUPS.items()
}
_NOT_A_DIGIT = regex.compile(r"\D")
_LAKHS = regex.compile(r"(?<=\d)(?=(?:\d\d)*\d{3}$)")
ROUNDINGS = {
    "to the nearest": (decimal.ROUND_HALF_UP, 0.0),
    "down to": (decimal.ROUND_FLOOR, 0.1),
    "up to": (decimal.ROUND_CEILING, 0.1),
    "towards zero to": (decimal.ROUND_DOWN, 0.2),
    "away from zero to": (decimal.ROUND_UP, 0.2),
}


@lru_cache(1024)
def find_numbers(text: str, point: str) -> list[tuple[Decimal, regex.Match[str]]]:
    """None at all if one is too long to compute with."""
    found = []
    for match in _NUMBERS[point].finditer(text):
        whole, places = (
            _NOT_A_DIGIT.sub("", match["whole"]) if match["group"] else match["whole"],
            match["places"] or "",
        )
        try:
            value = Decimal(f"{'-' if match['minus'] else ''}{whole}.{places}{match['power'] or ''}")
        except decimal.InvalidOperation:  # Digits that are newer than Python's tables.
            return []
        if len(whole + places) > MOST_DIGITS or abs(value.adjusted()) > MOST_DIGITS:
            return []
        found.append((value, match))
    return found


@dataclass(frozen=True)
class ReadNumber(Step):
    index: int | None  # None: it must be the only one.
    point: str

    def __call__(self, text: str) -> Decimal | None:
        found = find_numbers(text, self.point)
        if self.index is None:
            return found[0][0] if len(found) == 1 else None
        return found[self.index][0] if -len(found) <= self.index < len(found) else None

    def describe(self, value: str) -> str:
        place = "" if self.index is None else f"{ordinal(self.index)} "
        comma = " (with a decimal comma)" if self.point == "," else ""
        return f"the {place}number in {value}{comma}"

    @property
    def cost(self) -> float:
        place = 0.0 if self.index is None else 0.1 + 0.25 * (~self.index + 0.1 if self.index < 0 else self.index)
        return 1.0 + place + (0.1 if self.point == "," else 0)


def _length(amount: str) -> int:
    return len(amount.strip("-0.").replace(".", ""))


@dataclass(frozen=True)
class Multiply(Step):
    factor: str

    def __call__(self, number: Decimal) -> Decimal:
        return number * Decimal(self.factor)

    def describe(self, value: str) -> str:
        return f"{value} times {self.factor}"

    @property
    def cost(self) -> float:
        return 0.7 if self.factor.strip("0.") == "1" else 1.5 + 0.5 * _length(self.factor)


@dataclass(frozen=True)
class Add(Step):
    amount: str

    def __call__(self, number: Decimal) -> Decimal:
        return number + Decimal(self.amount)

    def describe(self, value: str) -> str:
        return f"{value} minus {self.amount[1:]}" if self.amount[0] == "-" else f"{value} plus {self.amount}"

    @property
    def cost(self) -> float:
        return 0.4 + 0.4 * _length(self.amount)


@dataclass(frozen=True)
class Round(Step):
    multiple: str
    way: str

    def __call__(self, number: Decimal) -> Decimal:
        multiple = Decimal(self.multiple)
        return (number / multiple).to_integral_value(ROUNDINGS[self.way][0]) * multiple

    def describe(self, value: str) -> str:
        return f"{value} rounded {self.way} {self.multiple}"

    @property
    def cost(self) -> float:
        return 0.7 + ROUNDINGS[self.way][1] + {"1": 0.0, "5": 0.15}.get(self.multiple.strip("0."), 0.3)


@dataclass(frozen=True)
class WriteNumber(Step):
    least: int | None = None  # Decimal places. None: as many as it has.
    most: int | None = None
    width: int = 1  # Of the whole part, with leading zeros.
    point: str = "."
    group: str = ""
    lakhs: bool = False  # Groups of two above the thousands, as in India.

    def __call__(self, number: Decimal) -> str:
        if self.most is not None:
            number = number.scaleb(self.most).to_integral_value(decimal.ROUND_HALF_UP).scaleb(-self.most)
        whole, _, places = f"{abs(number):f}".partition(".")
        if self.least is not None:
            places = places.rstrip("0").ljust(self.least, "0")
        if self.group:
            whole = _LAKHS.sub(self.group, whole) if self.lakhs else f"{int(whole):,}".replace(",", self.group)
        sign = "-" if number < 0 else ""
        return sign + whole.zfill(self.width) + (self.point + places if places else "")

    def describe(self, value: str) -> str:
        if self.least is None:
            places = ""
        elif self.least == self.most:
            places = f"{self.most or 'no'} decimal {'place' if self.most == 1 else 'places'}"
        elif self.most is None:
            places = f"at least {self.least} decimal places" if self.least else "no trailing zeros"
        else:
            places = f"{self.least} to {self.most} decimal places"
        traits = [places] if places else []
        if self.group:
            traits.append(f"{quoted(self.group)} between {'lakhs and thousands' if self.lakhs else 'thousands'}")
        if self.point == ",":
            traits.append("a decimal comma")
        if self.width > 1:
            traits.append(f"{self.width} digits")
        return f"{value} with {' and '.join(traits)}" if traits else value

    @property
    def cost(self) -> float:
        places = 0.0 if self.least is None else 0.1 if self.least == self.most else 0.2 if self.most is None else 0.3
        return 0.4 + places + (0.2 if self.group else 0) + (0.1 if self.lakhs else 0) + (0.3 if self.width > 1 else 0)
