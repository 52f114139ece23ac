"""What a task is like, and so whether some examples are of another job.

A file that teaches a task a new form of text is also one that its model gets wrong. So being wrong is not enough:
the file must ask for outputs of another shape, or for other outputs to texts of a form that the task has already.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING

import regex

from bytefalcon.console import silenced
from bytefalcon.errors import UserError
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.formats.reading import Columns
from bytefalcon.routing.pairs import MOST_EXAMPLES, ColumnPair, are_alike
from bytefalcon.runtime.records import Record
from bytefalcon.text.resemblance import CLEAR_FIT, fit
from bytefalcon.workspace import Task

if TYPE_CHECKING:
    from bytefalcon.rewriting.rewriter import Rewriter

FEWEST_EXAMPLES = 5  # On either side, to tell two jobs apart.
RELIABLE, NEXT_TO_NONE = 0.6, 0.1  # Shares of the examples.
PROSE, PROSE_WORDS = "prose", 4  # The one shape of every text with so many words in lower case.
STAND_IN = "rules"  # The kind that is fitted for a task with no model yet.


@dataclass(eq=False)
class Profile:
    task: Task
    columns: list[Columns]  # Those that it has been read from.
    remembered: tuple[Columns, ...] = ()  # Those of them that it was told of, or had to work out.
    arrived: list[Record] = field(default_factory=list)  # Examples that are on their way to it.

    def has_columns(self, pair: ColumnPair) -> bool:
        return any(pair.columns and are_alike(pair.columns, columns) for columns in self.columns)

    @property
    def examples(self) -> list[Record]:
        return (self._stored + self.arrived)[:MOST_EXAMPLES]

    def share_right(self, pair: ColumnPair) -> float:
        if not (pair.examples and (answers := self._answers(pair.examples))):
            return 0.0
        return fmean(answer == example.output for answer, example in zip(answers, pair.examples, strict=True))

    def is_another_job(self, pair: ColumnPair) -> bool:
        """Instructions tell jobs apart within a task. Without a model, only a sheet is ever parted from the rest."""
        ours, theirs = self.examples, pair.examples
        if len(ours) < FEWEST_EXAMPLES or not _is_a_job(theirs) or not (self._has_model or pair.is_in_a_table):
            return False
        if not {example.instruction for example in theirs} <= {"", *(example.instruction for example in ours)}:
            return False
        usual = {shape(example.output) for example in ours}
        looks_alike = fmean(shape(example.output) in usual for example in theirs) > NEXT_TO_NONE
        if looks_alike and not (self._has_model and self._would_contradict(theirs)):
            return False
        return self._is_reliable and self.share_right(pair) <= NEXT_TO_NONE

    def _would_contradict(self, examples: list[Record]) -> bool:
        """Whether other outputs for these texts would be at odds with the task, as its own texts have their form.

        Prose takes any number of changes side by side, and outputs that fit no text are a mix-up and no job.
        """
        texts, outputs = [example.text for example in examples], [example.output for example in examples]
        usual = {shape(example.text) for example in self.examples}
        is_familiar = fmean(shape(text) in usual for text in texts) >= RELIABLE
        return is_familiar and PROSE not in usual and fit(texts, outputs) >= CLEAR_FIT

    def _answers(self, examples: list[Record]) -> list[str]:
        if not self._rewriter:
            return []
        with silenced():
            return self._rewriter.rewrite([example.text for example in examples])

    @cached_property
    def _stored(self) -> list[Record]:
        with suppress(OSError, UserError):
            return list(islice(read_corpus(self.task.origin.data), MOST_EXAMPLES))
        return []

    @cached_property
    def _has_model(self) -> bool:
        return self.task.store.read().current is not None

    @cached_property
    def _is_reliable(self) -> bool:
        if current := self.task.store.read().current:
            return (current.evaluation["exact_match"] or 0) >= 100 * RELIABLE
        unseen = self.examples[::3]
        return self.share_right(ColumnPair(None, unseen)) >= RELIABLE

    @cached_property
    def _rewriter(self) -> "Rewriter | None":
        """Of the model in use, without its memory. A stand-in learns from two thirds of the examples."""
        from bytefalcon.evaluation.held_out import fit as fit_kind  # Most syncs need no NumPy.
        from bytefalcon.learners.base import load_model
        from bytefalcon.rewriting.rewriter import Rewriter

        with suppress(UserError):
            if folder := self.task.store.read().sound_model():
                return Rewriter(load_model(folder))
        taught = [example for at, example in enumerate(self.examples) if at % 3]
        is_prose = any(shape(example.output) == PROSE for example in taught)
        return fit_kind(STAND_IN, taught).rewriter if taught and not is_prose else None


def _is_a_job(examples: list[Record]) -> bool:
    """The outputs of one job are alike. Those of a list of exceptions, which any model gets wrong, are not."""
    shapes = Counter(shape(example.output) for example in examples)
    alike = sum(uses for uses in shapes.values() if uses > 1)
    return len({example.text for example in examples}) >= FEWEST_EXAMPLES and alike >= RELIABLE * len(examples)


def shape(text: str) -> str:
    """`Ada Berg` and `Bo Li` have one shape, and `ada.berg@example.org` another."""
    if len(regex.findall(r"(?<!\S)[\p{Ll}\p{Lo}]+(?!\S)", text)) >= PROSE_WORDS:
        return PROSE
    return regex.sub(r"[\p{Ll}\p{Lo}\p{M}]+", "a", regex.sub(r"\p{Lu}+", "A", regex.sub(r"\d+", "9", text.strip())))
