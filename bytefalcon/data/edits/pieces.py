"""Splitting text into pieces and joining it again, without loss."""

from typing import NamedTuple

import regex

# These scripts put no spaces between words, so each of their characters is a piece.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = rf"(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]\p{{M}}*)+"
# A line break is a piece of its own, or it would be dropped along with the first word of its line.
_BREAK = r"[\r\n]\s*+"
_PIECE = regex.compile(rf"(?|([^\S\r\n]*+)({_BREAK})|(\s*+)({_LETTERS}(?:['’]{_LETTERS})*|\X))", regex.VERSION1)
# Its one group is the gap.
SENTENCE_END = regex.compile(r"((?<=[.!?…।؟][\"'”’»)\]]?)\s++(?!\p{Ll})|(?<=[。！？])(?![。！？」』）])\s*+)")
_LAST_SPACE = regex.compile(r"\s*", regex.REVERSE)


class Piece(NamedTuple):
    space: str  # The white space before the word.
    word: str  # A word, a line break, or one mark as a reader sees it. Empty in the last piece, the end.


def split(text: str) -> list[Piece]:
    """The first piece is given a space like any other, so that dropping it leaves no stray one."""
    spaced = " " + text
    last = _LAST_SPACE.match(spaced)
    assert last is not None
    return [*map(Piece._make, _PIECE.findall(spaced, endpos=last.start())), Piece(last.group(), "")]


def join(parts: list[str]) -> str:
    return "".join(parts).removeprefix(" ")
