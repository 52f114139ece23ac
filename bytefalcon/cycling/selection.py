"""Which learners compete in a cycle, how they share its budget, and who wins.

Cheap learners go first, and one that no network could clearly beat ends the cycle. Otherwise the likeliest networks
get a short trial and the leader gets the rest: successive halving (Jamieson and Talwalkar 2016), in one round.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from bytefalcon.console import counted, note
from bytefalcon.corpus.splits import Dataset
from bytefalcon.cycling.candidates import Candidate, DirectCandidate
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.errors import UserError
from bytefalcon.evaluation.held_out import BASELINE, Predictions, fit
from bytefalcon.evaluation.metrics import (
    FEWEST_TO_BE_CLEAR,
    clearly_better,
    count_copying,
    selection_metric,
    surely_better,
)
from bytefalcon.files import lock
from bytefalcon.learners import DIRECT_KINDS, KINDS, NETWORK_KINDS, PRETRAINED_KINDS
from bytefalcon.learners.base import Assessment, DirectLearner, NetworkLearner, Prospect, learner
from bytefalcon.packing.sources import Sources
from bytefalcon.runs import Run
from bytefalcon.runtime.records import Record
from bytefalcon.training.schedule import FEWEST_STEPS

if TYPE_CHECKING:
    from bytefalcon.cycling.trials import NetworkCandidate

MOST_MISSED = 0.2  # The share of its records that a cheap learner may get wrong, and still end the cycle.
MOST_TRIED = 2  # Networks. Each trial is taken from the winner's time.
SETTLED = Assessment(Prospect.LIKELY, "that is what the flags, the run or the pack call for")
CONTINUED = Assessment(Prospect.LIKELY, "it is the kind that was trained last")


@dataclass
class Selection:
    options: TrainOptions
    data: Dataset
    sources: Sources
    locks: ExitStack  # Holds each run that is written to, until the cycle ends.
    run: Run | None  # The one that the cycle was given, or would go on with.
    only: str | None  # The kind, if there is no choice.
    exploring: bool  # If not, the run's kind is the only network.
    networks_only: bool = False
    candidates: list[Candidate] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # Of the kinds that were asked for, and do not suit.

    def __post_init__(self) -> None:
        self.continued = self.run.kind() if self.run else None
        self._likely: set[str] = set()  # The networks whose learners say so.
        self.surveyed = self.data  # What the networks will learn from.
        self._fitted = cache(lambda kind: fit(kind, self.data.train, self.data.held_out))

    @property
    def baseline(self) -> Predictions:
        return self._fitted(BASELINE)

    def select(self) -> Candidate:
        """The winner or, if training was stopped, the candidate that it was stopped in."""
        direct = [self._fit(kind, assessment) for kind, assessment in self._plausible(DIRECT_KINDS).items()]
        if self.exploring and (enough := self._good_enough(direct)):
            return self._won(enough)
        if stopped := self.prepare():
            return stopped
        if not (networks := self._networks()):
            return self._won(self._preferred(direct))

        leader = self._leader(networks) if len(networks) > 1 else networks[0]
        if leader.tried and leader.result.interrupted:
            return leader
        counted_already = direct if leader.tried else []
        leader.finish(sum(each.seconds for each in self.candidates if each not in (leader, *counted_already)))
        if not leader.result.finished:
            return leader
        if direct:
            leader.glance()
        if not any(_leads(each, leader, surely_better) for each in direct):
            leader.score_fully()
        winner = self._preferred([*direct, leader])
        if winner is not leader:
            winner.reason = f"the {leader.kind} is not clearly better"
            leader.drop()
        return self._won(winner)

    def prepare(self) -> Candidate | None:
        """Whatever must come before the networks. Returns the candidate that training was stopped in, if it was."""
        return None

    def advice(self, winner: Candidate) -> list[str]:
        """A base takes so few steps in a short trial that it can lose one before it has begun to learn."""
        return [
            f"The pretrained model lost a trial of {counted(each.result.progress.step, 'step')}, which may be too few "
            "for it; more --minutes, or `--kind pretrained`, would show what it can do."
            for each in self.candidates
            if each.kind in PRETRAINED_KINDS and each is not winner and not each.result.finished and not works(each)
        ]

    def _plausible(self, kinds: Sequence[str]) -> dict[str, Assessment]:
        """The likeliest first. Of networks only a few, and with nothing held out to choose by, only one."""
        if self.only:
            return {self.only: SETTLED} if self.only in kinds else {}
        request = self.options.request
        if kinds is DIRECT_KINDS and (self.networks_only or request.target or request.shape or not self.data.held_out):
            return {}
        if kinds is NETWORK_KINDS and self.continued and not self.exploring:
            return {self.continued: CONTINUED}
        allowed = [kind for kind in kinds if self.options.allows(learner(kind))]
        ranked = sorted(
            ((kind, learner(kind).assess(self.surveyed)) for kind in allowed), key=lambda each: -each[1].prospect
        )
        most = None if kinds is DIRECT_KINDS else MOST_TRIED if self.data.held_out else 1
        return dict(islice((each for each in ranked if each[1].prospect and self._has_no_objection(each[0])), most))

    def _has_no_objection(self, kind: str) -> bool:
        maker, options = learner(kind), self.options
        if not isinstance(maker, NetworkLearner):
            return True
        if objection := maker.objection(self.data, maker.settled(options.request, options.settings)):
            self.objections.append(f"{objection}.")
        return not objection

    def _fit(self, kind: str, assessment: Assessment) -> DirectCandidate:
        maker = learner(kind)
        assert isinstance(maker, DirectLearner)
        run = self.run if self.run and (self.options.output or self.continued == kind) else maker.run()
        candidate = DirectCandidate(kind=kind, run=run, reason=assessment.reason, data=self.data)
        candidate.fit(self._fitted)
        self.candidates.append(candidate)
        return candidate

    def _good_enough(self, direct: list[DirectCandidate]) -> DirectCandidate | None:
        """The best of those that work, and miss too few held-out records for another to be clearly better.

        A small corpus has few of those, so its folds must agree. Its likely typos are not held against a model.
        """
        held_out, passed = set(self.data.held_out), {}
        for candidate in direct:
            if len(_misses(candidate)) >= max(FEWEST_TO_BE_CLEAR, len(held_out) / 4):
                continue
            candidate.fit_on_all()
            misses = _misses(candidate)
            typos = {typo[:2] for typo in candidate.predictions.model.typos() if self.data.small}
            faults = [each for each in misses if each[1:] not in typos]
            few = len(faults) <= MOST_MISSED * len(candidate.records)
            if few and len(held_out.intersection(faults)) < FEWEST_TO_BE_CLEAR and works(candidate):
                passed[candidate] = len(misses)
                if not misses:
                    break
        if best := min(passed, key=passed.__getitem__, default=None):
            best.reason = f"it is right on {'nearly ' * bool(passed[best])}every held-out record"
        return best

    def _networks(self) -> list["NetworkCandidate"]:
        if not (plausible := self._plausible(NETWORK_KINDS)):
            if not self.candidates:
                raise UserError("No kind of model takes all of those flags and suits the corpus; name one with --kind.")
            return []
        from bytefalcon.cycling.trials import NetworkCandidate  # Only now is torch needed.

        self._likely = {kind for kind, each in plausible.items() if each.prospect >= Prospect.LIKELY}
        networks = []
        for kind, (_, reason) in plausible.items():
            maker = learner(kind)
            assert isinstance(maker, NetworkLearner)
            run = self.run if self.continued in (None, kind) else None
            networks.append(NetworkCandidate.open(maker, run, reason, self.data, self.sources, self.options))
            self.locks.enter_context(lock(networks[-1].home.folder))
        self.candidates += networks
        return networks

    def _leader(self, networks: list["NetworkCandidate"]) -> "NetworkCandidate":
        """A short trial is weak evidence, so the likeliest leads unless another is clearly ahead."""
        lost = sum(each.seconds for each in self.candidates)
        for network in list(networks):
            try:
                network.try_out(lost)
            except UserError as error:
                network.drop()
                if networks == [network]:
                    raise
                note(f"The {network.kind} is left out. {error}")
                networks.remove(network)
                self.candidates.remove(network)
                continue
            if network.result.interrupted:
                return network
            network.glance()
        leader = reduce(lambda best, other: other if self._overtakes(other, best) else best, networks)
        leader.reason = leader.reason if leader is networks[0] else "it led the trial"
        for network in networks:
            if network is not leader:
                network.drop()
        return leader

    def _overtakes(self, other: Candidate, best: Candidate) -> bool:
        """Kinds start at different speeds, so a likelier one that already works is not judged on a few steps."""
        likelier = best.kind in self._likely and other.kind not in self._likely
        steps = best.result.progress.step - best.result.progress.first_step
        return _leads(other, best, clearly_better) and not (likelier and steps < FEWEST_STEPS and works(best))

    def _preferred(self, simplest_first: Sequence[Candidate]) -> Candidate:
        """The simpler one, if another's lead is within chance.

        A tie is enough for the kind that is being continued, or against a model that has not been shown to work.
        Any lead is enough for a kind that suits the corpus, against one that is often wrong: a few dozen held-out
        records can show only a very large gain to be beyond chance.
        """
        best, *others = simplest_first
        for other in others:
            favoured = other.kind == self.continued or not works(best)
            suited = other.kind in self._likely and len(_misses(best)) > MOST_MISSED * len(best.records)
            ahead = _leads(other, best, _higher if suited else clearly_better)
            if ahead or (favoured and not _leads(best, other, _higher)):
                best = other
        return best

    def _won(self, winner: Candidate) -> Candidate:
        self.locks.enter_context(lock(winner.run.folder))
        winner.conclude()
        return winner


def is_simpler(kind: str, than: str) -> bool:
    return KINDS.index(kind) < KINDS.index(than)


def _misses(candidate: Candidate) -> list[Record]:
    made = candidate.predictions.texts(candidate.records)
    return [record for record, text in zip(candidate.records, made, strict=True) if text != record.output]


def works(candidate: Candidate) -> bool:
    return clearly_better(candidate.predictions.counts(candidate.records), count_copying(candidate.records))


def _leads(one: Candidate, other: Candidate, by: Callable[[np.ndarray, np.ndarray], bool]) -> bool:
    """On the records that both were scored on."""
    theirs = set(other.records)
    shared = [record for record in one.records if record in theirs]
    return bool(shared) and by(one.predictions.counts(shared), other.predictions.counts(shared))


def _higher(counts: np.ndarray, other: np.ndarray) -> bool:
    return selection_metric(counts) > selection_metric(other)
