"""How networks share a budget. Each has a short trial, the leader gets the rest, and the runner-up what it leaves.

This is successive halving (Jamieson and Talwalkar 2016) in one round, judged by where a curve is going.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bytefalcon.console import warn
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.choice import Entry, lead
from bytefalcon.errors import DeviceFault, UserError

if TYPE_CHECKING:
    from bytefalcon.cycling.network_candidate import NetworkCandidate

TRIAL_SHARE = 0.12  # Of a network's plan.
SHORTEST_FOR_A_BASE = 300  # Seconds. In less, its trial is a few steps, and takes longer to score than to train.
REFIT_SHARE = 1 / 3  # Of a small corpus's time and steps. The winner then learns the held-out records too.


def overtakes(other: Entry, favourite: Entry, gain: float) -> bool:
    """Kinds start at different speeds, so the favourite loses only to a score that it is not even heading for.

    It is taken to make the `gain` of its trial's second half again each time that its steps double. That gain was
    measured on few records, and a chance plateau must not end the favourite, so it gets a standard error more.
    """
    points, records = lead(other, favourite)
    if points is None:
        return False
    standard_error = 50 / math.sqrt(records)  # The most that a percentage can have.
    return points > (max(gain, 0) + standard_error) * math.log2(1 / TRIAL_SHARE)


def seconds_for_runner_up(budget: float, spent: float, leader: float, is_small: bool) -> float:
    """What is left, less the last fit of whichever of the two wins. None of it, if that is no more than a trial."""
    left = budget - spent
    if is_small:
        left = min(left * (1 - REFIT_SHARE), left - leader * REFIT_SHARE / (1 - REFIT_SHARE))
    return left if left > TRIAL_SHARE * budget else 0.0


class Race:
    def __init__(self, networks: list["NetworkCandidate"], others: Sequence[Candidate], minutes: float | None) -> None:
        """The likeliest network is first. `others` have had their share of the time."""
        self.networks, self._others, self._budget = networks, others, 60 * (minutes or 0)

    def run(self) -> None:
        """Networks that an earlier command left unfinished have had their trials."""
        resumed = [network for network in self.networks if network.is_resumed]
        if resumed or len(self.networks) == 1:
            for network in resumed or self.networks[:]:
                with self.unless_it_fails(network):
                    network.finish(self._spent(by=self._others))
            return
        if self.networks and self.networks[0].is_pretrained and 0 < self._budget < SHORTEST_FOR_A_BASE:
            self._run_without_trials()
            return
        tried, behind = self.networks[:], self._ranked()
        while behind:
            leader = behind.pop(0)
            with self.unless_it_fails(leader):
                leader.finish(self._spent(by=[network for network in tried if network is not leader]))
                break
        for runner_up in behind if self._budget else []:
            if seconds := self._left_by(leader, tried):
                with self.unless_it_fails(runner_up):
                    runner_up.finish_in(seconds)

    @contextmanager
    def unless_it_fails(self, network: "NetworkCandidate", fault: type[UserError] = DeviceFault) -> Iterator[None]:
        """It is then left out, if anything else can still win."""
        try:
            yield
        except fault as error:
            network.close(fell_behind=True)
            self.networks.remove(network)
            if not (self.networks or (self._others and isinstance(error, DeviceFault))):
                raise
            warn(f"The {network.kind} is left out. {error}")

    def _run_without_trials(self) -> None:
        """The other network has at least a trial's time, for a whole plan, in case the base is the wrong choice."""
        (base, other), kept_back = self.networks, TRIAL_SHARE * self._budget
        with self.unless_it_fails(base, UserError):
            base.finish(self._spent(by=self._others) + kept_back)
        with self.unless_it_fails(other, UserError):
            if base in self.networks:
                other.finish_in(max(kept_back, self._left_by(base, [base])))
            else:
                other.finish(self._spent(by=[*self._others, base]))

    def _left_by(self, leader: "NetworkCandidate", tried: Sequence[Candidate]) -> float:
        spent = self._spent(by=[*self._others, *tried]) + leader.closing_seconds
        return seconds_for_runner_up(self._budget, spent, leader.result.plan.spent, leader.material.data.small)

    def _ranked(self) -> list["NetworkCandidate"]:
        """After a trial of each. One that cannot be trained on this corpus is left out."""
        for network in list(self.networks):
            with self.unless_it_fails(network, UserError):
                network.try_out(self._spent(by=self._others), wants_curve=network is self.networks[0])
        if not self.networks:
            return []
        favourite, *others = self.networks
        for other in others:
            if overtakes(other.entry(), favourite.entry(), favourite.trial_gain):
                other.reason = "it led the trial"
                return [other, *(network for network in self.networks if network is not other)]
        return self.networks[:]

    @staticmethod
    def _spent(by: Sequence[Candidate]) -> float:
        return sum(candidate.seconds for candidate in by)
