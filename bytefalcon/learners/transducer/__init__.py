"""A neural transducer: it reads characters both ways, then edits them one by one (Makarov and Clematide 2018)."""

from statistics import StatisticsError, correlation
from typing import TYPE_CHECKING

import regex

from bytefalcon.corpus.splits import Dataset
from bytefalcon.learners.base import Assessment, NetworkLearner, Prospect
from bytefalcon.learners.transducer.config import TransducerConfig
from bytefalcon.runtime.records import are_conversations, sample
from bytefalcon.text.alignment import segments

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel


SURVEYED, SURVEYED_CHARACTERS = 500, 100_000
FEW, MOST = 0.15, 0.6  # Shares of the changes.
IN_STEP = 0.5  # A correlation of lengths.

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


class TransducerLearner(NetworkLearner):
    kind, config, run_suffix = "transducer", TransducerConfig, "-transducer"
    sizes = 2_000_000, 5_000_000, 20_000_000

    def assess(self, data: Dataset) -> Assessment:
        """It suits changes that make new words out of old ones, the longer from the longer."""
        if are_conversations(data.train):
            return Assessment(Prospect.NONE, "the corpus holds conversations")
        changes, respelled = 0, []
        for _, text, output in sample(data.train, SURVEYED, SURVEYED_CHARACTERS):
            known = _words(text)
            for old, new in segments(text, output):
                changes += old != new
                if _words(old) and _words(new) - known:
                    respelled.append((len(old), len(new)))
        share = len(respelled) / max(changes, 1)
        reason = f"{share:.0%} of the changes make new words out of old ones"
        if share < FEW:
            return Assessment(Prospect.NONE, f"only {reason}")
        return Assessment(Prospect.LIKELY if share >= MOST and _in_step(respelled) else Prospect.POSSIBLE, reason)

    def model_class(self) -> type["NetworkModel"]:
        from bytefalcon.learners.transducer.model import TransducerModel

        return TransducerModel


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _in_step(lengths: list[tuple[int, int]]) -> bool:
    try:
        return correlation(*zip(*lengths, strict=True)) >= IN_STEP
    except StatisticsError:  # One side has but one length.
        return all(old == new for old, new in lengths)


LEARNER = TransducerLearner()
