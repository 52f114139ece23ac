"""The parts of one edit stand or fall together, and an edit that breaks the examples' habits falls."""

from collections import Counter
from functools import lru_cache
from itertools import accumulate

from .differences import differences, words_in
from .habits import Habits
from .proposals import Part, Proposal
from .safeguards import ROUNDS, by_word, holding_back

NEAR = 4  # Parts. A word that goes from one and comes in another no further off has moved.


def with_moves_whole(proposal: Proposal) -> Proposal:
    """Where a word moves, its two parts and all between them become one, as sure as the less sure."""
    changed = [at for at, part in enumerate(proposal.parts) if part.old != part.new]
    if len(changed) < 2:
        return proposal
    gains = {at: _gains(proposal.parts[at].old, proposal.parts[at].new) for at in changed}
    parts: list[Part] = []
    reach = -1  # The last part that belongs with the one before.
    for at, part in enumerate(proposal.parts):
        if at <= reach:
            last = parts.pop()
            sure = min(last.confidence, part.confidence) if at in gains else last.confidence
            part = Part(last.old + part.old, last.new + part.new, sure)
        parts.append(part)
        if at in gains:
            later = (other for other in range(at + 1, at + NEAR + 1) if other in gains)
            reach = max([reach, *(other for other in later if _trade(gains[at], gains[other]))])
    return proposal if len(parts) == len(proposal.parts) else Proposal(parts, proposal.doubt, proposal.held)


def keeping_habits(proposal: Proposal, threshold: float, habits: Habits) -> Proposal:
    text = proposal.text
    for _ in range(ROUNDS):
        result = proposal.at(threshold).text
        objections = ((own, habits.objection(own, text, result)) for own in differences(text, result))
        if not (faults := [(own, reason) for own, reason in objections if reason]):
            break
        parts = by_word(proposal.parts[0]) if len(proposal.parts) == 1 else proposal.parts
        starts = [0, *accumulate(len(part.old) for part in parts)]
        changed = [at for at, part in enumerate(parts) if part.at(threshold) != part.old]
        blamed: dict[int, str] = {}
        for own, reason in faults:
            touching = [at for at in changed if starts[at] <= own.end and own.start <= starts[at + 1]]
            blamed |= dict.fromkeys(touching or changed, reason)
        proposal = holding_back(Proposal(parts, proposal.doubt, proposal.held), blamed)
    return proposal


@lru_cache(4096)
def _gains(old: str, new: str) -> Counter[str]:
    """Negative for a word that is lost."""
    gains = Counter(words_in(new))
    gains.subtract(words_in(old))
    return gains


def _trade(one: Counter[str], other: Counter[str]) -> bool:
    return any(count * other[word] < 0 for word, count in one.items())
