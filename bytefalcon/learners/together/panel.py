"""Several models, and the order in which they get to answer a row. Exports carry this file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from ...runtime.exported import exported_rewriter
from ...runtime.proposals import LIKELY_TYPO, UNTAUGHT, Pair, Part, Proposal, Propose, RunNetwork
from ...runtime.rewriter import BaseRewriter

NO_ANSWER = "no learner has an answer"
RELIABLE, AS_RELIABLE = 0.8, 0.05  # A chance of being right, and how far below another's it may be.


class Opinion(NamedTuple):
    """What one model says of a row that it does not decline."""

    text: str
    doubt: str


Opinions = Mapping[str, Opinion]  # By kind.


class Turn(NamedTuple):
    """A kind's record on rows that it had not learned, counted apart for when it was sure and when it had a doubt."""

    kind: str
    is_sure: bool
    right: int
    rows: int

    @property
    def chance(self) -> float:
        """Before any row is counted, a model is taken at its word."""
        return (self.right + (1.5 if self.is_sure else 0.7)) / (self.rows + 2)

    def is_taken(self, said: Opinions) -> bool:
        return self.kind in said and self.is_sure != bool(said[self.kind].doubt)


def opinions(members: Mapping[str, BaseRewriter], instruction: str, made: Mapping[str, Proposal]) -> Opinions:
    """Each with its own threshold and safeguards."""
    warning = UNTAUGHT if any(proposal.doubt == UNTAUGHT for proposal in made.values()) else ""
    made = {kind: proposal for kind, proposal in made.items() if proposal.doubt == LIKELY_TYPO} or made
    said = {}
    for kind, proposal in made.items():
        if not proposal.is_declined:
            threshold = members[kind].threshold(instruction)
            text, _, doubt = members[kind].guarded(proposal, threshold).reviewed(threshold)
            said[kind] = Opinion(text, warning or doubt)
    return said


def answer(turns: Sequence[Turn], text: str, said: Opinions, why_none: str = NO_ANSWER) -> Proposal:
    """The first turn that is taken. Another as reliable that says otherwise is a reason to look."""
    if not (taken := [turn for turn in turns if turn.is_taken(said)]):
        return Proposal([Part(text, text, 0.0)], why_none)
    first, *later = taken
    result, doubt = said[first.kind]
    for turn in later:
        is_reliable = turn.is_sure and turn.chance >= max(RELIABLE, first.chance - AS_RELIABLE)
        if not doubt and is_reliable and said[turn.kind].text != result:
            doubt = f'another learner gives "{said[turn.kind].text}"'
    return Proposal([Part(text, result, first.chance)], doubt)


@dataclass(frozen=True)
class Panel:
    members: dict[str, BaseRewriter]  # By kind.
    turns: list[Turn]  # The best record first.

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        made = {kind: member.propose(pairs) for kind, member in self.members.items()}
        results = []
        for row, (instruction, text) in enumerate(pairs):
            own = {kind: proposals[row] for kind, proposals in made.items()}
            why_none = next((own[turn.kind].doubt for turn in self.turns if own[turn.kind].is_declined), NO_ANSWER)
            results.append(answer(self.turns, text, opinions(self.members, instruction, own), why_none))
        return results


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    members = {}
    for kind, own in facts["members"].items():
        module, name = own["restore"]
        members[kind] = exported_rewriter(own, getattr(import_module(f"...{module}", __package__), name)(own, run))
    return Panel(members, list(map(Turn._make, facts["turns"]))).propose
