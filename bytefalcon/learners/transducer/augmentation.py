"""New examples from a small corpus's own, so that a change is learned from its surroundings and not from its word.

Two examples are spliced where they do the same to the same character (after Andreas 2020), and letters that are only
copied give way to others (Anastasopoulos and Neubig 2019).
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random

from bytefalcon.learners.transducer.alignment import Aligned

MOST_AUGMENTED, HALVED_AT = 0.8, 30_000  # A share of the examples, and the characters of a corpus that gets half of it.
SUBSTITUTED = 0.3  # Of the letters that could be.
USUALLY = 0.7


def augmented_share(characters: int) -> float:
    """Made-up words are of no use to a network that has not yet seen enough of the real ones."""
    return MOST_AUGMENTED / (1 + characters / HALVED_AT)


class Recombiner:
    """The examples of one instruction."""

    def __init__(self, examples: Sequence[Aligned]) -> None:
        self._places: dict[tuple[str, str], list[tuple[Aligned, int]]] = defaultdict(list)
        for example in examples:
            for at, edit in enumerate(zip(example.text, example.written, strict=True)):
                self._places[edit].append((example, at))
        met = Counter(character for example in examples for character in example.text)
        copies = {letter: len(self._places.get((letter, letter), ())) for letter in met if letter.isalpha()}
        self._copied = "".join(letter * count for letter, count in copies.items() if count > USUALLY * met[letter])

    def vary(self, example: Aligned, longest: int, rng: Random) -> Aligned:
        """Another that begins as this one does, of at most `longest` characters."""
        for _ in range(3):
            if len((spliced := self._spliced(example, rng)).text) <= longest:
                return self._substituted(spliced, rng)
        return self._substituted(example, rng)

    def _spliced(self, example: Aligned, rng: Random) -> Aligned:
        text, written, lead = example
        at = rng.randrange(len(text))
        other, there = rng.choice(self._places.get((text[at], written[at]), [(example, at)]))
        return Aligned(text[:at] + other.text[there:], written[:at] + other.written[there:], lead)

    def _substituted(self, example: Aligned, rng: Random) -> Aligned:
        """A letter beside a change may be its cause, so it stays."""
        text, written = list(example.text), list(example.written)
        for at, letter in enumerate(example.text if self._copied else ""):
            around = slice(max(at - 1, 0), at + 2)
            if rng.random() < SUBSTITUTED and letter.isalpha() and text[around] == written[around]:
                text[at] = written[at] = rng.choice(self._copied)
        return Aligned("".join(text), written, example.lead)


def by_instruction(examples: Iterable[tuple[str, Aligned]]) -> dict[str, Recombiner]:
    grouped = defaultdict(list)
    for instruction, example in examples:
        grouped[instruction].append(example)
    return {instruction: Recombiner(some) for instruction, some in grouped.items()}
