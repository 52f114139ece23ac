"""A corpus in memory, for the networks that read text and need no token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bytefalcon.corpus.splits import Seen, SplitRule, input_key, record_key
from bytefalcon.runtime.records import Record, sample
from bytefalcon.text.mining import EditSurvey, survey_edits


@dataclass(frozen=True, eq=False)
class Pairs:
    train: list[Record]
    validation: list[Record]
    fingerprint: str  # Of the corpus and its split. A run goes on from its place in the data only if this is the same.

    @classmethod
    def split(cls, records: Iterable[Record], rule: SplitRule, fingerprint: str) -> "Pairs":
        sides: dict[str, list[Record]] = {"train": [], "validation": []}
        for record in records:
            if (side := rule.side(record)) in sides:
                sides[side].append(record)
        return cls(sides["train"], sides["validation"], fingerprint)

    def side(self, split: str) -> tuple[list[Record], np.ndarray]:
        """The records of `train` or `validation`, and [N] their keys."""
        records = self.train if split == "train" else self.validation
        return records, np.fromiter(map(record_key, records), np.uint64)

    @cached_property
    def seen(self) -> Seen:
        """What a model has met once it has trained on these."""
        return Seen.of(self.train, self.validation)

    @cached_property
    def edits(self) -> EditSurvey:
        return survey_edits(self.train)

    @property
    def instruction(self) -> str:
        """The commonest."""
        return Counter(record.instruction for record in sample(self.train)).most_common(1)[0][0]

    def holding_out(self, boundary: int, trained: Seen) -> "Pairs":
        """With the split moved: validation is the input keys below `boundary`.

        A training record stays one if the model has `trained` on it, as it could not be scored on it anyway.
        """
        known = set(trained.trained_texts.tolist())
        held = {record for record in self.train if input_key(record) < boundary and input_key(record) not in known}
        held.update(record for record in self.validation if input_key(record) < boundary)
        both = self.train + self.validation
        train = [record for record in both if record not in held]
        return replace(self, train=train, validation=[record for record in both if record in held])

    def joined(self, more: Sequence[Record]) -> "Pairs":
        """With more to train on."""
        return replace(self, train=[*self.train, *more])
