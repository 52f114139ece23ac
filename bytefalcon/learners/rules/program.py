"""A rule: branches, each of which joins some pieces. It is stored as data and interpreted. Exports carry this file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import regex

from ...runtime.proposals import UNFAMILIAR, Part, Proposal, Propose, RunNetwork, propose_by_instruction
from .amounts import Amount
from .clutter import Uncluttered, WithoutAsides
from .conditions import AtLeast, Has, LikeTheOutputs, Longer, Not, Shaped
from .dates import ReadDate, RoundTime, ShiftTime, WriteDate
from .names import NameCase
from .numbers import Add, Multiply, ReadNumber, Round, WriteNumber
from .replacing import Replace
from .steps import Constant, Cut, Each, Pad, Slice, Step, Style, Translate, Unsettled

LONGEST_TEXT = 1000
DOUBTFUL = 0.55  # The most confidence that a result with a doubt has.
NO_RULE, DISAGREEMENT = "no rule fits", "the examples allow more than one result"
UNRELIABLE, UNTESTED = "its rule is often wrong", "its rule has too few examples"

Piece = tuple[Step, ...]  # Applied to the text, one after another. With no steps it is the text.


@dataclass(frozen=True)
class Rival:
    """Another way to make one piece, which the examples cannot tell from the one that was chosen."""

    position: int
    piece: Piece
    level: bool  # Whether it is as short, and not merely almost so.


class Evaluator(NamedTuple):
    """Steps with the slot that each reads. Slot 0 is the text, and step `i` fills slot `i + 1`."""

    steps: list[tuple[int, Step]]
    results: list[int]

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Evaluator":
        """Pieces that begin alike share those steps."""
        slots: dict[Piece, int] = {(): 0}
        for piece in pieces:
            for length in range(1, len(piece) + 1):
                slots.setdefault(piece[:length], len(slots))
        return cls([(slots[chain[:-1]], chain[-1]) for chain in slots if chain], [slots[piece] for piece in pieces])

    def run(self, text: str) -> tuple[list[Any], str]:
        """Each piece's value or None, and why if a step was unsettled."""
        values, reason = [text], ""
        for slot, step in self.steps:
            value = values[slot]
            try:
                values.append(value if value is None else step(value))
            except Unsettled as unsettled:
                values, reason = [*values, None], str(unsettled)  # type: ignore[list-item]
        return [values[slot] for slot in self.results], reason


@dataclass(frozen=True)
class Branch:
    conditions: tuple[Step, ...]
    pieces: tuple[Piece, ...]
    rivals: tuple[Rival, ...] = ()
    familiar: Shaped | None = None
    right: int = 0  # Of the examples that took it.
    wrong: int = 0

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator.of([*self.pieces, *(rival.piece for rival in self.rivals)])

    @cached_property
    def weakness(self) -> str:
        """A condition can be found for any two examples, so they prove little."""
        if self.right <= 1 + bool(self.conditions):
            return UNTESTED
        return UNRELIABLE if 9 * (self.wrong - 1) > self.right else ""

    def propose(self, text: str) -> Proposal | None:
        """None if it does not fit."""
        for condition in self.conditions:
            if not condition(text):
                return None
        values, reason = self.evaluator.run(text)
        own, others = values[: len(self.pieces)], values[len(self.pieces) :]
        if None in own:
            return _left_alone(text, reason) if reason else None
        doubt = self.weakness
        for rival, value in zip(self.rivals, others, strict=True):
            if value is not None and value != own[rival.position]:
                if rival.level:
                    return _left_alone(text, DISAGREEMENT)
                doubt = DISAGREEMENT
        if not doubt and self.familiar and not self.familiar(text):
            doubt = UNFAMILIAR
        confidence = (self.right + 1) / (self.right + self.wrong + 2)
        return Proposal([Part(text, "".join(own), min(confidence, DOUBTFUL) if doubt else confidence)], doubt)


@dataclass(frozen=True)
class Ending:
    """A part that only some texts end with, such as an extension: one of the marks, and at most one word."""

    marks: tuple[str, ...]
    program: "Program"

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        marks = "|".join(map(regex.escape, self.marks))
        return regex.compile(rf"(?<=\S)[\s,;]*+(?<!\p{{L}})(?:{marks})(?!\p{{L}})\W*+\w*+\W*+$", regex.IGNORECASE)

    def split(self, text: str) -> tuple[str, str]:
        found = self._pattern.search(text)
        return (text[: found.start()], found[0]) if found else (text, "")


@dataclass(frozen=True)
class Program:
    branches: tuple[Branch, ...] = ()  # The first that fits is taken.
    tidies_spaces: bool = False  # Before anything else.
    ending: Ending | None = None  # It is taken off next, and has a program of its own.

    def propose(self, text: str) -> Proposal:
        if len(text) > LONGEST_TEXT:
            return _left_alone(text, NO_RULE if text.strip() else "")
        read = tidied(text) if self.tidies_spaces else text
        head, tail = self.ending.split(read) if self.ending else (read, "")
        made = [self._by_branch(head)]
        if self.ending and tail:
            made.append(self.ending.program.propose(tail))
        elif read == text:
            return made[0]
        doubt = next((proposal.doubt for proposal in made if proposal.doubt), "")
        if any(proposal.is_declined for proposal in made):
            return _left_alone(text, doubt)
        parts = [proposal.parts[0] for proposal in made]
        return Proposal(
            [Part(text, "".join(part.new for part in parts), min(part.confidence for part in parts))], doubt
        )

    def steps(self) -> list[Step]:
        return [step for branch in self.branches for piece in branch.pieces for step in piece]

    def _by_branch(self, text: str) -> Proposal:
        for branch in self.branches:
            if proposal := branch.propose(text):
                return proposal
        return _left_alone(text, NO_RULE if text.strip() else "")


def tidied(text: str) -> str:
    """Tabs part the columns of a text, so they stay."""
    return "\t".join(" ".join(column.split()) for column in text.split("\t"))


def _left_alone(text: str, doubt: str) -> Proposal:
    return Proposal([Part(text, text, 0.0 if doubt else 1.0)], doubt)


_STORED: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(Program, Branch, Rival, Ending, Shaped, LikeTheOutputs, Has, Longer, AtLeast, Not),
        *(Constant, Cut, Slice, Each, Style, NameCase, Pad, Translate, Replace, Amount, Uncluttered, WithoutAsides),
        *(ReadDate, RoundTime, ShiftTime, WriteDate, ReadNumber, Multiply, Add, Round, WriteNumber),
    )
}


def to_data(value: Any) -> Any:
    if type(value).__name__ in _STORED:
        return {"is": type(value).__name__} | {
            field.name: to_data(getattr(value, field.name)) for field in fields(value)
        }
    return [to_data(item) for item in value] if isinstance(value, tuple) else value


def from_data(data: Any) -> Any:
    """Only the classes listed above can be named, and none of them evaluates a string."""
    if isinstance(data, dict):
        return _STORED[data["is"]](**{name: from_data(value) for name, value in data.items() if name != "is"})
    return tuple(map(from_data, data)) if isinstance(data, list) else data


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    programs = {instruction: from_data(data) for instruction, data in facts["programs"].items()}
    return lambda pairs: propose_by_instruction(programs, pairs)
