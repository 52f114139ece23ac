"""Quick learners together. Each may decline a row, and the row goes to the one with the best record when it speaks.

This is stacking (Wolpert 1992), with a ranking for its combiner, as there may be only twenty records to fit it on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bytefalcon.console import counted
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.splits import fold_of
from bytefalcon.files import read_json, require_version, write_json
from bytefalcon.learners.base import Combiner, Export, Model, Typo, carried_name, load_model
from bytefalcon.learners.together.panel import Opinions, Panel, Turn, answer, opinions, restore
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.rewriter import BaseRewriter

PANEL, VERSION = "panel.json", 1
FEWEST_RIGHT, LEAST_CHANCE = 2, 0.4  # For a turn of any learner but the strongest.

Trials = dict[Record, Opinions]


@dataclass(kw_only=True)
class TogetherModel(Model):
    kind = "together"
    members: dict[str, Model]
    turns: list[Turn]

    @cached_property
    def _panel(self) -> Panel:
        return Panel({kind: BaseRewriter(member) for kind, member in self.members.items()}, self.turns)

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return self._panel.propose(pairs)

    def describe(self) -> str:
        return " with a ".join(member.describe() for member in self.members.values())

    def explain(self) -> list[str]:
        lines = ["Each row goes to the first of these that has an answer:"]
        for number, turn in enumerate(self.turns, 1):
            when = "where it is sure" if turn.is_sure else "with a mark for review"
            record = f" (right on {turn.right:,} of {counted(turn.rows, 'held-out example')})" if turn.rows else ""
            lines.append(f"  {number}. the {self.members[turn.kind].describe()}, {when}{record}")
        for member in self.members.values():
            if own := member.explain()[:-1]:  # The last line is of the texts that it declines.
                lines += [f"The {member.describe()}:", *(f"  {line}" for line in own)]
        return [*lines, "A text that none of them answers is left alone, and marked for review."]

    def typos(self) -> list[Typo]:
        """Those of its members that no other member explains."""
        typos = [typo for member in self.members.values() for typo in member.typos()]
        made = self.propose([(self.usage.instruction, typo.text) for typo in typos])
        return [typo for typo, proposal in zip(typos, made, strict=True) if proposal.at(0).text != typo.output]

    def refitted(self, records: Sequence[Record], hints: Hints) -> Model:
        members = {kind: member.refitted(records, hints) or member for kind, member in self.members.items()}
        return replace(self, members=members)

    def credits(self) -> list[str]:
        return [credit for member in self.members.values() for credit in member.credits()]

    def write(self, folder: Path) -> None:
        write_json(folder / PANEL, {"format_version": VERSION, "members": list(self.members), "turns": self.turns})
        for kind, member in self.members.items():
            member.save(folder / kind)

    def export(self) -> Export:
        own = {kind: member.export() for kind, member in self.members.items()}
        members = {
            kind: self.members[kind].export_facts() | parts.facts | {"restore": carried_name(parts.restore)}
            for kind, parts in own.items()
        }
        disclosure = ", and ".join(parts.disclosure for parts in own.values())
        needs = tuple(parts.restore for parts in own.values())
        return Export(restore, {"members": members, "turns": self.turns}, disclosure=disclosure, also_needs=needs)


class TogetherLearner(Combiner):
    kind = "together"
    reads_values = True

    def combine(
        self, members: Sequence[Model], held_out: Sequence[dict[Record, Proposal]]
    ) -> tuple[Model, dict[Record, Proposal]]:
        trials = _trials(members, held_out)
        turns = _turns(trials)
        by_kind = {member.kind: member for member in members}
        model = TogetherModel(members={turn.kind: by_kind[turn.kind] for turn in turns}, turns=turns)
        folds = set(map(fold_of, trials))
        without = {fold: _turns({r: said for r, said in trials.items() if fold_of(r) != fold}) for fold in folds}
        return model, {record: answer(without[fold_of(record)], record.text, said) for record, said in trials.items()}

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / PANEL)
        require_version(folder / PANEL, saved["format_version"], VERSION)
        members = {kind: load_model(folder / Path(kind).name) for kind in saved["members"]}
        return TogetherModel(members=members, turns=list(map(Turn._make, saved["turns"])))


def _trials(members: Sequence[Model], held_out: Sequence[dict[Record, Proposal]]) -> Trials:
    """The proposals have been through the safeguards of their own folds."""
    rewriters = {member.kind: BaseRewriter(member, safeguards=False) for member in members}
    made = dict(zip(rewriters, held_out, strict=True))
    return {
        record: opinions(rewriters, record.instruction, {kind: own[record] for kind, own in made.items()})
        for record in held_out[0]
    }


def _turns(trials: Trials) -> list[Turn]:
    turns = []
    for kind in dict.fromkeys(kind for said in trials.values() for kind in said):
        for is_sure in True, False:
            turn = Turn(kind, is_sure, 0, 0)
            right = [said[kind].text == record.output for record, said in trials.items() if turn.is_taken(said)]
            turns.append(turn._replace(right=sum(right), rows=len(right)))
    strongest = max(turns, key=lambda turn: sum(own.right for own in turns if own.kind == turn.kind), default=None)
    earned = [turn for turn in turns if (strongest and turn.kind == strongest.kind) or _is_earned(turn)]
    return sorted(earned, key=lambda turn: (-turn.chance, turn.kind))


def _is_earned(turn: Turn) -> bool:
    """No answer is better than a guess."""
    return turn.right >= FEWEST_RIGHT and turn.chance >= LEAST_CHANCE


LEARNER = TogetherLearner()
