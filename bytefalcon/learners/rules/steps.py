"""The steps that rules are made of, and those of them that work on text. Exports carry this file."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Literal

import regex

from ...text.edits import TURKISH, recase

TOKENS = {  # Each with what it adds to a step's cost. The likelier meaning is the cheaper.
    "word": (r"[\p{L}\p{M}\p{N}]+(?:['’-][\p{L}\p{M}]+)*", 0.0),
    "run of digits": (r"\d+", 0.04),
    "stretch without spaces": (r"\S+", 0.08),
    "number": (r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*", 0.12),
    "run of letters": (r"[\p{L}\p{M}]+", 0.16),
    "run of letters and digits": (r"[\p{L}\p{M}\p{N}]+", 0.2),
    "capitalised word": (r"\p{Lu}\p{M}*[\p{Ll}\p{M}]+", 0.32),
    "capital": (r"\p{Lu}\p{M}*", 0.36),
    "run of capitals": (r"(?:\p{Lu}\p{M}*){2,}", 0.4),
    "symbol": (r"[\p{P}\p{S}]", 0.44),
}
PIECE = regex.compile(r"[\p{L}\p{M}]+|\d+|\S")
_CHARACTER = regex.compile(r"\X")
_AFTER_ANY_MARK = regex.compile(r"(?<![\p{L}\p{M}\p{N}])\p{L}")
_AFTER_A_SPACE = regex.compile(r"(?<!\S)\p{L}")
_ACCENT = regex.compile(r"\p{Mn}")

Entries = tuple[tuple[str, str], ...]  # Of a table. The keys are case-folded.
Side = Literal["at", "between", "after", "before", "from", "through"]


class Unsettled(Exception):
    """The examples do not say how to read this text. The message is the reason for a review."""


@dataclass(frozen=True)
class Step(ABC):
    @abstractmethod
    def __call__(self, value: Any) -> Any:
        """None if it does not apply."""

    @abstractmethod
    def describe(self, value: str) -> str:
        """In words, given the words for what it is applied to."""

    @property
    def cost(self) -> float:
        """Its share of a program's length."""
        return 1.0

    @property
    def vocabulary(self) -> Iterable[str]:
        """The words that it reads or writes though no example need have them."""
        return ()


@dataclass(frozen=True)
class Constant(Step):
    text: str

    def __call__(self, value: str) -> str:
        return self.text

    def describe(self, value: str) -> str:
        return quoted(self.text)

    @property
    def cost(self) -> float:
        return sum(0.8 if character.isalnum() else 0.2 for character in self.text)


@lru_cache(8192)  # Many steps look for the same thing in the same text.
def spans(mark: str, literal: bool, text: str) -> list[tuple[int, int]]:
    """Where each token of a kind stands, or each copy of a literal."""
    return [match.span() for match in _pattern(mark, literal).finditer(text)]


@lru_cache(1024)
def _pattern(mark: str, literal: bool) -> regex.Pattern[str]:
    if not literal:
        return regex.compile(TOKENS[mark][0])
    opening = r"(?<!\p{L})" if mark[0].isalpha() else ""
    closing = r"(?!\p{L})" if mark[-1].isalpha() else ""
    return regex.compile(opening + regex.escape(mark) + closing, regex.IGNORECASE)


@dataclass(frozen=True)
class Cut(Step):
    """A part of the text, found by a token or a delimiter, without the space around it."""

    side: Side
    mark: str
    literal: bool
    index: int  # From the end, if negative.

    def __call__(self, text: str) -> str | None:
        found, side, index = spans(self.mark, self.literal, text), self.side, self.index
        if side == "between":
            if index < 0:
                index += len(found) + 1
            if not found or not 0 <= index <= len(found):
                return None
            return text[found[index - 1][1] if index else 0 : found[index][0] if index < len(found) else None].strip()
        if not -len(found) <= index < len(found):
            return None
        start, end = found[index]
        if side == "at":
            return text[start:end]
        if side in ("after", "from"):
            return text[end if side == "after" else start :].strip()
        return text[: start if side == "before" else end].strip()

    def describe(self, value: str) -> str:
        place = f"the {ordinal(self.index)}"
        if self.side == "between":
            split = "column" if self.mark == "\t" else f"{quoted(self.mark)}-separated part"
            return f"{place} {split} of {value}"
        mark = f"{place} {quoted(self.mark) if self.literal else self.mark}"
        if self.side == "at":
            return f"{mark} of {value}"
        return f"{value} {'up to and with' if self.side == 'through' else self.side} {mark}"

    @property
    def cost(self) -> float:
        rank = ~self.index + 0.1 if self.index < 0 else self.index
        if self.literal:
            return (
                1.0 + (0.3 if self.mark.isalpha() else 0) + (0 if self.side == "between" else 0.1) + 0.1 * min(rank, 4)
            )
        return 1.0 + TOKENS[self.mark][1] + (0 if self.side == "at" else 0.3) + 0.25 * rank


