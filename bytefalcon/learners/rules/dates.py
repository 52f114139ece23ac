"""Steps that read, round and write dates and times. Exports carry this file.

`datetime` checks each date and does the arithmetic. The names of months and days are stored in the rule.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from .steps import PIECE, Step, Unsettled, quoted, with_suffix

_TIME = re.compile(
    r"(?<![\d:])(\d\d?)(?=:\d\d|\s?[ap]\.?m\b)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)?(?!\d)(?:\s?([ap])\.?m\b)?", re.I
)
_PARTED = re.compile(r"(?<!\d)(\d{4}|\d\d?)([-/._ 年년]{1,2})(\d\d?)(?:\2|[月월] ?)(\d{4}|\d\d?)(?!\d)")
_COMPACT = re.compile(r"(?<!\d)(?:\d{8}|\d{6})(?![.,]?\d)")
_SERIAL = re.compile(r"\s*(\d{5})(\.\d+)?\s*")
SERIAL_ZERO = datetime(1899, 12, 30)  # Not the 31st, as spreadsheets count a 29 February 1900.
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
DAY_OR_MONTH = "day or month first?"
LEAP_YEAR = 2000  # For a moment that has no year.


def open_separator(text: str) -> str | None:
    """That of a numeric date whose order is not plain from its form."""
    if parted := _PARTED.search(text):
        return parted[2] if len(parted[1]) < 4 else None
    return "" if _COMPACT.search(text) else None


class Moment(NamedTuple):
    at: datetime
    known: str  # Which of year, month, day and time the text gave, out of "ymdt".


def from_serial(text: str) -> Moment | None:
    if not (serial := _SERIAL.fullmatch(text)) or serial[1].startswith("0"):
        return None
    at = SERIAL_ZERO + timedelta(days=int(serial[1]), seconds=round(86400 * float(serial[2] or 0)))
    return Moment(at, "ymdt" if serial[2] else "ymd")


@dataclass(frozen=True)
class ReadDate(Step):
    """The first date and the first time in a text."""

    months: tuple[tuple[str, ...], ...]  # The spellings of each, case-folded.
    order: str = ""  # One of ORDERS,
    separators: tuple[str, ...] = ()  # for numeric dates with these. Others must have only one reading.
    around: int = 2000  # A year of two digits is the one nearest to this,
    is_past: bool = False  # or a century earlier, if that one is yet to come.
    reads_serials: bool = False  # Whether five digits alone count a spreadsheet's days.

    @cached_property
    def _month(self) -> dict[str, str]:
        return {name: str(number) for number, names in enumerate(self.months, 1) for name in names}

    def __call__(self, text: str) -> Moment | None:
        if self.reads_serials and (serial := from_serial(text)):
            return serial
        if time := _TIME.search(text):
            text = f"{text[: time.start()]},{text[time.end() :]}"
        if parted := _PARTED.search(text):
            moment = self._numeric(parted[2], parted[1], parted[3], parted[4])
        elif not (moment := self._named(text)) and (compact := _COMPACT.search(text)):
            moment = self._numeric("", compact[0])
        if not time or (parted and not moment):
            return moment
        hour, minute, second = (int(part or 0) for part in time.groups()[:3])
        if hour > (12 if time[4] else 23) or max(minute, second) > 59:
            return None
        if time[4]:
            hour = hour % 12 + (12 if time[4] in "pP" else 0)
        at, known = moment or (datetime(LEAP_YEAR, 1, 1), "")
        return Moment(at.replace(hour=hour, minute=minute, second=second), known + "t")

    def _numeric(self, separator: str, *numbers: str) -> Moment | None:
        """From three numbers, or from one that has no separators."""
        if len(numbers[0]) == 4:
            return self._checked(*numbers)
        readings = set()
        for order in [self.order] if separator in self.separators else ORDERS:
            digits, at = numbers[0], len(numbers[0]) - 4 if order == "ymd" else 2
            fields = numbers if separator else (digits[:at], digits[at : at + 2], digits[at + 2 :])
            readings.add(self._checked(*(fields[order.index(name)] for name in "ymd")))
        readings.discard(None)
        if len(readings) > 1:
            raise Unsettled(DAY_OR_MONTH)
        return readings.pop() if readings else None

    def _named(self, text: str) -> Moment | None:
        words = [word for word in PIECE.findall(text.casefold()) if word.isdecimal() or len(word) > 2]
        for at, word in enumerate(words):
            if month := self._month.get(word):
                near = [word for word in words[max(at - 1, 0) : at + 3] if word.isdecimal()][:2]
                year = next((number for number in near if len(number) == 4), near[1] if len(near) > 1 else "")
                if year:
                    near.remove(year)
                return self._checked(year, month, near[0] if near else "")
        return None

    def _checked(self, year: str, month: str, day: str) -> Moment | None:
        if len(year) not in (0, 2, 4) or len(day) > 2 or (len(year) == 4 and not 1000 <= int(year) < 3000):
            return None
        number = self._whole_year(int(year)) if len(year) == 2 else int(year or LEAP_YEAR)
        known = ("y" if year else "") + ("md" if day else "m")
        try:
            return Moment(datetime(number, int(month), int(day or 1)), known)
        except ValueError:
            return None

    def _whole_year(self, two_digits: int) -> int:
        year = self.around - 50 + (two_digits - self.around + 50) % 100
        return year - 100 if self.is_past and year > date.today().year else year

    def describe(self, value: str) -> str:
        marks = " or ".join(quoted(separator) if separator else "nothing" for separator in self.separators)
        order = f" ({ORDERS[self.order]}, in numbers parted by {marks})" if self.order else ""
        serials = ", or a spreadsheet's serial date" if self.reads_serials else ""
        return f"the date or time in {value}{order}{serials}"

    @property
    def cost(self) -> float:
        return 1.2 if self.order else 1.3

    @property
    def vocabulary(self) -> Iterable[str]:
        return [*self._month, "st", "nd", "rd", "th"]


@dataclass(frozen=True)
class RoundTime(Step):
    minutes: int
    way: Literal["down", "up", "to the nearest"]

    def __call__(self, moment: Moment) -> Moment | None:
        at, step = moment.at, 60 * self.minutes
        past = (3600 * at.hour + 60 * at.minute + at.second) % step
        up = past > 0 if self.way == "up" else self.way != "down" and 2 * past >= step
        return Moment(at + timedelta(seconds=step * up - past), moment.known) if "t" in moment.known else None

    def describe(self, value: str) -> str:
        way = f"{self.way} to" if self.way in ("down", "up") else self.way
        return f"{value} rounded {way} {self.minutes} minutes"

    @property
    def cost(self) -> float:
        return 1.0 + (0 if self.way == "down" else 0.2) + (0 if self.minutes in (15, 30, 60) else 0.1)


@dataclass(frozen=True)
class ShiftTime(Step):
    minutes: int

    def __call__(self, moment: Moment) -> Moment:
        return Moment(moment.at + timedelta(minutes=self.minutes), moment.known)

    def describe(self, value: str) -> str:
        amount = abs(self.minutes)
        span = f"{amount} minutes" if amount % 1440 else f"{amount // 1440} days"
        return f"{value} {'plus' if self.minutes > 0 else 'minus'} {span}"


def _clock(at: datetime) -> int:
    return at.hour % 12 or 12


FIELDS: dict[str, tuple[str, Callable[[datetime], object]]] = {  # What each needs, and its value.
    "year": ("y", lambda at: at.year),
    "year in two digits": ("y", lambda at: f"{at.year % 100:02}"),
    "month in two digits": ("m", lambda at: f"{at.month:02}"),
    "month": ("m", lambda at: at.month),
    "day in two digits": ("d", lambda at: f"{at.day:02}"),
    "day": ("d", lambda at: at.day),
    "day as in 1st": ("d", lambda at: with_suffix(at.day)),
    "time as in 09:05": ("t", lambda at: f"{at.hour:02}:{at.minute:02}"),
    "time as in 9:05": ("t", lambda at: f"{at.hour}:{at.minute:02}"),
    "12-hour time as in 9:05": ("t", lambda at: f"{_clock(at)}:{at.minute:02}"),
    "12-hour time as in 09:05": ("t", lambda at: f"{_clock(at):02}:{at.minute:02}"),
    "hour": ("t", lambda at: at.hour),
    "hour in two digits": ("t", lambda at: f"{at.hour:02}"),
    "hour from 1 to 12": ("t", _clock),
    "minute": ("t", lambda at: f"{at.minute:02}"),
    "second": ("t", lambda at: f"{at.second:02}"),
    "AM or PM": ("t", lambda at: "AM" if at.hour < 12 else "PM"),
    "quarter": ("m", lambda at: (at.month + 2) // 3),
    "ISO week": ("ymd", lambda at: at.isocalendar().week),
    "ISO week in two digits": ("ymd", lambda at: f"{at.isocalendar().week:02}"),
    "day of the year": ("ymd", lambda at: at.timetuple().tm_yday),
    "week of the month": ("d", lambda at: (at.day + 6) // 7),
    "weekday": ("ymd", lambda at: at.isoweekday()),
}
_RANKS = {name: rank for rank, name in enumerate(FIELDS)}


@dataclass(frozen=True)
class WriteDate(Step):
    field: str
    names: tuple[str, ...] = ()  # For a month or a weekday.

    def __call__(self, moment: Moment) -> str | None:
        needs, value = FIELDS[self.field]
        if needs not in moment.known:
            return None
        written = str(value(moment.at))
        return self.names[int(written) - 1] if self.names else written

    def describe(self, value: str) -> str:
        return f"the {self.field}{f' as in {self.names[0]}' if self.names else ''} of {value}"

    @property
    def cost(self) -> float:
        return 0.4 if _RANKS[self.field] < _RANKS["quarter"] or self.names else 0.9

    @property
    def vocabulary(self) -> Iterable[str]:
        return self.names
