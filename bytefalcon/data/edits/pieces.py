"""Splitting text into pieces and joining it again, without loss."""

from typing import NamedTuple

import regex

# These scripts put no spaces between words, so each of their characters is a piece.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTERS = rf"(?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]\p{{M}}*)+"
_PIECE = regex.compile(rf"(\s*+)({_LETTERS}(?:['’]{_LETTERS})*|\X)", regex.VERSION1)
_LAST_SPACE = regex.compile(r"\s*", regex.REVERSE)


class Piece(NamedTuple):
    space: str  # The white space before the word.
    word: str  # A word, or one mark as a reader sees it. Empty in the last piece, which stands for the end.


def split(text: str) -> list[Piece]:
    """The first piece is given a space like any other, so that dropping it leaves no stray one."""
    spaced = " " + text
    last = _LAST_SPACE.match(spaced)
    assert last is not None
    return [*map(Piece._make, _PIECE.findall(spaced, endpos=last.start())), Piece(last.group(), "")]


def join(parts: list[str]) -> str:
    return "".join(parts).removeprefix(" ")
