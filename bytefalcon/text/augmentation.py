"""Augmentation by error injection: a corpus's edits, run backwards on its own outputs (Choe et al. 2019).

A model learns a few thousand records by heart in seconds. Putting one record's errors into another's output
gives it endless new ones whose right answer is known. Each error goes where, and as often as, the corpus has it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from random import Random
from typing import NamedTuple

from bytefalcon.runtime.records import Record, sample
from bytefalcon.text.alignment import align
from bytefalcon.text.edits import DROP, NO_EDIT, Change, Edit, Piece, shared_start, split

AUGMENTED_SHARE = 0.7  # The share of training examples that are made this way.
FEWEST_RECORDS = 20  # Of one instruction, to make up any for it.
RARE = 5  # A word met fewer times stands for all words of its shape.
LONGEST_RESULT = 4  # Pieces.
ECHO_REACH = 12
SMOOTHING = 3
CANDIDATES = 3
REMEMBERED = 20_000  # Outputs.

Place = tuple[Piece, ...] | tuple[bool, str, str]  # What an edit left in the output, or what follows a removal.


class Corruption(NamedTuple):
    pieces: list[Piece]  # As the text had them.
    following: list[str]  # For a removal, the words after it, which it may echo.
    lowers_next: bool  # It began the text, and took the capital.


class ErrorInjector:
    """The corruptions of one instruction."""

    def __init__(self, pairs: Iterable[tuple[list[Piece], list[Piece]]]) -> None:
        texts, outputs = zip(*pairs, strict=True)
        self._words = Counter(piece.word.lower() for output in outputs for piece in output)
        self._corruptions: dict[Place, list[Corruption]] = defaultdict(list)
        self._counts: dict[int, list[int]] = defaultdict(list)
        for text, output in zip(texts, outputs, strict=True):
            changes = list(_changes(align(text, output)))
            self._counts[_length_class(output)].append(len(changes))
            for start, edits in changes:
                self._learn(text, start, edits)
        self._firsts = {place[0] for place in self._corruptions}
        met = Counter(place for output in outputs for _, _, place in self._places(output))
        self._rates = {place: len(self._corruptions[place]) / (count + SMOOTHING) for place, count in met.items()}
        self._options = lru_cache(REMEMBERED)(self._weighed_places)

    def corrupt(self, output: Sequence[Piece], longest: int, rng: Random) -> list[Piece] | None:
        """A text of at most `longest` pieces, with as many errors as some record of like length, or None."""
        counts, (places, weights) = self._counts.get(_length_class(output)), self._options(tuple(output))
        if not (counts and places):
            return None
        count = rng.choice(counts)
        for _ in range(CANDIDATES):
            text, free = list(output), len(output)
            for at, size, place in sorted(
                rng.choices(places, cum_weights=weights, k=count), key=lambda found: -found[0]
            ):
                if at + max(size, 1) <= free:
                    self._put_back(text, at, size, self._corruptions[place], rng)
                    free = at
            if len(text) <= longest:
                return text
        return None

    def _weighed_places(self, output: Sequence[Piece]) -> tuple[list[tuple[int, int, Place]], list[float]]:
        """With the running sum of their rates."""
        places = [found for found in self._places(output) if found[2] in self._rates]
        return places, list(accumulate(self._rates[place] for *_, place in places))

    def _learn(self, text: list[Piece], start: int, edits: list[Edit]) -> None:
        took_capital = start == 0 and len(edits) > 1 and edits[-1] == Edit(change=Change("capitalize"))
        stop = start + len(edits) - took_capital
        if all(edit == Edit(change=DROP) for edit in edits[: stop - start]):
            corruption = Corruption(text[start:stop], _words(text, stop), took_capital)
            self._corruptions[self._before(text[stop], start == 0)].append(corruption)
            return
        old = text[start : start + len(edits)]
        result = split("".join(map(Edit.apply, edits, old)))
        result[0] = Piece(result[0].space[1:], result[0].word)  # Without the space that `split` adds.
        if old[-1].word:
            result.pop()  # This is not where the text ends.
        if 0 < len(result) <= LONGEST_RESULT:
            self._corruptions[tuple(result)].append(Corruption(old, [], False))

    def _before(self, piece: Piece, first: bool) -> Place:
        word = piece.word.lower()
        if self._words[word] < RARE:
            word = "<upper>" if piece.word[:1].isupper() else "<digit>" if word[:1].isdigit() else "<other>"
        return first, piece.space, word

    def _places(self, output: Sequence[Piece]) -> Iterator[tuple[int, int, Place]]:
        """Where a corruption could go: its position, how many pieces it would replace, and its key."""
        for at, piece in enumerate(output):
            if (place := self._before(piece, at == 0)) in self._corruptions:
                yield at, 0, place
            if piece in self._firsts:
                for size in range(1, min(LONGEST_RESULT, len(output) - at) + 1):
                    if (place := tuple(output[at : at + size])) in self._corruptions:
                        yield at, size, place

    @staticmethod
    def _put_back(text: list[Piece], at: int, size: int, corruptions: list[Corruption], rng: Random) -> None:
        if size:
            text[at : at + size] = rng.choice(corruptions).pieces
            return
        here = _words(text, at)
        # The best fit of a few. One that fits in every word came from this very record, and is nothing new.
        drawn = rng.choices(corruptions, k=CANDIDATES)
        corruption = max(drawn, key=lambda own: 0 if own.following == here else shared_start(own.following, here))
        # A word that echoed the ones after it must echo those that now come after it.
        echoes = dict(reversed(list(zip(corruption.following, text[at:], strict=False))))
        restored = [_echoing(piece, echoes.get(piece.word.lower())) for piece in corruption.pieces]
        if corruption.lowers_next:
            text[at] = Piece(text[at].space, text[at].word[:1].lower() + text[at].word[1:])
        text[at:at] = restored


def by_instruction(records: Iterable[Record], most_pieces: float = math.inf) -> dict[str, ErrorInjector]:
    pairs = defaultdict(list)
    for record in sample(records):
        if len(text := split(record.text)) <= most_pieces:
            pairs[record.instruction].append((text, split(record.output)))
    return {instruction: ErrorInjector(some) for instruction, some in pairs.items() if len(some) >= FEWEST_RECORDS}


def _changes(edits: list[Edit]) -> Iterator[tuple[int, list[Edit]]]:
    """Each run of neighbouring edits, and where it starts."""
    for changed, group in groupby(enumerate(edits), lambda item: item[1] != NO_EDIT):
        if changed:
            run = list(group)
            yield run[0][0], [edit for _, edit in run]


def _length_class(pieces: Sequence[Piece]) -> int:
    return round(math.log(len(pieces), 1.25))


def _words(pieces: list[Piece], start: int) -> list[str]:
    return [piece.word.lower() for piece in pieces[start : start + ECHO_REACH]]


def _echoing(piece: Piece, echoed: Piece | None) -> Piece:
    differs = echoed and echoed.word.lower() != piece.word.lower()
    if echoed and differs and piece.word.isalnum() and echoed.word.isalnum():
        return Piece(piece.space, echoed.word)
    return piece
