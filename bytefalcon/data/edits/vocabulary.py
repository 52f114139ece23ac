"""The phrases and changes that an editor can choose from, and what their results should read like."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from bytefalcon.corpus.edits import DROP, KEEP, Change, Edit, split
from bytefalcon.data.edits.fluency import OTHER, BigramModel

UNKNOWN = 0  # The label of a phrase or change outside the vocabulary: learned as such, and never made.
MOST_PHRASES, MOST_CHANGES = 3000, 500  # From one corpus. Later corpora add theirs.
FEWEST_USES = 2

Entry = TypeVar("Entry", str, Change)


@dataclass(frozen=True)
class Vocabulary:
    """Entry `i` of either list has label `i + 1`. Lists only ever grow, so a label keeps its meaning."""

    phrases: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()  # Other than KEEP and DROP.
    bigrams: BigramModel = field(default_factory=BigramModel)

    @classmethod
    def commonest(cls, edits: Iterable[Edit], bigrams: BigramModel) -> "Vocabulary":
        phrases: Counter[str] = Counter()
        changes: Counter[Change] = Counter()
        for phrase, change in edits:
            if phrase:
                phrases[phrase] += 1
            if change not in (KEEP, DROP):
                changes[change] += 1
        return cls(_commonest(phrases, MOST_PHRASES), _commonest(changes, MOST_CHANGES), bigrams)

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        phrases, changes = dict.fromkeys(self.phrases + other.phrases), dict.fromkeys(self.changes + other.changes)
        return Vocabulary(tuple(phrases), tuple(changes), other.bigrams)

    @cached_property
    def phrase_labels(self) -> dict[str, int]:
        return {phrase: label for label, phrase in enumerate(self.phrases, 1)}

    @cached_property
    def change_labels(self) -> dict[Change, int]:
        return {change: label for label, change in enumerate(self.changes, 1)}

    @cached_property
    def phrase_ends(self) -> np.ndarray:
        """[labels, 2] the numbers that `bigrams` has for each phrase's first and last word."""
        phrases = (
            self.bigrams.numbers(piece.word for piece in split(phrase)[:-1]) or [OTHER] for phrase in self.phrases
        )
        return np.array([(OTHER, OTHER), *((words[0], words[-1]) for words in phrases)])

    def __contains__(self, edit: Edit) -> bool:
        phrase_known = not edit.phrase or edit.phrase in self.phrase_labels
        return phrase_known and (edit.change in (KEEP, DROP) or edit.change in self.change_labels)

    def to_json(self) -> dict[str, Any]:
        changes = [change._asdict() for change in self.changes]
        return {"phrases": list(self.phrases), "changes": changes, "fluency": self.bigrams.to_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Vocabulary":
        changes = tuple(Change(**change) for change in saved["changes"])
        return cls(tuple(saved["phrases"]), changes, BigramModel.from_json(saved["fluency"]))


def _commonest(uses: Counter[Entry], most: int) -> tuple[Entry, ...]:
    return tuple(entry for entry, count in uses.most_common(most) if count >= FEWEST_USES)
