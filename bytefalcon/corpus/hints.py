"""What a learner may use besides the examples: the texts with no output yet, and the user's list of right values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bytefalcon.runtime.records import Prompt, Record, stable_hash

MOST_TEXTS, LONGEST_TEXT = 10_000, 300  # Of the column. The latter is in characters.
QUOTED = 5  # Words in a row, which are no chance likeness.


@dataclass(frozen=True)
class Hints:
    texts: Mapping[Prompt, int] = field(default_factory=dict)  # With how many rows have each.
    words: tuple[str, ...] = ()  # The lines of the list, which may be clean text.
    quoting: frozenset[str] = frozenset()  # Those of them that give away the output of a record that is scored.

    @property
    def clean(self) -> tuple[str, ...]:
        """The lines that a model may learn the language from."""
        return tuple(line for line in self.words if line not in self.quoting) if self.quoting else self.words

    def apart_from(self, scored: Iterable[Record]) -> "Hints":
        """Clean text may well hold the very documents that the examples came from."""
        runs = {run for record in scored for run in _runs(record.output)} if self.words else set()
        return replace(self, quoting=frozenset(line for line in self.words if not runs.isdisjoint(_runs(line))))

    def column(self, instruction: str) -> Counter[str]:
        return Counter({text: rows for (own, text), rows in self.texts.items() if own in (instruction, "")})

    def beside(self, held_out: Iterable[Record]) -> "Hints":
        """A record that is held out stands for a row with no output, and such a row is in the column."""
        return replace(self, texts=dict.fromkeys((record.prompt for record in held_out), 1) | dict(self.texts))

    @cached_property
    def as_records(self) -> list[Record]:
        """For a model's `Seen`, so that it is known which models hold a text that is undone, or lack a new list."""
        listed = [Record("", f"words {stable_hash(*self.words)}", "")] if self.words else []
        return [*(Record(*prompt, "") for prompt in self.texts), *listed]


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = text.split()
    return zip(*(words[start:] for start in range(QUOTED)), strict=False)


NO_HINTS = Hints()
