"""What sends a text down one branch or another, and whether it looks like the examples. Exports carry this file."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Literal

from ...runtime.shapes import pattern, shape
from .numbers import ReadNumber
from .steps import TOKENS, Step, quoted, spans

Detail = Literal["digits", "runs", "symbols"]  # From the finest outline to the coarsest.
BY_SIZE = 7.0  # The cost of a length or an amount. It must explain two more examples than a delimiter would.
_WORD, _DIGITS = re.compile(r"a+(?:['’-]a+)*"), re.compile("9+")
_NEGATED = {"is": "is not", "has": "does not have"} | {
    f"{verb}s": f"does not {verb}" for verb in ("look", "start", "end")
}
_VERB = re.compile(rf"\b(?:{'|'.join(_NEGATED)})\b")


class _Classes(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        letter = unicodedata.category(character)[0] in "LM"
        return self.setdefault(code, "a" if letter else "9" if character.isdecimal() else character)


_CLASSES = _Classes()


def outline(text: str, detail: Detail) -> str:
    """`Apt. 12` is `a. 99` by its digits, `a. 9` by its runs, and `.9a` by its symbols."""
    return _outline(text.translate(_CLASSES), detail)


@lru_cache(4096)
def _outline(classes: str, detail: Detail) -> str:
    shape = _WORD.sub("a", " ".join(classes.split()))
    if detail == "symbols":
        return "".join(sorted(set(shape) - {" "}))
    return shape if detail == "digits" else _DIGITS.sub("9", shape)


@dataclass(frozen=True)
class Shaped(Step):
    detail: Detail
    outlines: tuple[str, ...]

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset("".join(self.outlines) if self.detail == "symbols" else self.outlines)

    def __call__(self, text: str) -> bool:
        shape = outline(text, self.detail)
        return self._known.issuperset(shape) if self.detail == "symbols" else shape in self._known

    def describe(self, value: str) -> str:
        shapes = " or ".join(quoted(outline.replace("a", "abc")) for outline in self.outlines)
        return f"{value} is blank" if self.outlines == ("",) else f"{value} looks like {shapes}"

    @property
    def cost(self) -> float:
        return 1.8 if self.detail == "runs" else 2.2


@dataclass(frozen=True)
class LikeTheOutputs(Step):
    patterns: tuple[str, ...]

    def __call__(self, text: str) -> bool:
        return pattern(shape(text)) in self.patterns

    def describe(self, value: str) -> str:
        return f"{value} is already like the outputs"


@dataclass(frozen=True)
class Has(Step):
    mark: str
    literal: bool
    count: int = 1  # At least.
    edge: Literal["", "starts", "ends"] = ""

    def __call__(self, text: str) -> bool:
        found = spans(self.mark, self.literal, text := text.strip(" "))
        if self.edge and found:
            return found[0][0] == 0 if self.edge == "starts" else found[-1][1] == len(text)
        return len(found) >= self.count

    def describe(self, value: str) -> str:
        mark = quoted(self.mark) if self.literal else f"a {self.mark}"
        if self.edge:
            return f"{value} {self.edge} with {mark}"
        return f"{value} has {mark} {self.count} times or more" if self.count > 1 else f"{value} has {mark}"

    @property
    def cost(self) -> float:
        mark = (0.7 if self.mark.isalnum() else 0) if self.literal else 0.2 + TOKENS[self.mark][1]
        counting = 0 if self.count == 1 else 0.3 if self.literal else 1.5  # A count of words is next to a length.
        return 1.0 + mark + (0.1 if self.edge else 0) + counting


@dataclass(frozen=True)
class Longer(Step):
    characters: int

    def __call__(self, text: str) -> bool:
        return len(text.strip()) > self.characters

    def describe(self, value: str) -> str:
        return f"{value} has over {self.characters} characters" if self.characters else f"{value} is not blank"

    @property
    def cost(self) -> float:
        return BY_SIZE if self.characters else 0.8


@dataclass(frozen=True)
class AtLeast(Step):
    amount: str

    def __call__(self, text: str) -> bool:
        number = ReadNumber(None, ".")(text)
        return number is not None and number >= Decimal(self.amount)

    def describe(self, value: str) -> str:
        return f"the number in {value} is {self.amount} or more"

    @property
    def cost(self) -> float:
        return BY_SIZE + 0.4


@dataclass(frozen=True)
class Not(Step):
    condition: Step

    def __call__(self, text: str) -> bool:
        return not self.condition(text)

    def describe(self, value: str) -> str:
        words = self.condition.describe(value)
        return _VERB.sub(lambda verb: _NEGATED[verb[0]], words, count=1).replace("is not not", "is")

    @property
    def cost(self) -> float:
        return self.condition.cost + 0.1
