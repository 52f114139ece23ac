"""Which of several models, or of one model's thresholds, is the better. It is decided from counts alone.

Better means a higher sum of exact match and chrF, on the records that both were scored on without having learned them.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bytefalcon.evaluation.metrics import selection_metric

NETWORK_LEAD = 0.5  # Points that a network must gain, as it is slower to use and cannot be read.
DOUBT = 1.0  # Records. An entry whose score is known to understate it may be behind by this many.


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    records: Sequence[Hashable]  # [N], those that it was scored on.
    counts: np.ndarray  # [N, 22], as `metrics.count` gives them.
    is_network: bool = False
    has_newer_records: bool = False  # Than the model in use has learned.
    is_scored_early: bool = False  # Whether it gains from each record, and was scored before it learned many of them.

    def allowance(self, records: int) -> float:
        """The points that are added to its score on so many records."""
        doubts = self.has_newer_records + self.is_scored_early
        return doubts * DOUBT * 100 / records - (NETWORK_LEAD if self.is_network else 0)


class Decision(NamedTuple):
    winner: Entry
    lead: float | None  # In points, over the last entry that it met. None if they share no record, or it is alone.


def choose(entries: Sequence[Entry]) -> Decision:
    """The highest score wins, and of equals the earlier entry.

    Entries may have been scored on different records, so each in turn meets the best of those before it.
    """
    decision = Decision(entries[0], None)
    for challenger in entries[1:]:
        holder = decision.winner
        gain, records = lead(challenger, holder)
        if gain is None:  # Nothing can show that it is better, so only more of the same may take over.
            takes_over = challenger.name == holder.name and challenger.has_newer_records
            decision = Decision(challenger if takes_over else holder, None)
        elif gain + challenger.allowance(records) > holder.allowance(records):
            decision = Decision(challenger, gain)
        else:
            decision = Decision(holder, -gain)
    return decision


def lead(one: Entry, other: Entry) -> tuple[float | None, int]:
    """By how many points `one` is ahead, and on how many records."""
    theirs = {record: row for row, record in enumerate(other.records)}
    rows = [(row, theirs[record]) for row, record in enumerate(one.records) if record in theirs]
    if not rows:
        return None, 0
    our_rows, their_rows = np.array(rows).T
    return selection_metric(one.counts[our_rows]) - selection_metric(other.counts[their_rows]), len(rows)
