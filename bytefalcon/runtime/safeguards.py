"""Holding back the changes that a model's examples give no precedent for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

from .precedents import (
    DIGITS_ADDED,
    DIGITS_DROPPED,
    SCRIPT,
    WORD_SORTS,
    Act,
    Precedents,
    acts,
    digits,
)
from .proposals import UNFAMILIAR, Held, Part, Proposal

REACH = 400  # Characters on each side of a change, in which to look for what it breaks.
ROUNDS = 3  # Holding back one half of a move can leave the other half at fault.
MOST_WORDS = 2000  # Of a part that is taken apart,
ALIKE = 0.5  # and the share of them that its sides must have in common. With fewer, it is one change.
_WORD = re.compile(r"\s*\S+|\s+")
_NAMES = {
    SCRIPT: "an unknown script",
    "address": "an address",
    "code": "code or an abbreviation",
    "emoji": "emoji",
    DIGITS_ADDED: "digits",
    DIGITS_DROPPED: "digits",
}


def guard(proposal: Proposal, threshold: float, precedents: Precedents) -> Proposal:
    """What counts is the text that would be returned, so only the changes that pass `threshold` are looked at."""
    text = proposal.text
    for turn in range(ROUNDS + 1):
        if (result := "".join([part.at(threshold) for part in proposal.parts])) == text:
            break
        faults, unreadable = precedents.unprecedented(text, result), precedents.is_unreadable(text)
        if not faults and not unreadable:
            break
        parts = [finer for part in proposal.parts for finer in by_word(part)]
        changes = {at for at, part in enumerate(parts) if part.at(threshold) != part.old}
        blamed = set() if unreadable or turn == ROUNDS else _blamed(text, parts, changes, faults)
        reasons = dict.fromkeys(blamed or changes, UNFAMILIAR if unreadable else _reason(faults[0]))
        proposal = holding_back(replace(proposal, parts=parts), reasons)
    if not proposal.doubt and precedents.is_unfamiliar(text):
        return replace(proposal, doubt=UNFAMILIAR)
    return proposal


def holding_back(proposal: Proposal, reasons: Mapping[int, str]) -> Proposal:
    """With the parts of those numbers left as they are."""
    starts = [0, *accumulate(len(part.old) for part in proposal.parts)]
    held = [Held(starts[at], proposal.parts[at], reasons[at]) for at in sorted(reasons)]
    parts = [Part(part.old, part.old, 0.5) if at in reasons else part for at, part in enumerate(proposal.parts)]
    return Proposal(parts, proposal.doubt or held[0].reason, (*proposal.held, *held))


def _reason(fault: Act) -> str:
    if fault.sort in WORD_SORTS:
        return f"a new {'name' if fault.sort == 'name' else 'word'} was held back"
    return f"a change to {_NAMES.get(fault.sort, f'a {fault.sort}')} was held back"


def _blamed(text: str, parts: list[Part], changes: set[int], faults: list[Act]) -> set[int]:
    """The changes that commit one of the faults, each by itself."""
    items, starts = {fault.item for fault in faults}, [0, *accumulate(len(part.old) for part in parts)]
    in_digits = any(fault.sort in (DIGITS_ADDED, DIGITS_DROPPED) for fault in faults)
    foreign = [fault.item for fault in faults if fault.sort == SCRIPT]

    def commits(at: int) -> bool:
        old, new, _ = parts[at]
        before, after = text[max(starts[at] - REACH, 0) : starts[at]], text[starts[at + 1] : starts[at + 1] + REACH]
        was, becomes = before + old + after, before + new + after
        return (
            (in_digits and digits(old) != digits(new))
            or any(becomes.count(word) < was.count(word) for word in foreign)
            or any(act.item in items for act in acts(was, becomes))
        )

    return set(filter(commits, changes))


def by_word(part: Part) -> list[Part]:
    """A writer's whole text is one part. Taken apart, its sound changes can stand."""
    old, new = _WORD.findall(part.old), _WORD.findall(part.new)
    if part.old == part.new or not 1 < min(len(old), len(new)) <= max(len(old), len(new)) <= MOST_WORDS:
        return [part]
    ours, theirs = (["".join(filter(str.isalnum, word.casefold())) for word in side] for side in (old, new))
    if (matcher := SequenceMatcher(None, ours, theirs, autojunk=False)).ratio() < ALIKE:
        return [part]
    pairs: list[tuple[str, str]] = []
    for _, i, i_end, j, j_end in matcher.get_opcodes():
        sides = old[i:i_end], new[j:j_end]
        pairs += zip(*sides, strict=True) if i_end - i == j_end - j else [("".join(sides[0]), "".join(sides[1]))]
    if not all(pairs[0]):  # The first word came or went, so the space after it is in the next pair.
        pairs[:2] = [(pairs[0][0] + pairs[1][0], pairs[0][1] + pairs[1][1])]
    return [Part(before, after, part.confidence) for before, after in pairs]
