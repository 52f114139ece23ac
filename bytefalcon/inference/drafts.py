"""Guessing what a writer will write next, from the text that it is rewriting."""

from collections.abc import Sequence

LONGEST_MATCH = 12
FIRST_DRAFT, SHORTEST_DRAFT, LONGEST_DRAFT = 64, 8, 256


class Drafter:
    """Drafts that it goes on copying. After an edit, it rejoins the text where the latest output stands in it."""

    def __init__(self, source: Sequence[int]) -> None:
        """`source` is the output that would be written if nothing changed, with its end token."""
        self._source, self._searchable = list(source), _searchable(source)
        self._place = self._written = self._drafted = 0

    def draft(self, output: Sequence[int]) -> list[int]:
        """Drafts grow while they hold and shrink when they fail, as a wrong one is work thrown away."""
        gained, self._written = len(output) - self._written, len(output)
        if not output:
            length = FIRST_DRAFT
        else:
            self._place = self._rejoin(_searchable(output[-LONGEST_MATCH:]))
            length = min(LONGEST_DRAFT, max(SHORTEST_DRAFT, self._drafted // 2, 2 * gained))
        self._drafted = length
        return self._source[self._place : self._place + length]

    def _rejoin(self, latest: str) -> int:
        for size in range(len(latest), 0, -1):
            for start in max(0, self._place - size + 1), 0:
                if (found := self._searchable.find(latest[-size:], start)) >= 0:
                    return found + size
        return self._place


def _searchable(ids: Sequence[int]) -> str:
    """ASCII letters lose their case, since a rewrite often changes just that."""
    return "".join(chr(token - 10) if token >= 10 else "\0" for token in ids).translate(_LOWER)


_LOWER = {letter: letter + 32 for letter in range(ord("A"), ord("Z") + 1)}
