"""From records to actions: their alignment, the actions that recur in it, and how often each character has each."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bytefalcon.corpus.splits import SMALL_CORPUS
from bytefalcon.learners.transducer.actions import STAY, Action, Actions, whole_action
from bytefalcon.learners.transducer.alignment import Aligned, Aligner, stretches
from bytefalcon.learners.transducer.priors import Priors
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import Segment
from bytefalcon.text.symbols import SYMBOLS, symbols


class Survey(NamedTuple):
    aligner: Aligner
    aligned: list[Aligned]  # Each record, with END.
    actions: Actions

    def priors(self) -> Priors:
        uses = np.zeros((SYMBOLS, len(self.actions)), int)
        for (character, written), count in _edits(self.aligned).items():
            uses[symbols(character), self.actions.path(character, [written])[0]] += count
        return Priors(uses)


def survey(records: Sequence[Record], known: Actions, fewest_uses: int) -> Survey:
    """The `known` actions keep their numbers. A new one with fewer uses is spelled out."""
    pairs = [_stretches(record.text, record.output) for record in records]
    aligner = Aligner.of(pairs)
    aligned = [aligner.align(pair).ended() for pair in pairs]
    wanted = Counter(Action(STAY, own.lead) for own in aligned if own.lead)
    for edit, count in _edits(aligned).items():
        wanted[whole_action(*edit)] += count
    return Survey(aligner, aligned, known.extended(wanted, fewest_uses))


def _edits(aligned: Sequence[Aligned]) -> Counter[tuple[str, str]]:
    return Counter(edit for own in aligned for edit in zip(own.text, own.written, strict=True))


@lru_cache(SMALL_CORPUS)  # The folds of a small corpus cut each record once.
def _stretches(text: str, output: str) -> list[Segment]:
    return list(stretches(text, output))
