"""A result one change at a time, each with the chance that it is right and any reason to look at it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from .differences import Difference, differences, words_in
from .habits import Habits
from .proposals import HELD_BACK, NOVEL, UNSURE, InferenceConfig, Part, Proposal, chance, log_odds

LIKELY = 0.5  # A change that the threshold holds back is worth showing above this.


class Change(NamedTuple):
    start: int  # Where `old` begins and ends in the text, in characters.
    end: int
    old: str
    new: str
    confidence: float  # That this change is right, if a cycle calibrated the model.
    review: str  # Why a person should look at it. Empty if there is no need.
    made: bool = True  # If not, it was held back, and the result has `old`.

    def shifted(self, by: int) -> "Change":
        return self._replace(start=self.start + by, end=self.end + by)


def applied(text: str, changes: Iterable[Change]) -> str:
    """With those that are made."""
    parts, done = list[str](), 0
    for change in changes:
        if change.made:
            parts += text[done : change.start], change.new
            done = change.end
    return "".join(parts) + text[done:]


def taught_changes(text: str, output: str) -> list[Change]:
    return [Change(own.start, own.end, own.old, own.new, 1.0, "") for own in differences(text, output)]


def changes_of(
    proposal: Proposal, threshold: float, usage: InferenceConfig, habits: Habits | None, review: str = ""
) -> list[Change]:
    """Of one passage, after its safeguards. If the model answers it as a whole, every change has its `review`."""
    text, found = proposal.text, []
    for difference, evidence in weighed(proposal, threshold):
        confidence = chance(usage.change_calibration or [0, 1, 0], evidence)
        reason = review if len(proposal.parts) == 1 else UNSURE if confidence < usage.change_review_below else ""
        if doubt := (habits and habits.doubt(difference, text)) or _about(difference, proposal.doubt):
            confidence, reason = min(confidence, 0.5), doubt
        found.append(Change(difference.start, difference.end, difference.old, difference.new, confidence, reason))

    starts = accumulate((len(part.old) for part in proposal.parts), initial=0)
    unmade = ((start, part, HELD_BACK) for start, part in zip(starts, proposal.parts, strict=False))
    likely = [(start, part, why) for start, part, why in unmade if LIKELY < part.confidence <= threshold]
    for start, (old, new, confidence), reason in (*proposal.held, *likely):
        held = (
            Change(own.start, own.end, own.old, own.new, confidence, reason, False) for own in differences(old, new)
        )
        found += (change.shifted(start) for change in held)
    return sorted(found)


def weighed(proposal: Proposal, threshold: float) -> Iterator[tuple[Difference, list[float]]]:
    """Each change that is made, with what a calibration weighs: a one, its own log-odds, and the passage's doubt."""
    spans = list(_made(proposal.parts, threshold))
    starts, ends = [start for start, _, _ in spans], [end for _, end, _ in spans]
    for difference in differences(proposal.text, proposal.at(threshold).text):
        touching = spans[bisect_left(ends, difference.start) : bisect_right(starts, difference.end)]
        own = min(confidence for _, _, confidence in touching or spans)
        yield difference, [1.0, log_odds(own), bool(proposal.doubt)]


def _about(difference: Difference, doubt: str) -> str:
    """A doubt about something new in the passage, if it names a word of this change."""
    named = {word for quoted in doubt.split('"')[1::2] for word in words_in(quoted)}
    own = {part for word in words_in(f"{difference.old} {difference.new}") for part in re.split("['’]", word)}
    return doubt if doubt.startswith(NOVEL) and not named.isdisjoint(own) else ""


def _made(parts: list[Part], threshold: float) -> Iterator[tuple[int, int, float]]:
    start = 0
    for part in parts:
        if part.at(threshold) != part.old:
            yield start, start + len(part.old), part.confidence
        start += len(part.old)
