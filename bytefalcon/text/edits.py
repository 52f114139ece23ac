"""Text as pieces, split and joined without loss, and what an edit can do to one piece."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import regex

from ..runtime.boundaries import CHARACTER, LETTERS

# A line break is a piece of its own, or it would be dropped along with the first word of its line.
_BREAK = r"[\r\n]\s*+"
_PIECE = regex.compile(rf"(?|([^\S\r\n]*+)({_BREAK})|(\s*+)({LETTERS}(?:['’]{LETTERS})*|{CHARACTER}))", regex.VERSION1)
_WORD = regex.compile(rf"{_BREAK}|{LETTERS}(?:['’]{LETTERS})*|(?=\S){CHARACTER}", regex.VERSION1)
_WORD_WITH_SPACE = regex.compile(rf"(?:{LETTERS}(?:['’]{LETTERS})*|{CHARACTER})\s*+\udfff?", regex.VERSION1)
_LAST_SPACE = regex.compile(r"\s*", regex.REVERSE)

_CASES: dict[str, Callable[[str], str]] = {
    "keep": lambda word: word,
    "capitalize": lambda word: word[:1].upper() + word[1:],
    "lower": str.lower,
    "upper": str.upper,
    "title": str.capitalize,
}
_DOTTED_CAPITALS, _DOTLESS_SMALLS = str.maketrans("i", "İ"), str.maketrans("İI", "iı")
TURKISH = " in Turkish"  # There and in Azerbaijani, a capital i keeps its dot, and a small I has none.
_CASES |= {
    f"capitalize{TURKISH}": lambda word: word[:1].translate(_DOTTED_CAPITALS).upper() + word[1:],
    f"lower{TURKISH}": lambda word: word.translate(_DOTLESS_SMALLS).lower(),
    f"upper{TURKISH}": lambda word: word.translate(_DOTTED_CAPITALS).upper(),
    f"title{TURKISH}": lambda word: recase(word[:1], f"upper{TURKISH}") + recase(word[1:], f"lower{TURKISH}"),
}
MOVE = "move"
_MOST_RESPELLED = 4  # Characters. Beyond that it is another word, not another spelling.


class Piece(NamedTuple):
    space: str  # The white space before the word.
    word: str  # A word, a line break, or one mark as a reader sees it. Empty in the last piece, the end.


_make_piece = partial(tuple.__new__, Piece)  # `Piece._make`, without a call into Python.


def split(text: str) -> list[Piece]:
    """The first piece is given a space like any other, so that dropping it leaves no stray one."""
    spaced = " " + text
    last = _LAST_SPACE.match(spaced)
    assert last is not None
    return [*map(_make_piece, _PIECE.findall(spaced, endpos=last.start())), Piece(last.group(), "")]


def words_of(text: str) -> list[str]:
    """Those of its pieces, without the empty one at the end."""
    return [word for run in text.split(" ") for word in _words_of_run(run)]


@lru_cache(maxsize=2**16)
def _words_of_run(run: str) -> list[str]:
    return [run] if run.isascii() and run.isalpha() else _WORD.findall(run)


def words_with_space(text: str) -> list[str]:
    """Each with the white space after it. Joined, they are the text."""
    return _WORD_WITH_SPACE.findall(text)


def recase(word: str, how: str) -> str:
    return _CASES[how](word)


def as_read(word: str) -> str:
    """Composed, and without soft hyphens: spellings that look the same are one word."""
    return word if word.isascii() else unicodedata.normalize("NFC", word.replace("\u00ad", "")) or word


def join(parts: list[str]) -> str:
    return "".join(parts).removeprefix(" ")


class Change(NamedTuple):
    """A change to a piece, stated so that it carries over to other words."""

    how: str  # "drop", MOVE, one of the cases, or where `old` becomes `new`: at the "start" or near the "end".
    old: str = ""
    new: str = ""
    tail: int = 0  # For "end": how many characters follow `old`. For MOVE: how many pieces on it goes.
    space: str | None = None  # The piece's new white space, if that changes.

    def apply(self, piece: Piece) -> str:
        """A respelling leaves a word alone that does not hold `old` in that place."""
        space, word = piece.space if self.space is None else self.space, piece.word
        if self.how == "drop":
            return ""
        if self.how == MOVE:
            return space + word
        if self.how in _CASES:
            return space + _CASES[self.how](word)
        at = 0 if self.how == "start" else len(word) - self.tail - len(self.old)
        if word and at >= 0 and word.startswith(self.old, at):
            word = word[:at] + self.new + word[at + len(self.old) :]
        return space + word

    def in_turkish(self) -> "Change":
        return self._replace(how=self.how + TURKISH) if self.how + TURKISH in _CASES else self

    def __str__(self) -> str:
        if self.how == MOVE:
            return f"move by {self.tail:+}"
        what = {"start": f"{self.old}- to {self.new}-", "end": f"-{self.old} to -{self.new}"}.get(self.how, self.how)
        if self.space is None:
            return what
        return f"space to {self.space!r}" if self.how == "keep" else f"{what}, space to {self.space!r}"


KEEP, DROP = Change("keep"), Change("drop")


class Edit(NamedTuple):
    phrase: str = ""  # Put before the piece. With DROP, this replaces it.
    change: Change = KEEP

    def __str__(self) -> str:
        if not self.phrase:
            return str(self.change)
        if self.change == DROP:
            return f"replace with {self.phrase!r}"
        return f"insert {self.phrase!r}" + ("" if self.change == KEEP else f", {self.change}")

    def apply(self, piece: Piece) -> str:
        return self.phrase + self.change.apply(piece)


NO_EDIT = Edit()


def apply(pieces: Sequence[Piece], edits: Sequence[Edit]) -> str:
    return join([edit.apply(piece) for piece, edit in zip(pieces, edits, strict=True)])


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items two sequences begin with alike."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def change_between(before: Piece, after: Piece) -> Change | None:
    """The change that turns one piece into the other, or None if they are different words."""
    space = None if before.space == after.space else after.space
    for how in _CASES:
        if recase(before.word, how) == after.word:
            return Change(how, space=space)
    head = shared_start(before.word, after.word)
    tail = shared_start(before.word[head:][::-1], after.word[head:][::-1])
    old, new = before.word[head : len(before.word) - tail], after.word[head : len(after.word) - tail]
    changed = max(len(old), len(new))
    if changed > _MOST_RESPELLED or head + tail < max(3, changed):
        return None
    if head and tail and not old:  # Without its neighbours, the u of "honour" would fit into any word.
        left, right = before.word[head - 1], before.word[head]
        old, new, tail = left + right, left + new + right, tail - 1
    return Change("end", old, new, tail, space) if head else Change("start", old, new, space=space)
