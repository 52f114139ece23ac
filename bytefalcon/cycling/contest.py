"""Which learners compete in a cycle, and the best of them.

Quick learners go first, and one that leaves a network next to nothing to gain ends the contest.
"""

from collections.abc import Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from rapidfuzz.distance import Levenshtein

from bytefalcon.console import counted, warn
from bytefalcon.corpus.splits import Dataset
from bytefalcon.cycling.candidates import Candidate, CombinedCandidate, QuickCandidate
from bytefalcon.cycling.choice import Entry, choose
from bytefalcon.cycling.lineup import Lineup
from bytefalcon.cycling.material import Material
from bytefalcon.cycling.options import TrainOptions, network_learner
from bytefalcon.cycling.race import Race
from bytefalcon.errors import DeviceFault, UserError
from bytefalcon.learners import COMBINING_KINDS, NETWORK_KINDS, QUICK_KINDS
from bytefalcon.learners.base import learner
from bytefalcon.runtime.records import Record
from bytefalcon.training.settings import BUDGET

if TYPE_CHECKING:
    from bytefalcon.cycling.network_candidate import NetworkCandidate

FEW_MISSES = 3  # Among the held-out records. A network could not show that it does better than fewer.
MOST_MISSED = 0.4  # The share of its records that a quick learner may get wrong, and still end the contest.
TOO_FEW = "a network seldom does better on so few examples"
CLEARLY_MORE, OUTNUMBERED = 4, 3
CROSSING = 3000  # Changed characters. About there, a network's learning curve passes the quick learners'.
FEWEST_FOR_A_NETWORK, FEWEST_TO_TRY = 25, 8  # Records. The second is for where no quick learner beats copying.
MOST_TRIED = 2  # Networks. Each trial is taken from the winner's time.
SETTLED = "that is what the flags, the run or the pack call for"
COMBINED = "no one learner is the best on every row"
LITTLE_TO_GAIN = "it is right on most held-out records, and a network would have little to gain"
CONTINUED = "it is the kind that was trained last"

Contender = TypeVar("Contender", bound=Candidate)


