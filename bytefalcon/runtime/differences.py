"""Where two texts differ, in stretches as small as a person would mark: whole words, or single marks."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, LCSseq

from .boundaries import CHARACTER, LETTERS

MOST_PAIRS = 400_000_000  # Of tokens. Beyond that, the whole text is one difference.
ALIKE = 0.6  # The share of their letters that two spellings of one word have in common.
TOKEN = regex.compile(rf"{LETTERS}(?:['’]{LETTERS})*|(?=\S){CHARACTER}", regex.VERSION1)
_PIECE = regex.compile(rf"{TOKEN.pattern}|\s", regex.VERSION1)


class Difference(NamedTuple):
    start: int  # In characters of the first text.
    old: str
    new: str

    @property
    def end(self) -> int:
        return self.start + len(self.old)


@lru_cache(2048)  # Each fold and each threshold asks about the same pairs.
def differences(text: str, result: str) -> tuple[Difference, ...]:
    """In order. Made in `text`, they give `result`."""
    if text == result:
        return ()
    old, new = (list(TOKEN.finditer(side)) for side in (text, result))
    found: list[Difference] = []
    read = written = 0
    for start, end, their_start, their_end in (*_anchors(old, new), (len(text), 0, len(result), 0)):
        if text[read:start] != result[written:their_start]:
            found += _by_word(_trimmed(Difference(read, text[read:start], result[written:their_start])))
        read, written = end, their_end
    return tuple(found)


def is_wanted(difference: Difference, text: str, output: str) -> bool:
    """Whether `output` makes that very change.

    Beside another change, the two are one difference. A replacement is then wanted if all of it brings the text nearer
    to the output, in words and in letters alike.
    """
    if difference in differences(text, output):
        return True
    start, old, new = difference
    made = text[:start] + new + text[difference.end :]
    return bool(old and new) and all(
        distance(text, output) - distance(made, output) == distance(old, new)
        for distance in (_distance_in_words, Indel.distance)
    )


def words_in(text: str) -> list[str]:
    """In lower case, and without the marks."""
    return [token.casefold() for token in TOKEN.findall(text) if token[0].isalnum()]


def are_alike(word: str, other: str) -> bool:
    return Indel.normalized_similarity(word, other) >= ALIKE


def _distance_in_words(text: str, other: str) -> int:
    return Indel.distance(_PIECE.findall(text), _PIECE.findall(other))


def _anchors(old: list[regex.Match[str]], new: list[regex.Match[str]]) -> Iterator[tuple[int, int, int, int]]:
    """The two spans of each token that stays. They are matched from the end, as a repair follows its false start."""
    numbers: dict[str, int] = {}
    ours, theirs = ([numbers.setdefault(token[0], len(numbers)) for token in reversed(side)] for side in (old, new))
    if len(ours) * len(theirs) <= MOST_PAIRS:
        for block in reversed(LCSseq.editops(ours, theirs).as_matching_blocks()):
            for back in range(block.size, 0, -1):
                yield *old[-block.a - back].span(), *new[-block.b - back].span()


def _trimmed(difference: Difference) -> Difference:
    """Without the white space that both sides begin or end with."""
    start, old, new = difference
    while old[:1].isspace() and old[:1] == new[:1]:
        start, old, new = start + 1, old[1:], new[1:]
    while old[-1:].isspace() and old[-1:] == new[-1:]:
        old, new = old[:-1], new[:-1]
    return Difference(start, old, new)


def _by_word(difference: Difference) -> list[Difference]:
    """Neighbours that are each replaced by one word are each a difference."""
    olds, news = difference.old.split(" "), difference.new.split(" ")
    if len(olds) != len(news) or not all(olds + news):
        return [difference]
    starts = [difference.start]
    for old in olds:
        starts.append(starts[-1] + len(old) + 1)
    return [Difference(start, old, new) for start, old, new in zip(starts, olds, news, strict=False) if old != new]
