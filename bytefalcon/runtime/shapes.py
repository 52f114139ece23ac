"""What a text looks like, whatever it says. `Apt. 12B` has the shape `Aaa. 99A`, and the rest is made from that."""

import re
import unicodedata
from functools import lru_cache

SHORT_WORD = 2  # Letters.
_WORD = re.compile(r"[Aa]+")
_REPEATS, _DIGITS, _SPACES = re.compile(r"([Aa])\1+"), re.compile("9+"), re.compile(r"[^\S\t]+")


class _Classes(dict[int, str | None]):
    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        category = unicodedata.category(character)
        if category[0] == "L":
            return self.setdefault(code, "A" if category in ("Lu", "Lt") else "a")
        return self.setdefault(code, None if category[0] == "M" else "9" if character.isdecimal() else character)


_CLASSES = _Classes()


def shape(text: str) -> str:
    return text.translate(_CLASSES)


@lru_cache(4096)
def pattern(own: str) -> str:
    """With its case, spaces and counts of digits, but not the lengths of its words: `Aa. 99A`."""
    return _REPEATS.sub(r"\1", own)


@lru_cache(4096)
def digit_layout(own: str) -> str:
    """With its counts of digits: `a. 99a`."""
    return _WORD.sub("a", _SPACES.sub(" ", own).strip(" "))


@lru_cache(4096)
def layout(own: str) -> str:
    """The order of its words, numbers and marks: `a. 9a`."""
    return _DIGITS.sub("9", digit_layout(own))


def marks(own: str) -> set[str]:
    return {character for character in own if character not in "Aa9" and not character.isspace()}


def word_shapes(own: str) -> list[str]:
    """One for each run of letters. A word all in one case is another thing in a text that is not."""
    setting = "among others" if "A" in own and "a" in own else ""
    return [f"{pattern(word)} {'short' if len(word) <= SHORT_WORD else ''} {setting}" for word in _WORD.findall(own)]


@lru_cache(4096)
def form(own: str) -> str:
    """Its pattern, with which of its words are short."""
    return f"{pattern(own)} {word_shapes(own)}"
