"""A model's predictions for records that it has not learned from, and the calibration that they give."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from bytefalcon.console import counted, progress
from bytefalcon.corpus.hints import NO_HINTS, Hints
from bytefalcon.corpus.splits import record_key
from bytefalcon.evaluation.calibration import OF_CHANGES, change_bar, fit_weights, proven_keys, review_bar
from bytefalcon.evaluation.metrics import count
from bytefalcon.learners.base import Model, QuickLearner, learner
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.changes import weighed
from bytefalcon.runtime.differences import is_wanted
from bytefalcon.runtime.proposals import Proposal, chance, proof_key
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.results import Reviewed

CHUNK = 512


class Predictions:
    """Each proposal is made once. Where the model kept one from before it learned the record, that one stands."""

    def __init__(self, rewriter: Rewriter, use_kept: bool = True) -> None:
        self.rewriter, self.model = rewriter, rewriter.model
        self.kept = rewriter.model.held_out if use_kept else {}
        self._made: dict[Record, Proposal] = {}

    @classmethod
    def of(cls, model: Model) -> "Predictions":
        return cls(Rewriter(model))

    def fair(self, records: Sequence[Record]) -> list[Record]:
        """Those that it can be scored on without flattery."""
        trained = self.model.seen.trained_on(records)
        return [
            record for record, seen in zip(records, trained, strict=True) if not seen or record_key(record) in self.kept
        ]

    def proposals(self, records: Sequence[Record]) -> list[Proposal]:
        new = [record for record in records if record not in self._made]
        self._made |= {record: kept.proposal for record in new if (kept := self.kept.get(record_key(record)))}
        if new := [record for record in new if record not in self._made]:
            with progress("Scoring", quiet=len(new) <= CHUNK) as update:
                for start in range(0, len(new), CHUNK):
                    update(start / len(new), counted(len(new), "record"))
                    chunk = new[start : start + CHUNK]
                    self._made.update(
                        zip(chunk, self.rewriter.propose([record.prompt for record in chunk]), strict=True)
                    )
        return [self._made[record] for record in records]

    def take(self, record: Record, proposal: Proposal) -> None:
        """As what the model proposes for it."""
        self._made[record] = proposal

    def texts(self, records: Sequence[Record], min_confidence: float | None = None) -> list[str]:
        return [result.text for result in self.results(records, min_confidence)]

    def results(self, records: Sequence[Record], min_confidence: float | None = None) -> list[Reviewed]:
        """Of the model alone, with its safeguards and without what it was taught."""
        return self.rewriter.decide([record.prompt for record in records], self.proposals(records), min_confidence)

    def unguarded(self, records: Sequence[Record]) -> list[str]:
        """With no threshold and no safeguards, as the baseline is scored."""
        return [proposal.at(0).text for proposal in self.proposals(records)]

    def guarded(self, records: Sequence[Record]) -> list[Proposal]:
        """To be kept by a successor, whose own safeguards will have met these records."""
        bars = (self.rewriter.threshold(record.instruction) for record in records)
        return list(map(self.rewriter.guarded, self.proposals(records), bars))

    def counts(self, records: Sequence[Record]) -> np.ndarray:
        return count(records, self.texts(records))

    def calibrate(self, records: Sequence[Record]) -> None:
        """Turn the model's confidences into chances of being right, and set the bar for review. Typos are left out."""
        usage, typos = self.model.usage, {typo[:2] for typo in self.model.typos()}
        records = [record for record in records if (record.text, record.output) not in typos] or records
        made = [
            (proposal, usage.threshold(r.instruction))
            for proposal, r in zip(self.guarded(records), records, strict=True)
        ]
        right = [proposal.at(bar).text == record.output for (proposal, bar), record in zip(made, records, strict=True)]
        usage.calibration = fit_weights([proposal.evidence(bar) for proposal, bar in made], right)
        trusted = [not proposal.doubt for proposal, _ in made]
        confidences = [usage.reviewed(*pair).confidence for pair in compress(made, trusted)]
        usage.review_below = review_bar(confidences, list(compress(right, trusted)))
        usage.proven = proven_keys(
            [proof_key(r.text) for r in compress(records, trusted)], list(compress(right, trusted))
        )

    def calibrate_changes(self, records: Sequence[Record]) -> None:
        usage, evidence, right = self.model.usage, [], []
        for record, proposal in zip(records, self.guarded(records), strict=True):
            for difference, own in weighed(proposal, usage.threshold(record.instruction)):
                evidence.append(own)
                right.append(is_wanted(difference, record.text, record.output))
        usage.change_calibration = fit_weights(evidence, right, OF_CHANGES)
        usage.change_review_below = change_bar([chance(usage.change_calibration, own) for own in evidence])

    def beside(self, baseline: "Predictions", records: Sequence[Record]) -> list[str]:
        """The baseline's outputs, with no threshold. For a kept prediction, those that were kept with it."""
        kept = [self.kept.get(record_key(record)) for record in records]
        rest = iter(baseline.unguarded(list(compress(records, [not stored for stored in kept]))))
        return [stored.lookup if stored else next(rest) for stored in kept]


def fit(kind: str, records: Sequence[Record], held_out: Sequence[Record] = (), hints: Hints = NO_HINTS) -> Predictions:
    """A new model of a kind that takes no steps, such as the baseline."""
    maker = learner(kind)
    assert isinstance(maker, QuickLearner)
    return Predictions.of(maker.learn(records, held_out, hints))
