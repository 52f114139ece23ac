"""What a transducer can do at a character. Exports carry this file.

An action copies the character under the pointer, perhaps recased or without its accents, or drops it, and moves on;
or else it stays where it is. Then it writes its text. What recurs in the corpus is one action, so most characters take
one step, and the rest is spelled out.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ...text.symbols import END, code_points, symbols

COPY, UPPER, LOWER, BARE, DROP, STAY = range(6)
LONGEST_TEXT, MOST_JOINED, MOST_STAYS = 6, 400, 200
# A character that has no action is written as its code point, in six of these. No real text holds a lone surrogate.
DIGITS = "".join(map(chr, range(0xD800, 0xD810)))
_SPELLED = re.compile(f"[{DIGITS[0]}-{DIGITS[-1]}]{{1,6}}")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Action(NamedTuple):
    how: int
    text: str = ""


BASIC = *map(Action, range(STAY)), *(Action(STAY, digit) for digit in DIGITS)


@lru_cache(maxsize=2**16)
def forms(character: str) -> tuple[str, ...]:
    """What each way of treating it writes. A change that is not one character for one is not made."""
    bare = "".join(part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part))
    changed = (form if len(form) == 1 else character for form in (character.upper(), character.lower(), bare))
    return character, *changed, "", ""


def whole_action(character: str, written: str) -> Action:
    for how, form in enumerate(forms(character)[:DROP]):
        if written.startswith(form):
            return Action(how, written[1:])
    return Action(DROP, written)


def unspelled(text: str) -> str | None:
    """With characters in place of their code points. None if one of those is not whole, or is no character."""

    def character(digits: re.Match[str]) -> str:
        code = int("".join(f"{DIGITS.index(digit):x}" for digit in digits[0]), 16)
        return chr(code) if len(digits[0]) == 6 and code < 0x110000 else DIGITS[0]

    if not _SURROGATE.search(text):
        return text
    result = _SPELLED.sub(character, text)
    return None if _SURROGATE.search(result) else result


class Actions:
    """A numbered list of them, which only ever grows, so that a trained network's labels keep their meaning."""

    def __init__(self, listed: Iterable[Action] = BASIC, most_stays: int = 6) -> None:
        self.listed, self.most_stays = list(map(Action._make, listed)), most_stays
        self._numbers = {action: number for number, action in enumerate(self.listed)}
        self.how = np.array([action.how for action in self.listed])
        self._known = lru_cache(maxsize=2**16)(self._at)

    def __len__(self) -> int:
        return len(self.listed)

    def extended(self, uses: Counter[Action], fewest: int) -> "Actions":
        """With the whole actions that recur, and the characters of the others."""
        common = [
            action for action, count in uses.most_common() if count >= fewest and len(action.text) <= LONGEST_TEXT
        ]
        joined = [action for action in common if len(action.text) > 1][:MOST_JOINED]
        single = [action for action in common if len(action.text) == 1]
        known = Actions(dict.fromkeys([*self.listed, *single, *joined]))
        rests = [known._start(action)[1] for action in uses]
        letters = (Action(STAY, letter) for rest in rests for letter in rest)
        return Actions(
            dict.fromkeys([*known.listed, *letters]), min(max([self.most_stays, *map(len, rests)]), MOST_STAYS)
        )

    def path(self, text: str, written: Iterable[str], lead: str = "") -> list[int]:
        """The actions that write `lead`, and then make of each character what `written` has for it."""
        return list(chain(self._inserting(lead), *map(self._known, text, written)))

    def spell(self, text: str, pointers: np.ndarray, numbers: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The distinct strings that these actions write at those places in `text`, and which one each writes."""
        steps, which = np.unique(code_points(text)[pointers].astype(int) * len(self) + numbers, return_inverse=True)
        written = []
        for code, number in zip(*np.divmod(steps, len(self)), strict=True):
            how, added = self.listed[number]
            written.append(forms(chr(code))[how].replace(END, "") + added)
        return written, which

    def to_json(self) -> dict[str, Any]:
        """The basic ones are left out, as UTF-8 cannot hold their digits."""
        return {"learned": self.listed[len(BASIC) :], "most_stays": self.most_stays}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Actions":
        return cls([*BASIC, *saved["learned"]], saved["most_stays"])

    def _inserting(self, text: str) -> list[int]:
        numbers = []
        for letter in text:
            spelled = letter if (STAY, letter) in self._numbers else (DIGITS[int(d, 16)] for d in f"{ord(letter):06x}")
            numbers += [self._numbers[Action(STAY, text)] for text in spelled]
        return numbers

    def _at(self, character: str, written: str) -> tuple[int, ...]:
        """The actions that make `written` of it."""
        first, rest = self._start(whole_action(character, written))
        return *first, *self._inserting(rest)

    def _start(self, action: Action) -> tuple[list[int], str]:
        """The listed action that does most of this one, if any, and the text that is left."""
        for size in range(min(len(action.text), LONGEST_TEXT), -1, -1):
            if (number := self._numbers.get(Action(action.how, action.text[:size]))) is not None:
                return [number], action.text[size:]
        return [], action.text

    def writes(self, numbers: np.ndarray, forms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The symbols that each action writes, packed, and how many bits they take. `forms` is as in `Read`."""
        how, (texts, bits) = self.how[numbers], self._texts[:, numbers]
        copied = np.take_along_axis(forms, np.minimum(how, BARE)[..., None], axis=-1)[..., 0] * (how < DROP)
        return copied << bits | texts, bits + 8 * (how < DROP).astype(np.uint64)

    @cached_property
    def _texts(self) -> np.ndarray:
        packed = [(int.from_bytes(bytes(symbols(text).tolist())), 8 * len(text)) for _, text in self.listed]
        return np.array(packed, np.uint64).T
