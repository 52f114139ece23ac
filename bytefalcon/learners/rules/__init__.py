"""A small program, synthesised from the examples as in FlashFill (Gulwani 2011). It suits columns of a sheet."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bytefalcon import migrations
from bytefalcon.console import counted
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.splits import FOLDS, Dataset
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Assessment, Export, Model, Prospect, QuickLearner, Typo
from bytefalcon.learners.rules.program import Program, from_data, restore, to_data
from bytefalcon.learners.rules.words import in_words
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal, propose_by_instruction
from bytefalcon.runtime.records import Record, size

RULES, VERSION = "rules.json", 2
MOST_PROGRAMS = 8  # One for each of the commonest instructions.
MOST_CHECKED = 5000  # Examples, for typos.
TYPO_SHARE = 0.1  # If a program differs from more of the examples, the fault is its own.
LONGEST_VALUES, FEW_FOLDS = 100, 3  # The first is in characters, of a text and its output.


@dataclass(kw_only=True)
class RulesModel(Model):
    kind = "rules"
    programs: dict[str, Program]  # By instruction, commonest first.
    likely_typos: list[Typo] = field(default_factory=list)

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return propose_by_instruction(self.programs, pairs)

    def describe(self) -> str:
        return f"set of {counted(sum(len(program.branches) for program in self.programs.values()), 'rule')}"

    def explain(self) -> list[str]:
        lines = []
        for instruction, program in self.programs.items():
            if len(self.programs) > 1:
                lines.append(f'For the instruction "{instruction}":')
            lines += in_words(program) or ["No rule was found, so every text is left alone and marked for review."]
        return lines

    def typos(self) -> list[Typo]:
        return self.likely_typos

    def vocabulary(self) -> set[str]:
        return {word for program in self.programs.values() for step in program.steps() for word in step.vocabulary}

    def write(self, folder: Path) -> None:
        write_json(folder / RULES, {"format_version": VERSION, **self._facts(), "typos": self.likely_typos})

    def export(self) -> Export:
        return Export(restore, self._facts(), disclosure="`config.json` lists the constants and tables of its rules")

    def _facts(self) -> Report:
        return {"programs": {instruction: to_data(program) for instruction, program in self.programs.items()}}


class RulesLearner(QuickLearner):
    kind = "rules"
    reads_values = True

    def assess(self, data: Dataset) -> Assessment:
        if not (data.train and data.has_short_texts):
            return Assessment(Prospect.NONE, "the texts are too long for rules")
        return Assessment(Prospect.LIKELY, "the texts are short enough for rules")  # They win a tie with a table.

    def folds(self, data: Dataset) -> int:
        """On sentences a search takes seconds, where on a column's values it takes a tenth of one."""
        return FOLDS if median(map(size, data.records)) <= LONGEST_VALUES else FEW_FOLDS

    def fit(self, records: Sequence[Record], hints: Hints) -> Model:
        from bytefalcon.learners.rules.framing import learn_program
        from bytefalcon.learners.rules.space import Example

        examples = defaultdict(list)
        for instruction, text, output in records[:MOST_CHECKED]:
            examples[instruction].append(Example(text, output))
        ranked = Counter(record.instruction for record in records).most_common()
        model = RulesModel(programs={})
        for rank, (instruction, _) in enumerate(ranked):
            column = list(hints.column(instruction))
            program = learn_program(examples[instruction], column) if rank < MOST_PROGRAMS else Program()
            model.programs[instruction] = program
            model.likely_typos += _typos(program, examples[instruction])
        return model

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / RULES)
        require_version(folder / RULES, saved["format_version"], VERSION)
        programs = {instruction: from_data(data) for instruction, data in migrations.rule_programs(saved).items()}
        return RulesModel(programs=programs, likely_typos=list(map(Typo._make, saved["typos"])))


def _typos(program: Program, examples: Sequence[tuple[str, str]]) -> list[Typo]:
    made = [(text, output, program.propose(text).at(0)) for text, output in examples]
    differing = [(text, output, rewrite) for text, output, rewrite in made if rewrite.text != output]
    few = len(differing) <= max(TYPO_SHARE * len(examples), min(len(examples) // 5, 2))
    return [Typo(text, output, rewrite.text) for text, output, rewrite in differing if few and rewrite.confidence]


LEARNER = RulesLearner()
