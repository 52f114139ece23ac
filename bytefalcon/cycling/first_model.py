"""The best quick learner goes into use before any network trains, and stays there if the cycle is cut short."""

from bytefalcon.console import note
from bytefalcon.cycling.candidates import Candidate
from bytefalcon.cycling.contest import Contest
from bytefalcon.cycling.outcome import describe_cycle
from bytefalcon.cycling.promotion import Incumbents, judge
from bytefalcon.files import Report
from bytefalcon.rewriting.score import Score
from bytefalcon.store import FIRST


def put_first_model_in_use(
    contest: Contest, incumbents: Incumbents, synced: Report, suspects: list[Report]
) -> Candidate | None:
    """Only one that beats copying and the model in use. A run that the user named or trained is left to the verdict."""
    store = contest.material.options.train.task.store
    if not contest.quick or contest.lineup.named or store.read().by_hand:
        return None
    if not (first := contest.best_quick()).beats_copying():
        return None
    with store.locked():
        rivals = incumbents.to_beat()
        if not (judgement := judge(first, rivals, trusts_new_records=not suspects)).promote:
            return None
        with store.editing() as catalog:
            cycle = store.add(
                catalog, describe_cycle(first, judgement, contest, synced, suspects), first.write_model, FIRST
            )
    incumbents.look_past(cycle.model, rivals)
    note(
        f"A first model is in use: a {first.predictions.model.describe()}, {Score.of(cycle.evaluation)}. "
        "A network may do better; Ctrl-C stops that and keeps this one."
    )
    return first
