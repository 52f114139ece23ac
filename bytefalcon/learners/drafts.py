"""Drafts for speculative decoding, taken from the text that is being rewritten (Ge et al. 2022).

Exports carry this file.
"""

from collections.abc import Sequence
from itertools import cycle, islice
from string import ascii_uppercase

from ..packing.framing import CONTROL_COUNT

LONGEST_MATCH = 12
FIRST_DRAFT, SHORTEST_DRAFT, LONGEST_DRAFT = 64, 8, 256
_LOWER = {CONTROL_COUNT + ord(capital): CONTROL_COUNT + ord(capital.lower()) for capital in ascii_uppercase}


class Drafter:
    """Drafts that it goes on copying. After an edit, it rejoins the text where the latest output stands in it."""

    def __init__(self, source: Sequence[int]) -> None:
        """`source` is the output that would be written if nothing changed, with its end token."""
        self._source, self._searchable = list(source), searchable(source)
        self._place = self._written = self._drafted = 0

    def draft(self, output: Sequence[int]) -> list[int]:
        """Drafts grow while they hold and shrink when they fail, as a wrong one is work thrown away."""
        gained, self._written = len(output) - self._written, len(output)
        if not output:
            length = FIRST_DRAFT
        else:
            self._place = self._rejoin(searchable(output[-LONGEST_MATCH:]))
            length = min(LONGEST_DRAFT, max(SHORTEST_DRAFT, self._drafted // 2, 2 * gained))
        self._drafted = length
        if loop := repeated(output):
            return list(islice(cycle(loop), length))
        return self._source[self._place : self._place + length]

    def _rejoin(self, latest: str) -> int:
        for size in range(len(latest), 0, -1):
            for start in max(0, self._place - size + 1), 0:
                if (found := self._searchable.find(latest[-size:], start)) >= 0:
                    return found + size
        return self._place


def repeated(output: Sequence[int]) -> Sequence[int]:
    """What the output has just said twice running. A writer that is stuck so would hold up its whole batch."""
    recent = searchable(output[-2 * LONGEST_DRAFT :])
    found = recent.rfind(recent[-LONGEST_MATCH:], 0, -1)
    period = len(recent) - LONGEST_MATCH - found
    return output[-period:] if found >= 0 and period > 0 and recent.endswith(2 * recent[-period:]) else ()


def searchable(ids: Sequence[int]) -> str:
    """Among bytes, ASCII letters lose their case, since a rewrite often changes just that."""
    return "".join(map(chr, ids)).translate(_LOWER)
