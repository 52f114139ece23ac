"""What a rewriter returns for a text."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Self

from .changes import Change
from .proposals import Verdict


class Reviewed(Verdict):
    """A text, its confidence and its review, as a tuple. Its `changes` are worked out only for one who asks."""

    _find_changes: Callable[[], list[Change]] = list

    @classmethod
    def of(cls, verdict: Verdict, find_changes: Callable[[], list[Change]]) -> Self:
        result = cls(*verdict)
        result._find_changes = find_changes
        return result

    @classmethod
    def joined(cls, olds: Sequence[str], results: Sequence["Reviewed"]) -> Self:
        """From the results for the stretches of one text."""

        def find_changes() -> list[Change]:
            found, start = list[Change](), 0
            for old, result in zip(olds, results, strict=True):
                found += (change.shifted(start) for change in result.changes)
                start += len(old)
            return found

        text, confidence = "".join(own.text for own in results), prod(own.confidence for own in results)
        return cls.of(Verdict(text, confidence, next((own.review for own in results if own.review), "")), find_changes)

    @cached_property
    def changes(self) -> list[Change]:
        """In the order of the text, with the likely ones that were held back."""
        return self._find_changes()

    def __getstate__(self) -> dict[str, list[Change]]:
        return {"changes": self.changes}