@dataclass(frozen=True)
class Slice(Step):
    """By offset, from the first and last characters that are not space.

    A short text has fewer first or last characters, but no middle ones.
    """

    start: int | None
    stop: int | None

    def __call__(self, text: str) -> str | None:
        characters = text.strip() if text.isascii() else _CHARACTER.findall(text.strip())
        if self.start and self.stop and len(characters) < max(abs(self.start), abs(self.stop)):
            return None
        taken = characters[self.start : self.stop]
        return (taken if isinstance(taken, str) else "".join(taken)) or None

    def describe(self, value: str) -> str:
        def some(count: int) -> str:
            return "character" if abs(count) == 1 else f"{abs(count)} characters"

        start, stop = self.start or 0, self.stop or 0
        if not start:
            return f"the first {some(stop)} of {value}" if stop > 0 else f"{value} without its last {some(stop)}"
        if not stop:
            return f"the last {some(start)} of {value}" if start < 0 else f"{value} without its first {some(start)}"
        return f"the {ordinal(start)} to the {ordinal(stop - 1)} character of {value}"

    @property
    def cost(self) -> float:
        start, stop = self.start or 0, self.stop or 0
        if start and stop:
            return 1.3 + (0.1 if stop < 0 else 0)
        return 0.6 if stop == 1 else 0.9 if stop > 0 or start < 0 else 1.2


@dataclass(frozen=True)
class Each(Step):
    """Every token of a kind, or every part between delimiters, put through a step and joined again."""

    mark: str
    literal: bool
    joiner: str
    step: Step | None = None
    backwards: bool = False

    def __call__(self, text: str) -> str | None:
        if self.literal:
            items = [item.strip() for item in text.split(self.mark)]
        else:
            items = _pattern(self.mark, False).findall(text)
        if self.step:
            items = list(map(self.step, items))
        return self.joiner.join(items[::-1] if self.backwards else items) if items and None not in items else None

    def describe(self, value: str) -> str:
        parts = f"each {quoted(self.mark) + '-separated part' if self.literal else self.mark} of {value}"
        joined = f"joined by {quoted(self.joiner)}" if self.joiner else "run together"
        order = "last first, " if self.backwards else ""
        return f"{self.step.describe(parts) if self.step else parts}, {order}{joined}"

    @property
    def cost(self) -> float:
        mark = 0.25 - 0.3 * self.backwards if self.literal else TOKENS[self.mark][1]
        return 1.4 + mark + (self.step.cost if self.step else 0) + 0.5 * self.backwards


def _capital(letter: regex.Match[str]) -> str:
    return letter[0].title()


def _turkish_title(text: str) -> str:
    return _AFTER_ANY_MARK.sub(lambda letter: recase(letter[0], f"upper{TURKISH}"), recase(text, f"lower{TURKISH}"))


def without_accents(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", text)))


STYLES: dict[str, tuple[Callable[[str], str], float]] = {
    "trimmed": (str.strip, 0.2),
    "in small letters": (str.lower, 0.3),
    "in capitals": (str.upper, 0.3),
    "in Title Case": (lambda text: _AFTER_ANY_MARK.sub(_capital, text.lower()), 0.34),
    "with a capital after each space": (lambda text: _AFTER_A_SPACE.sub(_capital, text.lower()), 0.42),
    "in Sentence case": (str.capitalize, 0.46),
    "with a capital first": (lambda text: text[:1].title() + text[1:], 0.5),
    "without accents": (without_accents, 0.5),
    f"in small letters{TURKISH}": (partial(recase, how=f"lower{TURKISH}"), 0.29),
    f"in capitals{TURKISH}": (partial(recase, how=f"upper{TURKISH}"), 0.29),
    f"in Title Case{TURKISH}": (_turkish_title, 0.33),
    f"in Sentence case{TURKISH}": (partial(recase, how=f"title{TURKISH}"), 0.45),
    f"with a capital first{TURKISH}": (partial(recase, how=f"capitalize{TURKISH}"), 0.49),
}


@dataclass(frozen=True)
class Style(Step):
    name: str

    def __call__(self, text: str) -> str:
        return STYLES[self.name][0](text)

    def describe(self, value: str) -> str:
        return f"{value} {self.name}"

    @property
    def cost(self) -> float:
        return STYLES[self.name][1]


@dataclass(frozen=True)
class Pad(Step):
    width: int
    fill: str
    left: bool

    def __call__(self, text: str) -> str:
        return (text.rjust if self.left else text.ljust)(self.width, self.fill)

    def describe(self, value: str) -> str:
        return f"{value} padded to {self.width} with {quoted(self.fill)} on the {'left' if self.left else 'right'}"


@dataclass(frozen=True)
class Table(Step):
    entries: Entries

    @cached_property
    def table(self) -> dict[str, str]:
        return dict(self.entries)


@dataclass(frozen=True)
class Translate(Table):
    """The whole value. One that is not in the table has no translation."""

    def __call__(self, text: str) -> str | None:
        return self.table.get(text.strip().casefold())

    def describe(self, value: str) -> str:
        return f"{value} looked up ({listed(self.entries)})"

    @property
    def cost(self) -> float:
        return 1.0 + sum(1.0 + Constant(new).cost for new in self.table.values())


def listed(entries: Entries) -> str:
    return ", ".join(f"{quoted(old)} to {quoted(new) if new else 'nothing'}" for old, new in entries)


def quoted(text: str) -> str:
    return "a tab" if text == "\t" else f'"{text}"'


def with_suffix(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def ordinal(index: int) -> str:
    if index < 0:
        return "last" if index == -1 else f"{with_suffix(-index)} last"
    return with_suffix(index + 1) if index else "first"
