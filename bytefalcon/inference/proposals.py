"""What a model would do to a text, before a confidence threshold decides what is done."""

from dataclasses import dataclass
from typing import NamedTuple


class Part(NamedTuple):
    old: str
    new: str
    confidence: float  # The probability of the least sure choice behind it.


class Rewrite(NamedTuple):
    text: str
    confidence: float  # In its least sure change. With none: in the surest one held back, or in keeping all.


@dataclass(frozen=True)
class Proposal:
    parts: list[Part]  # Their `old` sides, joined, are the text. Each change stands or falls alone.

    def at(self, min_confidence: float) -> Rewrite:
        def stands(part: Part) -> bool:
            return part.confidence > min_confidence or min_confidence == 0

        changes = [part for part in self.parts if part.old != part.new]
        if made := [part.confidence for part in changes if stands(part)]:
            confidence = min(made)
        elif changes:
            confidence = max(part.confidence for part in changes)
        else:
            confidence = min((part.confidence for part in self.parts), default=1.0)
        return Rewrite("".join(part.new if stands(part) else part.old for part in self.parts), confidence)
