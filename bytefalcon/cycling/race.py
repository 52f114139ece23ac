"""How networks share a budget. Each has a short trial, the leader gets the rest, and the runner-up what it leaves.

This is successive halving (Jamieson and Talwalkar 2016) in one round, judged by where a curve is going.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bytefalcon.console import warn
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.choice import DOUBT, Entry, lead
from bytefalcon.errors import UserError

if TYPE_CHECKING:
    from bytefalcon.cycling.network_candidate import NetworkCandidate

TRIAL_SHARE = 0.12  # Of a network's plan.
REFIT_SHARE = 1 / 3  # Of a small corpus's time and steps. The winner then learns the held-out records too.


def overtakes(other: Entry, favourite: Entry, gain: float) -> bool:
    """Kinds start at different speeds, so the favourite loses only to a score that it is not even heading for.

    It is taken to make the `gain` of its trial's second half again each time that its steps double.
    """
    points, records = lead(other, favourite)
    return points is not None and points > max(gain, 0) * math.log2(1 / TRIAL_SHARE) + DOUBT * 100 / records


def seconds_for_runner_up(budget: float, spent: float, leader: float, is_small: bool) -> float:
    """What is left, less the last fit of whichever of the two wins. None of it, if that is no more than a trial."""
    left = budget - spent
    if is_small:
        left = min(left * (1 - REFIT_SHARE), left - leader * REFIT_SHARE / (1 - REFIT_SHARE))
    return left if left > TRIAL_SHARE * budget else 0.0


class Race:
    def __init__(self, networks: list["NetworkCandidate"], others: Sequence[Candidate], minutes: float | None) -> None:
        """The likeliest network is first. `others` have had their share of the time."""
        self.networks, self._others, self._minutes = networks, others, minutes

    def run(self) -> None:
        """Networks that an earlier command left unfinished have had their trials."""
        resumed = [network for network in self.networks if network.is_resumed]
        if resumed or len(self.networks) == 1:
            for network in resumed or self.networks:
                network.finish(self._spent(by=self._others))
            return
        leader, *behind = self._ranked()
        leader.finish(self._spent(by=behind))
        for runner_up in behind if self._minutes else []:
            spent, is_small = self._spent(by=[*self._others, *self.networks]), leader.material.data.small
            if seconds := seconds_for_runner_up(60 * (self._minutes or 0), spent, leader.result.plan.spent, is_small):
                runner_up.finish_in(seconds)

    def _ranked(self) -> list["NetworkCandidate"]:
        """After a trial of each. One that cannot be trained on this corpus is left out."""
        for network in list(self.networks):
            try:
                network.try_out(self._spent(by=self._others), wants_curve=network is self.networks[0])
            except UserError as error:
                network.close(fell_behind=True)
                if self.networks == [network]:
                    raise
                warn(f"The {network.kind} is left out. {error}")
                self.networks.remove(network)
        favourite, *others = self.networks
        for other in others:
            if overtakes(other.entry(), favourite.entry(), favourite.trial_gain):
                other.reason = "it led the trial"
                return [other, *(network for network in self.networks if network is not other)]
        return self.networks

    @staticmethod
    def _spent(by: Sequence[Candidate]) -> float:
        return sum(candidate.seconds for candidate in by)
