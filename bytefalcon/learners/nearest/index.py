"""Finding the keys that are a few edits from one, among a hundred thousand. Exports carry this file."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

_LAST_CHARACTER = "\U0010ffff"


class Index:
    def __init__(self, keys: Iterable[str]) -> None:
        self._forwards = sorted(keys)
        self._backwards = sorted(key[::-1] for key in self._forwards)
        self._by_length = defaultdict(list)
        for key in self._forwards:
            self._by_length[len(key)].append(key)

    def within(self, key: str, edits: int) -> dict[str, int]:
        """Each with its distance. To swap two neighbours is one edit."""
        if edits == 1:  # One edit leaves the first half as it is, or else all that comes after the next letter.
            half = len(key) // 2
            ending_alike = _starting_with(key[half + 1 :][::-1], self._backwards)
            likely = [*_starting_with(key[:half], self._forwards), *(other[::-1] for other in ending_alike)]
        else:
            lengths = range(len(key) - edits, len(key) + edits + 1)
            likely = [other for length in lengths for other in self._by_length.get(length, ())]
        found = process.extract(key, likely, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return {other: int(distance) for other, distance, _ in found}


def _starting_with(start: str, keys: list[str]) -> list[str]:
    return keys[bisect_left(keys, start) : bisect_left(keys, start + _LAST_CHARACTER)]
