"""A model's predictions for records that it has not learned from, and the tuning that they call for."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from bytefalcon.console import counted, progress
from bytefalcon.corpus.splits import record_key
from bytefalcon.evaluation.calibration import fit_weights, review_bar
from bytefalcon.evaluation.metrics import Scores, clearly_better, count, count_copying
from bytefalcon.learners.base import DirectLearner, Model, learner
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import Proposal, Reviewed
from bytefalcon.runtime.records import Record

BASELINE = "lookup"
CHUNK = 512
FEWEST_TO_TUNE = 50  # Records of one instruction.
# Few, so that tuning flatters little. 0.01 is for tasks that change every letter, where a whole word is seldom sure.
THRESHOLDS = 0.0, 0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1.0
UNTUNED = 0.1
FEWEST_FOR_ZERO = 300  # Records. Fewer cannot show that even a model's wildest guesses do no harm.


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
        return [each for each, seen in zip(records, trained, strict=True) if not seen or record_key(each) in self.kept]

    def proposals(self, records: Sequence[Record]) -> list[Proposal]:
        new = [each for each in records if each not in self._made]
        self._made |= {each: kept.proposal for each in new if (kept := self.kept.get(record_key(each)))}
        if new := [each for each in new if each not in self._made]:
            with progress("Scoring", quiet=len(new) <= CHUNK) as update:
                for start in range(0, len(new), CHUNK):
                    update(start / len(new), counted(len(new), "record"))
                    chunk = new[start : start + CHUNK]
                    self._made.update(zip(chunk, self.rewriter.propose([each[:2] for each in chunk]), strict=True))
        return [self._made[each] for each in records]

    def texts(self, records: Sequence[Record], min_confidence: float | None = None) -> list[str]:
        return [each.text for each in self.results(records, min_confidence)]

    def results(self, records: Sequence[Record], min_confidence: float | None = None) -> list[Reviewed]:
        """Of the model alone, with its safeguards and without what it was taught."""
        return self.rewriter.decide([each[:2] for each in records], self.proposals(records), min_confidence)

    def unguarded(self, records: Sequence[Record]) -> list[str]:
        """With no threshold and no safeguards, as the baseline is scored."""
        return [each.at(0).text for each in self.proposals(records)]

    def guarded(self, records: Sequence[Record]) -> list[Proposal]:
        """To be kept by a successor, whose own safeguards will have met these records."""
        bars = (self.rewriter.threshold(each.instruction) for each in records)
        return list(map(self.rewriter.guarded, self.proposals(records), bars))

    def counts(self, records: Sequence[Record]) -> np.ndarray:
        return count(records, self.texts(records))

    def tune(self, records: Sequence[Record]) -> None:
        """Set the model's thresholds, and then calibrate the results that those give."""
        usage, typos = self.model.usage, {typo[:2] for typo in self.model.typos()}
        if not records:
            usage.min_confidence = usage.min_confidence or UNTUNED
            return
        usage.min_confidence, usage.thresholds = tune_thresholds(records, self.proposals(records))
        records = [each for each in records if each[1:] not in typos] or records
        made = [(each, usage.threshold(r.instruction)) for each, r in zip(self.guarded(records), records, strict=True)]
        right = [each.at(bar).text == record.output for (each, bar), record in zip(made, records, strict=True)]
        usage.calibration = fit_weights([each.evidence(bar) for each, bar in made], right)
        trusted = [not each.doubt for each, _ in made]
        confidences = [usage.reviewed(*each).confidence for each in compress(made, trusted)]
        usage.review_below = review_bar(confidences, list(compress(right, trusted)))

    def beside(self, baseline: "Predictions", records: Sequence[Record]) -> list[str]:
        """The baseline's outputs, with no threshold. For a kept prediction, those that were kept with it."""
        kept = [self.kept.get(record_key(each)) for each in records]
        rest = iter(baseline.unguarded(list(compress(records, [not each for each in kept]))))
        return [each.lookup if each else next(rest) for each in kept]


def fit(kind: str, records: Sequence[Record], held_out: Sequence[Record] = ()) -> Predictions:
    """A new model of a kind that takes no steps, such as the baseline."""
    maker = learner(kind)
    assert isinstance(maker, DirectLearner)
    return Predictions.of(maker.learn(records, held_out))


def tune_thresholds(records: Sequence[Record], proposals: Sequence[Proposal]) -> tuple[float, dict[str, float]]:
    """One for each instruction with enough records, and one for the rest: what suits one task can ruin another."""
    tried = np.array([count(records, [proposal.at(each).text for proposal in proposals]) for each in THRESHOLDS])
    copy, instructions = count_copying(records), [record.instruction for record in records]
    own, rest = {}, np.ones(len(instructions), bool)
    for name, uses in Counter(instructions).items():
        if FEWEST_TO_TUNE <= uses < len(instructions):
            rows = np.array([instruction == name for instruction in instructions])
            own[name], rest = _best_threshold(tried[:, rows], Scores.of(copy[rows])), rest & ~rows
    rest |= not rest.any()
    return _best_threshold(tried[:, rest], Scores.of(copy[rest])), own


def _best_threshold(tried: np.ndarray, copy: Scores) -> float:
    """The best of those that lose to copying on neither score, as 1 cannot. Of equals, the middle one."""
    values = [each.selection_metric if each.shortfall(copy) <= 0 else -np.inf for each in map(Scores.of, tried)]
    values[0] = values[0] if tried.shape[1] >= FEWEST_FOR_ZERO else -np.inf
    values[1] = values[1] if clearly_better(tried[1], tried[2]) else -np.inf
    best = [threshold for threshold, value in zip(THRESHOLDS, values, strict=True) if value == max(values)]
    return best[(len(best) - 1) // 2]
