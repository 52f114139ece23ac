"""How networks share a budget, with stand-ins that only keep time."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from support.scripted import entry

from bytefalcon.cycling.race import Race, overtakes, seconds_for_runner_up
from bytefalcon.errors import DeviceFault, UserError


@dataclass(eq=False)
class Runner:
    kind: str
    right: int  # Of 50 records, after its trial.
    trial_gain: float = 0.0
    needs: float = 1000.0  # Seconds, after which more passes would teach it nothing.
    is_resumed: bool = False
    seconds: float = 0.0
    reason: str = ""
    had: list = field(default_factory=list)
    is_pretrained: bool = False
    closing_seconds: float = 0.0
    material = SimpleNamespace(data=SimpleNamespace(small=False))

    @property
    def result(self):
        return SimpleNamespace(plan=SimpleNamespace(spent=self.seconds))

    def entry(self):
        return entry(self.kind, self.right)

    def try_out(self, lost_seconds, wants_curve):
        if self.right < 0:
            raise UserError("Every training record is too long.")
        self._spend("trial", 10)

    def finish(self, lost_seconds):
        if not self.needs:
            raise DeviceFault("It fails on this device.")
        self._spend("rest", min(self.needs, 100 - lost_seconds) - self.seconds)

    def finish_in(self, seconds):
        self._spend("leftover", seconds)

    def close(self, fell_behind):
        self.had.append("dropped")

    def _spend(self, part, seconds):
        self.had.append(part)
        self.seconds += seconds


def race(*runners, minutes=100 / 60):
    Race(list(runners), [], minutes).run()
    return [runner.had for runner in runners]


@pytest.mark.parametrize(
    ("right", "gain", "overtaken"), [(20, 0, True), (15, 5, True), (20, 12, False), (0, 30, False), (20, -5, True)]
)
def test_a_quick_starter_does_not_overtake_a_favourite_that_is_heading_higher(right, gain, overtaken):
    assert overtakes(entry("other", 35), entry("favourite", right), gain) == overtaken


@pytest.mark.parametrize("right", [35, 34, 28])
def test_a_plateau_on_few_records_does_not_end_a_favourite_that_is_a_little_behind(right):
    assert not overtakes(entry("other", 35), entry("favourite", right), gain=0)


def test_the_scores_of_a_trial_overrule_a_learners_opinion_of_itself():
    favourite, other = Runner("writer", 5), Runner("editor", 40)
    assert race(favourite, other) == [["trial"], ["trial", "rest"]]
    assert (other.reason, favourite.seconds + other.seconds) == ("it led the trial", 100)


def test_the_runner_up_gets_the_time_that_the_leader_has_no_use_for():
    writer, editor = Runner("writer", 0), Runner("editor", 17, needs=40, closing_seconds=5)
    assert race(writer, editor) == [["trial", "leftover"], ["trial", "rest"]]
    assert (writer.seconds, editor.seconds) == (55, 40)


def test_a_base_has_no_trial_in_a_short_budget_and_the_other_network_still_has_a_turn():
    base, editor = Runner("pretrained", 0, is_pretrained=True), Runner("editor", 40)
    assert race(base, editor) == [["rest"], ["leftover"]]
    assert (base.seconds, editor.seconds) == pytest.approx((88, 12))
    base, editor = Runner("pretrained", 0, needs=0, is_pretrained=True), Runner("editor", 40)
    assert race(base, editor) == [["dropped"], ["rest"]]
    base, editor = Runner("pretrained", 0, is_pretrained=True), Runner("editor", 40)
    assert race(base, editor, minutes=10)[0][0] == "trial"


def test_without_a_budget_no_time_is_left_over():
    assert race(Runner("editor", 40, needs=20), Runner("writer", 0), minutes=None) == [["trial", "rest"], ["trial"]]


@pytest.mark.parametrize(("spent", "leader", "seconds"), [(40, 20, 40), (70, 30, 15), (80, 60, 0), (95, 1, 0)])
def test_a_small_corpus_keeps_time_for_the_last_fit_of_either(spent, leader, seconds):
    assert seconds_for_runner_up(100, spent, leader, is_small=True) == pytest.approx(seconds)


def test_networks_that_were_cut_short_go_on_without_another_trial():
    assert race(Runner("editor", 0, is_resumed=True), Runner("writer", 50)) == [["rest"], []]


def test_one_that_cannot_be_trained_is_left_out_unless_it_is_the_last(caplog):
    assert race(Runner("writer", -1), Runner("editor", 5)) == [["dropped"], ["trial", "rest"]]
    assert "The writer is left out" in caplog.text
    with pytest.raises(UserError, match="too long"):
        race(Runner("writer", -1), Runner("editor", -1))


def test_the_runner_up_takes_over_from_a_leader_that_fails_on_the_device():
    leader, runner_up = Runner("transducer", 40, needs=0), Runner("editor", 5)
    assert race(leader, runner_up) == [["trial", "dropped"], ["trial", "rest"]]
    assert leader.seconds + runner_up.seconds == 100
