"""No weight can be made to forget a record, so learning starts again from a model that never met it."""

from contextlib import suppress

from bytefalcon.console import note
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.cycling.promotion import open_rival
from bytefalcon.cycling.rollback import put_back
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.runs import DamagedModel, Run, holds_model


def go_back(options: TrainOptions) -> Predictions | None:
    """If a model that commands use holds withdrawn records, put the newest promoted one that does not in its place.

    Returns the model that had to go, so that the cost can be measured.
    """
    task, withdrawn, catalog = options.task, options.withdrawn, options.task.store.read()
    named = Run(options.output) if options.output else None
    run = named or catalog.by_hand
    in_use = [catalog.in_use] if catalog.in_use and not named else []
    if not (tainted := list(filter(withdrawn.are_in, [*(run.models()[:1] if run else []), *in_use]))):
        return None
    outgoing = open_rival(tainted[0], options.settings.device)
    for cycle in reversed(task.cycles_in(named) if named else catalog.cycles):
        if cycle.model and holds_model(cycle.model) and not withdrawn.are_in(cycle.model):
            with suppress(DamagedModel):
                put_back(task, cycle, only_in_its_run=bool(named))
                note(f"Went back to the model of cycle {cycle.cycle}, the last without what was taken out.")
                return outgoing
    note("Every promoted model holds examples that were taken out, so learning starts afresh.")
    return outgoing
