"""What a learner may use besides the examples: the texts with no output yet, and the user's list of right values."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from bytefalcon.runtime.records import Prompt, Record, stable_hash

MOST_TEXTS, LONGEST_TEXT = 10_000, 300  # Of the column. The latter is in characters.


@dataclass(frozen=True)
class Hints:
    texts: Mapping[Prompt, int] = field(default_factory=dict)  # With how many rows have each.
    words: tuple[str, ...] = ()

    def column(self, instruction: str) -> Counter[str]:
        return Counter({text: rows for (own, text), rows in self.texts.items() if own in (instruction, "")})

    def beside(self, held_out: Iterable[Record]) -> "Hints":
        """A record that is held out stands for a row with no output, and such a row is in the column."""
        return replace(self, texts=dict.fromkeys((Prompt(*record[:2]) for record in held_out), 1) | dict(self.texts))

    @cached_property
    def as_records(self) -> list[Record]:
        """For a model's `Seen`, so that it is known which models hold a text that is undone, or lack a new list."""
        listed = [Record("", f"words {stable_hash(*self.words)}", "")] if self.words else []
        return [*(Record(*prompt, "") for prompt in self.texts), *listed]


NO_HINTS = Hints()
