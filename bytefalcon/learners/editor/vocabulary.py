"""What an editor chooses from: the states that edits fall into, and the phrases and changes that it has learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...text.edits import DROP, KEEP, NO_EDIT, TURKISH, Change, Edit, Piece, as_read

# Keeping has two states, before and after the first edit, so that a path knows whether it has made one.
UNTOUCHED, KEPT, DROPPED, CHANGED, PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED = range(STATES := 7)
WITH_PHRASE = (PHRASE_KEPT, PHRASE_DROPPED, PHRASE_CHANGED)
WITH_CHANGE = (CHANGED, PHRASE_CHANGED)
WITH_DROP = (DROPPED, PHRASE_DROPPED)

UNKNOWN = 0  # The label of a phrase or change outside the vocabulary: learned as such, and never made.


def can_follow(previous: int, state: int) -> bool:
    return state > KEPT or (previous == UNTOUCHED) == (state == UNTOUCHED)


def path(edits: Sequence[Edit]) -> list[int]:
    states, keeping = [], UNTOUCHED
    for edit in edits:
        if edit == NO_EDIT:
            states.append(keeping)
        else:
            keeping = KEPT
            plain = KEPT if edit.change == KEEP else DROPPED if edit.change == DROP else CHANGED
            states.append(plain + (PHRASE_KEPT - KEPT if edit.phrase else 0))
    return states


@dataclass(frozen=True)
class Vocabulary:
    """Entry `i` of either list has label `i + 1`. Lists only ever grow, so a label keeps its meaning."""

    phrases: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()  # Other than KEEP and DROP.
    composes: bool = True  # False for an editor that was trained on words as they are encoded.

    def read(self, pieces: Sequence[Piece]) -> Sequence[Piece]:
        """As the network is to see them."""
        if not self.composes:
            return pieces
        return [piece if piece.word.isascii() else Piece(piece.space, as_read(piece.word)) for piece in pieces]

    @cached_property
    def made(self) -> tuple[Change, ...]:
        """The changes as they are made. Where the examples dot a capital i, every change of case does."""
        turkish = any(change.how.endswith(TURKISH) for change in self.changes)
        return tuple(change.in_turkish() for change in self.changes) if turkish else self.changes

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        phrases, changes = dict.fromkeys(self.phrases + other.phrases), dict.fromkeys(self.changes + other.changes)
        return Vocabulary(tuple(phrases), tuple(changes))

    @cached_property
    def phrase_labels(self) -> dict[str, int]:
        return {phrase: label for label, phrase in enumerate(self.phrases, 1)}

    @cached_property
    def change_labels(self) -> dict[Change, int]:
        return {change: label for label, change in enumerate(self.changes, 1)}

    def to_json(self) -> dict[str, Any]:
        changes = [change._asdict() for change in self.changes]
        return {"phrases": list(self.phrases), "changes": changes, "composes": self.composes}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Vocabulary":
        changes = tuple(Change(**change) for change in saved["changes"])
        return cls(tuple(saved["phrases"]), changes, saved.get("composes", False))
