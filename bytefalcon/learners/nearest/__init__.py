"""The known answer that a text resembles or contains. It suits standard names, categories and typos."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.console import counted, some
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.splits import Dataset
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Assessment, Export, Model, Prospect, QuickLearner
from bytefalcon.learners.nearest.answers import Answers, read_answers, restore
from bytefalcon.learners.nearest.learning import FREQUENT, learn_answers
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal, propose_by_instruction
from bytefalcon.runtime.records import Record

ANSWERS, VERSION = "answers.json", 1
MOST_EXAMPLES = 5000
REPEATED = 0.2  # The share of the examples, or of the column's rows, whose value must be another's too.


@dataclass(kw_only=True)
class NearestModel(Model):
    kind = "nearest"
    answers: dict[str, Answers]  # By instruction, commonest first.

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return propose_by_instruction(self.answers, pairs)

    def describe(self) -> str:
        return f"list of {counted(len(self._values()), 'known answer')}"

    def explain(self) -> list[str]:
        values = self._values()
        quoted = some(f'"{value}"' for value in values)
        lines = [f"Take the nearest of {counted(len(values), 'known answer')}: {quoted}."]
        if noise := sorted(set().union(*(answers.noise for answers in self.answers.values()))):
            lines.append(f"These words are passed over: {some(noise, 8)}.")
        return [*lines, "A text that is like none of them is left alone, and marked for review."]

    def write(self, folder: Path) -> None:
        write_json(folder / ANSWERS, {"format_version": VERSION, **self._facts()}, indent=None)

    def export(self) -> Export:
        return Export(restore, self._facts(), disclosure="`config.json` lists the known answers and their spellings")

    def _values(self) -> list[str]:
        matches = (match for answers in self.answers.values() for match in answers.spellings.values())
        return list(dict.fromkeys([*sorted(match.answer for match in matches if match), *self._listed]))

    @property
    def _listed(self) -> Sequence[str]:
        return next(iter(self.answers.values())).listed

    def _facts(self) -> Report:
        answers = {instruction: answers.to_json() for instruction, answers in self.answers.items()}
        return {"answers": answers, "listed": self._listed}


class NearestLearner(QuickLearner):
    kind = "nearest"
    reads_values = True
    reads_lists = True
    invents = False

    def assess(self, data: Dataset) -> Assessment:
        if not data.has_short_texts:
            return Assessment(Prospect.NONE, "the texts are too long to be values")
        if data.hints.words:
            return Assessment(Prospect.POSSIBLE, "there is a list of right values")
        outputs, rows = Counter(record.output for record in data.records), data.hints.texts.values()
        repeat = sum(count for count in outputs.values() if count > 1) >= REPEATED * outputs.total()
        if repeat or sum(count for count in rows if count >= FREQUENT) > REPEATED * sum(rows):
            return Assessment(Prospect.POSSIBLE, "its answers repeat")
        return Assessment(Prospect.NONE, "its answers seldom repeat")

    def fit(self, records: Sequence[Record], hints: Hints) -> Model:
        examples = defaultdict(list)
        for instruction, text, output in records[:MOST_EXAMPLES]:
            examples[instruction].append((text, output))
        ranked = sorted(examples, key=lambda instruction: -len(examples[instruction])) or [""]
        return NearestModel(
            answers={own: learn_answers(examples[own], hints.column(own), hints.words) for own in ranked}
        )

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / ANSWERS)
        require_version(folder / ANSWERS, saved["format_version"], VERSION)
        return NearestModel(answers=read_answers(saved))


LEARNER = NearestLearner()
