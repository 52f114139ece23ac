"""The weights that a cycle's network starts from."""

import shlex
from contextlib import suppress

from bytefalcon.cycling.options import TrainOptions
from bytefalcon.cycling.train import network_of, starting_point
from bytefalcon.errors import UserError
from bytefalcon.learners.networks import load_checkpoint
from bytefalcon.packing.sources import Sources
from bytefalcon.runs import DamagedModel, Run, before_refit, holds_model
from bytefalcon.training.checkpoints import Checkpoint, State


def place_to_go_on_from(
    run: Run, kind: str, options: TrainOptions, sources: Sources, pack_fingerprint: str | None
) -> Checkpoint:
    """Training that has not been judged is resumed. Otherwise it starts anew, and its steps keep counting up."""
    verdict = run.verdict()
    try:
        newest = starting_point(run, kind, options, sources)
    except DamagedModel:
        if verdict.step is None:
            raise
        return _earlier_weights(run, options)._replace(state=State(verdict.step))
    if network_of(newest).usage.only_continues and run.models():
        remedy = f"start from it with --from {shlex.quote(str(run.folder))}, or afresh with --output runs/NAME"
        raise UserError(f"{run.folder} has seen only plain text; {remedy}.")
    if newest.state.pack == pack_fingerprint and not sources.packs:  # It had the same records, by way of the pack.
        newest.state.pack = sources.fingerprint

    is_judged, is_tainted = verdict.step == newest.state.global_step, options.withdrawn.are_in(newest.folder)
    if not (is_judged or is_tainted):
        return newest
    goes_back = is_tainted or (verdict.go_on_from_best and holds_model(run.best))
    weights = _earlier_weights(run, options) if goes_back else newest._replace(optimizer={})
    return weights._replace(state=newest.state.restarted())


def _earlier_weights(run: Run, options: TrainOptions) -> Checkpoint:
    """The latest that are sound and hold nothing withdrawn: a promoted model as it was judged, or else the first."""
    promoted = [cycle.model for cycle in reversed(options.task.cycles_in(run)) if cycle.model]
    for folder in map(before_refit, [run.best, *promoted, run.initial]):
        if holds_model(folder) and not options.withdrawn.are_in(folder):
            with suppress(DamagedModel):
                return load_checkpoint(folder)
    remedy = "start afresh with --output runs/NAME"
    raise UserError(f"{run.folder} has no sound model without the examples that were taken out; {remedy}.")