@dataclass
class Contest:
    material: Material
    lineup: Lineup
    locks: ExitStack  # Holds each run that is written to, until the cycle ends.
    quick: list[QuickCandidate] = field(default_factory=list)
    networks: list["NetworkCandidate"] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # Of the kinds that were asked for, and do not suit.

    @property
    def candidates(self) -> list[Candidate]:
        return [*self.quick, *self.networks]

    def fit_quick_learners(self) -> None:
        """A few held-out records are too few to choose by, so those that show promise are scored on every fold."""
        is_small = self.material.data.small
        for kind, reason in self.quick_kinds().items():
            self.quick.append(candidate := QuickCandidate(kind=kind, reason=reason, material=self.material))
            candidate.fit()
            if is_small and not candidate.first_misses:
                candidate.complete()
            is_perfect = candidate.records and not (candidate.first_misses or candidate.misses())
            if is_perfect and not (self.lineup.only or self.material.hints.words):
                return
        misses = [candidate.first_missed for candidate in self.quick]
        contending = [own for own in self.quick if not any(is_outclassed(own.first_missed, other) for other in misses)]
        for candidate in contending if is_small else []:
            if candidate.beats_copying() or candidate.first_misses < FEW_MISSES:
                candidate.complete()
        self._combine([candidate for candidate in contending if candidate.beats_copying()])

    def _combine(self, useful: list[QuickCandidate]) -> None:
        for kind in COMBINING_KINDS:
            is_asked_for = self.lineup.only == kind and all(candidate.records for candidate in self.quick)
            if self.quick and (is_asked_for or (len(useful) > 1 and self.material.data.has_short_texts)):
                combined = CombinedCandidate(
                    kind=kind, reason=COMBINED, material=self.material, members=useful or self.quick
                )
                combined.fit()
                self.quick = [combined] if is_asked_for else [*self.quick, combined]

    def needs_networks(self) -> bool:
        """Not if a quick learner is mostly right, and knows when it is not: those rows are as new to a network.

        A small corpus's likely typos are not held against it.
        """
        if self.material.options.quick_only:
            return False
        if not (self.quick and self.lineup.is_open):
            return True
        best, data = self.best_quick(), self.material.data
        if not best.records:
            return False
        typos = {(typo.text, typo.output) for typo in best.predictions.model.typos()} if data.small else set()
        may_decline = data.small and learner(best.kind).reads_values
        missed, unforeseen = (
            sum((record.text, record.output) not in typos for record in misses) / len(best.records)
            for misses in (best.misses(), best.unforeseen_misses() if may_decline else best.misses())
        )
        if not best.beats_copying():
            return len(data.records) >= FEWEST_TO_TRY or self._has_time_to_spend()
        if leaves_little_to_gain(missed, unforeseen, len(data.held_out)):
            best.reason = LITTLE_TO_GAIN if best.misses() else "it is right on every held-out record"
            return False
        if self._has_time_to_spend() or may_do_better(data, missed):
            return True
        best.reason = TOO_FEW
        return False

    def _has_time_to_spend(self) -> bool:
        train = self.material.options.train
        return bool(train.request.base) or any(name in train.settings.flags for name in BUDGET)

    def made_examples(self) -> tuple[Record, ...]:
        """Only by a learner that has shown that it knows something of the change."""
        kinds = [candidate.kind for candidate in self.quick if candidate.beats_copying()]
        return tuple(record for kind in kinds for record in self.material.made_examples(kind))

    def open_networks(self, options: TrainOptions) -> list["NetworkCandidate"]:
        for kind, reason in self._network_kinds(options).items():
            from bytefalcon.cycling.network_candidate import NetworkCandidate  # Only now is torch needed.

            run = self.lineup.run_for(kind)
            try:
                network = NetworkCandidate.open(network_learner(kind), run, reason, self.material, options, self.locks)
            except DeviceFault as fault:
                if self.lineup.only:
                    raise
                warn(f"The {kind} is left out. {fault}")
            else:
                self.networks.append(network)
        return self.networks

    def race_networks(self, options: TrainOptions) -> None:
        race = Race(self.open_networks(options), self.quick, options.settings.minutes)
        race.run()
        for network in [network for network in self.networks if network.is_finished]:
            with race.unless_it_fails(network):
                network.score_at_last(is_alone=len(self.candidates) == 1)

    def winner(self) -> Candidate:
        finalists: list[Candidate] = [network for network in self.networks if network.is_finished]
        entries = [network.entry() for network in finalists]
        if self.quick:
            best = self.best_quick()
            finalists, entries = [best, *finalists], [best.entry_beside_networks(), *entries]
        if not finalists:
            raise UserError("No kind of model takes all of those flags and suits the corpus; name one with --kind.")
        winner = _best(finalists, entries)
        if len(finalists) > 1 and winner in self.quick:
            winner.reason = "no network is better"
        winner.complete()
        return winner

    def advice(self) -> list[str]:
        """A base takes so few steps in a short trial that it can lose one before it has begun to learn."""
        return self.objections + [
            f"The pretrained model lost a trial of {counted(network.result.progress.step, 'step')}, which may be too "
            "few for it; more --minutes, or `--kind pretrained`, would show what it can do."
            for network in self.networks
            if network.is_pretrained and not network.is_finished
        ]

    def best_quick(self) -> QuickCandidate:
        """Of two that do as well on the folds, the one that needed fewer examples, unless the column says no."""
        ranked = sorted(self.quick, key=lambda candidate: (not candidate.answers_more_rows(), candidate.first_misses))
        return _best(ranked, [candidate.entry() for candidate in ranked])

    def quick_kinds(self) -> dict[str, str]:
        """Each with the reason to try it."""
        options = self.material.options
        if (only := self.lineup.only) and only not in COMBINING_KINDS:
            return {only: SETTLED} if only in QUICK_KINDS else {}
        if options.networks_only or options.train.request.target or options.train.request.shape:
            return {}
        if self.material.data.held_out or only:
            return self._plausible(QUICK_KINDS, options.train)
        if self.material.hints.words:
            return {kind: "there is a list of right values" for kind in QUICK_KINDS if learner(kind).reads_lists}
        if self.material.data.small and not self._has_time_to_spend():  # A network would only garble.
            return dict.fromkeys(list(self._plausible(QUICK_KINDS, options.train))[:1], TOO_FEW)
        return {}

    def _network_kinds(self, options: TrainOptions) -> dict[str, str]:
        """Only a few and, with nothing held out to choose by, only one."""
        if only := self.lineup.only:
            return {only: SETTLED} if only in NETWORK_KINDS else {}
        if not self.lineup.is_open:
            return dict.fromkeys(self.lineup.continued, CONTINUED)
        plausible = self._plausible(NETWORK_KINDS, options)
        suited = ((kind, reason) for kind, reason in plausible.items() if self._has_no_objection(kind, options))
        return dict(islice(suited, MOST_TRIED if self.material.data.held_out else 1))

    def _plausible(self, kinds: Sequence[str], options: TrainOptions) -> dict[str, str]:
        """The likeliest first."""
        data = self.material.data
        if self.material.distilled:
            data = replace(data, train=[*data.train, *self.material.distilled])
        opinions = {kind: learner(kind).assess(data) for kind in kinds if options.allows(learner(kind))}
        ranked = sorted(opinions, key=lambda kind: opinions[kind].prospect, reverse=True)
        return {kind: opinions[kind].reason for kind in ranked if opinions[kind].prospect}

    def _has_no_objection(self, kind: str, options: TrainOptions) -> bool:
        maker = network_learner(kind)
        if objection := maker.objection(self.material.data, maker.completed(options.request, options.settings)):
            self.objections.append(f"{objection}.")
        return not objection


def is_outclassed(missed: Set[Record], other: Set[Record]) -> bool:
    """Whether another learner is right on several of the records that this one `missed`, and it on next to none."""
    return len(missed - other) >= max(CLEARLY_MORE, OUTNUMBERED * len(other - missed))


def may_do_better(data: Dataset, missed: float) -> bool:
    """Whether a network has enough to learn from, or the change is beyond quick learners, which `missed` so many."""
    records = data.records
    changed = sum(Levenshtein.distance(record.text, record.output, score_cutoff=CROSSING) for record in records)
    return len(records) >= FEWEST_FOR_A_NETWORK and (changed >= CROSSING or missed > 0.5 or data.edits.has_moves)


def leaves_little_to_gain(missed: float, unforeseen: float, held_out: int) -> bool:
    """The first two are shares of the records."""
    return missed <= MOST_MISSED and unforeseen * held_out < FEW_MISSES


def _best(candidates: Sequence[Contender], entries: Sequence[Entry]) -> Contender:
    return candidates[entries.index(choose(entries).winner)]
