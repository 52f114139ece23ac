"""A large request, cut into slices that the model takes in turn with the small requests."""

from collections.abc import Iterator

from bytefalcon.runtime.chunks import is_passage
from bytefalcon.runtime.results import Reviewed
from bytefalcon.runtime.rewriter import BaseRewriter, Pairs

FIRST_CHARACTERS, GROWTH = 300, 4
QUIET_SECONDS, BUSY_SECONDS = 0.25, 0.03  # Of a slice, by whether small requests have been coming.
LEAST_CALLS = 4  # A slice may take this many times as long as the quickest did, or little of its time would be work.


class Slices:
    """A slice's size follows from how long the last took. Passages go shortest first, so a batch has little padding."""

    def __init__(self, rewriter: BaseRewriter, pairs: Pairs, min_confidence: float | None) -> None:
        self._pairs = pairs
        self._layouts = [
            rewriter.layout(text) if taught is None else [text]
            for (_, text), taught in zip(pairs, rewriter.recall(pairs, min_confidence), strict=True)
        ]
        passages = dict.fromkeys(
            (instruction, part)
            for (instruction, _), layout in zip(pairs, self._layouts, strict=True)
            for at, part in enumerate(layout)
            if is_passage(layout, at)
        )
        self._waiting = sorted(passages, key=lambda pair: -len(pair[1]))
        self._done: dict[tuple[str | None, str], Reviewed] = {}
        self._characters_a_second, self._most_characters, self._quickest = 0.0, 0, float("inf")

    @property
    def are_left(self) -> bool:
        return bool(self._waiting)

    def take(self, is_busy: bool) -> Pairs:
        room = float(FIRST_CHARACTERS)
        if self._done:
            seconds = max(BUSY_SECONDS if is_busy else QUIET_SECONDS, LEAST_CALLS * self._quickest)
            room = min(seconds * self._characters_a_second, self._most_characters)
        taken = [self._waiting.pop()]
        while self._waiting and (room := room - len(taken[-1][1]) - 1) >= len(self._waiting[-1][1]):
            taken.append(self._waiting.pop())
        return taken

    def note(self, taken: Pairs, results: list[Reviewed], seconds: float) -> None:
        self._done.update(zip(taken, results, strict=True))
        self._characters_a_second, self._most_characters = size(taken) / max(seconds, 1e-4), GROWTH * size(taken)
        self._quickest = min(self._quickest, seconds)

    def results(self) -> Iterator[Reviewed]:
        for (instruction, _), layout in zip(self._pairs, self._layouts, strict=True):
            parts = [
                self._done[instruction, part] if is_passage(layout, at) else Reviewed(part, 1.0, "")
                for at, part in enumerate(layout)
            ]
            yield parts[0] if len(parts) == 1 else Reviewed.joined(layout, parts)


def size(pairs: Pairs) -> int:
    return sum(len(text) + 1 for _, text in pairs)
