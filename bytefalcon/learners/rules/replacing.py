"""The step that replaces words. Exports carry this file."""

from dataclasses import dataclass
from functools import cached_property

from .steps import PIECE, Entries, Table, listed


def in_case_of(word: str, new: str) -> str:
    if word.isupper() and len(word) > 1:
        return new.upper()
    return new[:1].upper() + new[1:] if word[:1].isupper() else new.lower() if word.islower() else new


@dataclass(frozen=True)
class Replace(Table):
    """Each word or mark that is in the table. The others stay, and so does the space around the text."""

    at_start: Entries = ()  # Only for the first word,
    at_end: Entries = ()  # and only for the last.
    keeps_case: bool = False

    @cached_property
    def _by_place(self) -> tuple[dict[str, str], dict[str, str]]:
        return self.table | dict(self.at_start), self.table | dict(self.at_end)

    def __call__(self, text: str) -> str:
        pieces = list(PIECE.finditer(text))
        words = [piece for piece in pieces if piece[0].isalnum()]
        tables = {word.start(): table for word, table in zip(words[:1] + words[-1:], self._by_place, strict=False)}
        if len(words) == 1:
            tables[words[0].start()] = self._by_place[0] | dict(self.at_end)
        start = done = len(text) - len(text.lstrip())
        result, end = "", len(text.rstrip())
        for piece in pieces:
            if (new := tables.get(piece.start(), self.table).get(piece[0].casefold())) is None:
                continue
            result, done = result + text[done : piece.start()], piece.end()
            before, after = result[-1:], text[done : done + 1]
            if new.isalpha() and not piece[0].isalnum():  # As "#5" becomes "Apt 5".
                new = f"{' ' if before.isalnum() else ''}{new}{' ' if after.isalnum() else ''}"
            if not new and before == after == " ":
                done += 1
            result += in_case_of(piece[0], new) if self.keeps_case else new
        return text[:start] + (result + text[done:end]).strip() + text[max(start, end) :]

    def describe(self, value: str) -> str:
        places = {"": self.entries, "as the first word, ": self.at_start, "as the last word, ": self.at_end}
        tables = "; ".join(place + listed(entries) for place, entries in places.items() if entries)
        return f"{value} with words replaced{', in the same case' if self.keeps_case else ''} ({tables})"

    @property
    def cost(self) -> float:
        placed = len(self.at_start) + len(self.at_end)
        return 1.5 + 0.5 * (len(self.entries) + placed) - (0.2 if placed else 0)
