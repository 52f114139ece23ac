"""A small program, synthesised from the examples as in FlashFill (Gulwani 2011). It suits columns of a sheet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bytefalcon.console import counted
from bytefalcon.corpus.splits import Dataset
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Assessment, Export, Model, Prospect, QuickLearner, Typo
from bytefalcon.learners.rules.program import Program, from_data, restore, run_programs, to_data
from bytefalcon.learners.rules.words import in_words
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record, are_conversations, size

RULES, VERSION = "rules.json", 1
MOST_PROGRAMS = 8  # One for each of the commonest instructions.
USUAL_SIZE = 300  # Characters of a text and its output, above which the corpus is taken for prose.
MOST_CHECKED = 5000  # Examples, for typos.
TYPO_SHARE = 0.1  # If a program differs from more of the examples, the fault is its own.


@dataclass(kw_only=True)
class RulesModel(Model):
    kind = "rules"
    programs: dict[str, Program]  # By instruction, commonest first.
    likely_typos: list[Typo] = field(default_factory=list)

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return run_programs(self.programs, pairs)

    def describe(self) -> str:
        return f"set of {counted(sum(len(each.branches) for each in self.programs.values()), 'rule')}"

    def explain(self) -> list[str]:
        lines = []
        for instruction, program in self.programs.items():
            lines += [f'For the instruction "{instruction}":'] * (len(self.programs) > 1)
            lines += in_words(program) or ["No rule was found, so every text is left alone and marked for review."]
        return lines

    def typos(self) -> list[Typo]:
        return self.likely_typos

    def write(self, folder: Path) -> None:
        write_json(folder / RULES, {"format_version": VERSION, **self._facts(), "typos": self.likely_typos})

    def export(self) -> Export:
        return Export(restore, self._facts(), disclosure="`config.json` lists the constants and tables of its rules")

    def _facts(self) -> Report:
        return {"programs": {instruction: to_data(program) for instruction, program in self.programs.items()}}


class RulesLearner(QuickLearner):
    kind = "rules"

    def assess(self, data: Dataset) -> Assessment:
        if are_conversations(data.train) or not data.train or median(map(size, data.train)) > USUAL_SIZE:
            return Assessment(Prospect.NONE, "the texts are too long for rules")
        return Assessment(Prospect.POSSIBLE, "the texts are short enough for rules")

    def learn(self, records: Sequence[Record], held_out: Sequence[Record] = ()) -> Model:
        model = super().learn(records, held_out)
        model.usage.longest_text = 0  # A rule reads a line whole, so none is cut.
        return model

    def fit(self, records: Sequence[Record]) -> Model:
        from bytefalcon.learners.rules.space import Example
        from bytefalcon.learners.rules.synthesis import synthesize

        examples = defaultdict(list)
        for instruction, text, output in records[:MOST_CHECKED]:
            examples[instruction].append(Example(text, output))
        ranked = Counter(record.instruction for record in records).most_common()
        model = RulesModel(programs={})
        for rank, (instruction, _) in enumerate(ranked):
            program = model.programs[instruction] = synthesize(examples[instruction] * (rank < MOST_PROGRAMS))
            model.likely_typos += _typos(program, examples[instruction])
        return model

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / RULES)
        require_version(folder / RULES, saved["format_version"], VERSION)
        programs = {instruction: from_data(data) for instruction, data in saved["programs"].items()}
        return RulesModel(programs=programs, likely_typos=list(map(Typo._make, saved["typos"])))


def _typos(program: Program, examples: Sequence[tuple[str, str]]) -> list[Typo]:
    made = [(text, output, program.propose(text).at(0)) for text, output in examples]
    differing = [(text, output, rewrite) for text, output, rewrite in made if rewrite.text != output]
    few = len(differing) <= max(TYPO_SHARE * len(examples), min(len(examples) // 5, 2))
    return [Typo(text, output, rewrite.text) for text, output, rewrite in differing if few and rewrite.confidence]


LEARNER = RulesLearner()
