"""What the page guesses with. Until a cycle has judged the latest examples, that is a draft, fitted at once."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from bytefalcon.console import silenced
from bytefalcon.corpus.hints import NO_HINTS, Hints
from bytefalcon.corpus.intake import CORRECTIONS
from bytefalcon.corpus.splits import SHORT, SMALL_CORPUS
from bytefalcon.cycling.learning import hints_of
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.learners.base import Model, QuickLearner, learner
from bytefalcon.rewriting.memory import Memory
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import size, trimmed
from bytefalcon.runtime.results import Reviewed
from bytefalcon.serving.teaching.answers import Answers
from bytefalcon.serving.teaching.tasks import PageTask

FIRST_KIND = "rules"  # It needs the fewest examples.
NO_MODEL = "there is no model yet"


@dataclass(frozen=True, eq=False)
class Guesser:
    """For a task as it is at one moment."""

    memory: Memory
    rewriter: Rewriter | None
    is_draft: bool
    answered: frozenset[str]  # The trimmed texts for which an answer from the page stands.
    revision: str = field(default_factory=lambda: uuid.uuid4().hex)  # By it, the page knows to ask for its rows again.

    @property
    def instruction(self) -> str:
        return self.rewriter.usage.instruction if self.rewriter else ""

    def taught(self, pairs: Sequence[Pair]) -> list[str | None]:
        return self.memory([(instruction or None, text) for instruction, text in pairs], self.instruction)

    def review(self, pairs: Sequence[Pair]) -> list[Reviewed]:
        if self.rewriter:
            with silenced():
                return self.rewriter.review_pairs([(instruction or None, text) for instruction, text in pairs])
        taught = zip(pairs, self.taught(pairs), strict=True)
        return [Reviewed(text, 0.0, NO_MODEL) if own is None else Reviewed(own, 1.0, "") for (_, text), own in taught]


@dataclass
class Guessing:
    """Keeps a task's guesser up to date."""

    task: PageTask
    answers: Answers
    _made: tuple[object, Guesser] | None = None
    _hints: tuple[object, Hints] = field(default=(None, NO_HINTS))

    def guesser(self, in_use: Rewriter | None) -> Guesser:
        contents, cycles = self.task.contents, self.task.task.store.read().cycles
        is_judged = bool(in_use and cycles) and cycles[-1].data_sha256 == contents.sha256
        latest_batch = max((seen.batch for seen in contents.files.values()), default=0)
        state = contents.sha256, latest_batch, len(contents.files), is_judged, in_use and (in_use.folder, id(in_use))
        if not self._made or self._made[0] != state:
            self._made = state, self._guesser(in_use, None if is_judged else self._draft(in_use))
        return self._made[1]

    def _guesser(self, in_use: Rewriter | None, draft: Model | None) -> Guesser:
        memory = self.task.memory
        rewriter = in_use and replace(in_use, memory=memory)
        if draft:
            rewriter = replace(rewriter, model=draft) if rewriter else Rewriter(draft, memory=memory)
        elif self.task.origin.data.exists() and not self.task.contents.examples and not self._column().words:
            rewriter = None  # All that it was taught has been taken back.
        guesser = Guesser(memory, rewriter, draft is not None, frozenset())
        records = [answer.record for answer in self.answers.of(self.task)]
        taught = guesser.taught([(record.instruction, record.text) for record in records])
        standing = (record for record, output in zip(records, taught, strict=True) if record.output == output)
        return replace(guesser, answered=frozenset(trimmed(record.text) for record in standing))

    def _draft(self, in_use: Rewriter | None) -> Model | None:
        if not 0 < self.task.contents.examples < SMALL_CORPUS:
            return None
        records = list(read_corpus(self.task.origin.data))
        if median(map(size, records)) > SHORT:
            return None
        if in_use:
            return in_use.model.refitted(records, self._column())
        first = learner(FIRST_KIND)
        assert isinstance(first, QuickLearner)
        return first.learn(records, hints=self._column())

    def _column(self) -> Hints:
        """Answers do not change it, and it is slow to read for a large sheet."""
        batches = [seen.batch for name, seen in self.task.contents.files.items() if not Path(name).match(CORRECTIONS)]
        if batches != self._hints[0]:
            self._hints = batches, hints_of(self.task.origin)
        return self._hints[1]
