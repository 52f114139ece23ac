"""What can be done to one piece."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bytefalcon.data.edits.pieces import Piece, join

_CASES: dict[str, Callable[[str], str]] = {
    "keep": lambda word: word,
    "capitalize": lambda word: word[:1].upper() + word[1:],
    "lower": str.lower,
    "upper": str.upper,
    "title": str.capitalize,
}
_MOST_RESPELLED = 4  # Characters. Beyond that it is another word, not another spelling.


class Change(NamedTuple):
    """A change to a piece, stated so that it carries over to other words."""

    how: str  # "drop", one of the cases, or where `old` becomes `new`: at the "start" or near the "end".
    old: str = ""
    new: str = ""
    tail: int = 0  # For "end": how many characters follow `old`.
    space: str | None = None  # The piece's new white space, if that changes.

    def apply(self, piece: Piece) -> str:
        """A respelling leaves a word alone that does not hold `old` in that place."""
        space, word = piece.space if self.space is None else self.space, piece.word
        if self.how == "drop":
            return ""
        if self.how in _CASES:
            return space + _CASES[self.how](word)
        at = 0 if self.how == "start" else len(word) - self.tail - len(self.old)
        if word and at >= 0 and word.startswith(self.old, at):
            word = word[:at] + self.new + word[at + len(self.old) :]
        return space + word

    def __str__(self) -> str:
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
    for how, recase in _CASES.items():
        if recase(before.word) == after.word:
            return Change(how, space=space)
    head = shared_start(before.word, after.word)
    tail = shared_start(before.word[head:][::-1], after.word[head:][::-1])
    old, new = before.word[head : len(before.word) - tail], after.word[head : len(after.word) - tail]
    changed = max(len(old), len(new))
    if changed > _MOST_RESPELLED or head + tail < max(3, changed):
        return None
    return Change("end", old, new, tail, space) if head else Change("start", old, new, space=space)
