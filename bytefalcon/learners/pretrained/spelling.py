"""Keeping what a base's tokenizer cannot spell. Exports carry this file.

T5's has no line break, brace or double space, and few scripts. So a model is shown a view of the text, with a
stand-in for each of those, and only the changes that it makes to that view are made to the text.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import regex
from rapidfuzz.distance import Indel

from ...runtime.boundaries import CHARACTER
from ...text.alignment import Segment, segments

STAND_IN = "#"
_UNIT = regex.compile(rf"\s+|{CHARACTER}")


class View(NamedTuple):
    shown: str
    hidden: dict[int, str]  # What the characters at these places stand for.
    before: str  # White space at the ends, which is not shown.
    after: str


class Stretch(NamedTuple):
    old: str
    new: str | None  # None where the change would lose, move or add a stand-in.
    end: int  # In what the model wrote.


class Speller:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self._controls = tokenizer, set(tokenizer.all_special_ids)
        self._knows = cache(lambda unit: self.spells(f"a{unit}a"))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def spells(self, text: str) -> bool:
        ids = self.encode(text)
        return self._controls.isdisjoint(ids) and self.decode(ids) == text

    def view(self, text: str) -> View | None:
        """None if even that cannot be spelled."""
        core = text.strip()
        before, _, after = text.partition(core) if core else (text, "", "")
        if self.spells(core):
            return View(core, {}, before, after)
        shown, hidden = "", dict[int, str]()
        for unit in _UNIT.findall(core):
            if self._knows(unit):
                shown += unit
            elif not unit.isspace() and shown.endswith(STAND_IN) and len(shown) - 1 in hidden:
                hidden[len(shown) - 1] += unit
            else:
                hidden[len(shown)] = unit
                shown += " " if unit.isspace() else STAND_IN
        return View(shown, hidden, before, after) if self.spells(shown) else None


def stretches(view: View, written: str) -> Iterator[Stretch]:
    """The text between its ends, as what stays and what changes if a model turns its view into `written`."""
    start = end = 0
    pairs = segments(view.shown, written)
    units = [view.hidden.get(at, character) for at, character in enumerate(view.shown)]
    for at, (old, new) in enumerate(pairs):
        stop, end = start + len(old), end + len(new)
        after_hidden_gap = old.startswith(" ") and start in view.hidden
        if not new and after_hidden_gap and units[stop : stop + 1] == [" "]:
            # Words went from between two gaps. It is the plain gap that goes with them.
            pairs[at + 1] = Segment(pairs[at + 1].old[1:], pairs[at + 1].new[1:])
            old, new, stop, end = old + " ", " ", stop + 1, end + 1
        yield Stretch("".join(units[start:stop]), _changed(old, new, units[start:stop], bool(view.hidden)), end)
        start = stop


def _changed(old: str, new: str, units: list[str], hides_any: bool) -> str | None:
    """`new`, with each character that it keeps of `old` as the unit that it stood for. Mere spaces may go."""
    made = []
    for step in Indel.opcodes(old, new):
        taken, given = units[step.src_start : step.src_end], new[step.dest_start : step.dest_end]
        loses = "".join(taken).replace(" ", "") != old[step.src_start : step.src_end].replace(" ", "")
        if step.tag == "equal":
            made += taken
        elif loses or (hides_any and STAND_IN in given):
            return None
        else:
            made.append(given)
    return "".join(made)
