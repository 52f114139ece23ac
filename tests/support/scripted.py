"""A learner whose skill a test decides, and entries for `choose` that are right on as many records as it says."""

from dataclasses import dataclass, field

from bytefalcon.cycling.choice import Entry
from bytefalcon.evaluation.metrics import count
from bytefalcon.files import read_json, write_json
from bytefalcon.learners.base import Model, QuickLearner
from bytefalcon.runtime.proposals import Part, Proposal
from bytefalcon.runtime.records import Record, stable_hash
from support.commands import report
from support.toys import fillers

RECORDS = [Record(**row) for row in fillers(100)]


def entry(name, right, among=range(50), **facts):
    """It is right on the first so many of the records that it was scored on, and copies the rest."""
    records = [RECORDS[at] for at in among]
    made = [record.output if at < right else record.text for at, record in enumerate(records)]
    return Entry(name, records, count(records, made), **facts)


@dataclass(kw_only=True)
class ScriptedModel(Model):
    """It drops the filler from `skill` percent of all texts."""

    kind = "rules"
    skill: int

    def propose(self, pairs):
        return [Proposal([Part(text, self._rewritten(text), 0.9)]) for _, text in pairs]

    def _rewritten(self, text):
        return " ".join(word for word in text.split() if word != "um") if stable_hash(text) % 100 < self.skill else text

    def describe(self):
        return f"model of skill {self.skill}"

    def write(self, folder):
        write_json(folder / "skill.json", {"skill": self.skill})


@dataclass
class ScriptedLearner(QuickLearner):
    """It stands in for the rules."""

    kind = "rules"
    skill: int = field(default=100)

    def fit(self, records, hints):
        return ScriptedModel(skill=self.skill)

    def read(self, folder, header):
        return ScriptedModel(**read_json(folder / "skill.json"))

    def cycle(self, skill, *flags):
        self.skill = skill
        return report("cycle", "--inbox", "new", "--kind", "rules", *flags)


def skill_in_use(*flags):
    return int(report("inspect", *flags)["description"].split()[-1])
