"""Working out what a `train` or `cycle` is to do: from which weights, on what data, for how long."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from bytefalcon.console import note
from bytefalcon.data.batches import Examples
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device, choose_device
from bytefalcon.model.factory import Model
from bytefalcon.model.folder import DamagedModel, holds_model
from bytefalcon.model.runs import Run
from bytefalcon.model.saving import load_model
from bytefalcon.packing.pack import ClassicPack, Pack
from bytefalcon.packing.sources import PAIRS, Sources
from bytefalcon.training import distributed
from bytefalcon.training.checkpoints import Checkpoint, State
from bytefalcon.training.examples import adapt, examples_for, mean_loss, weighted
from bytefalcon.training.sampler import MixtureSampler
from bytefalcon.training.schedule import make_plan
from bytefalcon.training.settings import BUDGET, Settings
from bytefalcon.training.stages import require_fit

FOR_ONE_COMMAND = ("stop_at", "device", "fsdp")


class JobSpec(NamedTuple):
    """What `prepare` was given, for the other ranks to prepare the same job from."""

    run: Run
    start: Path
    state: State
    pack: Path
    given: dict[str, Any]
    cycle: bool


@dataclass
class Job:
    spec: JobSpec
    run: Run
    origin: Path  # The folder that the weights came from.
    untrained: bool
    model: Model
    optimizer: dict[str, Tensor]
    state: State
    settings: Settings
    device: Device
    sources: Sources  # Those that it trains on.
    sampler: MixtureSampler
    validation: dict[str, Examples]

    @property
    def pack(self) -> Pack | ClassicPack:
        return self.sources.packs[PAIRS]


def prepare(run: Run, start: Checkpoint, sources: Sources, given: dict[str, Any], cycle: bool) -> Job:
    """An unfinished plan goes on with the settings that it had, except those given anew."""
    model, state, fingerprint = start.model, start.state, sources.fingerprint
    spec = JobSpec(
        Run(run.folder.resolve()), start.folder.resolve(), deepcopy(state), sources.folder.resolve(), given, cycle
    )
    resuming = _resumes(state, fingerprint, given, cycle)
    chosen = {**state.chosen, **given} if resuming else given
    settings = Settings.for_kind(model.config.kind, chosen)
    require_fit(settings.stages, model.config)
    device = replace(choose_device(settings.device, settings.dtype), pin_memory=settings.pin_memory)
    sources = _mixed(sources, settings.mix, model.config.kind, cycle)
    seen, untrained = model.seen, start.folder == run.initial and not len(model.seen.records)
    adapt(model, sources)
    if resuming:
        model.seen = seen
    sampler = MixtureSampler(model, sources, settings, model.seen.fresh if cycle else np.empty(0, np.uint64))
    validation = {name: examples_for(model, sources, name, "validation") for name in sources.packs}

    if resuming:
        note(f"Resuming at step {state.global_step:,} of {state.plan.last_step:,}.")
    else:
        data_step, epoch = state.data_step if state.pack in ("", fingerprint) else 0, sampler.steps_per_epoch
        plan = make_plan(settings, state.global_step, data_step / epoch, epoch, cycle, device.is_gpu)
        counts = state.global_step, state.tokens_seen, None, state.nonfinite_events
        state = State(*counts, fingerprint, data_step, cycle, plan=plan, scaler=state.scaler)
    state.chosen = {name: value for name, value in chosen.items() if name not in FOR_ONE_COMMAND}
    if not cycle and distributed.is_rank_zero():
        state.best_validation_loss = loss_of(run.best, sources, settings, device)
    return Job(
        spec,
        run,
        start.folder,
        untrained,
        model,
        start.optimizer,
        state,
        settings,
        device,
        sources,
        sampler,
        validation,
    )


def _resumes(state: State, fingerprint: str, given: dict[str, Any], cycle: bool) -> bool:
    """A cycle that trained to its end but was never judged is resumed too, with no steps left."""
    budget, before = ({name: chosen[name] for name in BUDGET if name in chosen} for chosen in (given, state.chosen))
    unfinished = not state.finished or (cycle and state.cycle)
    return unfinished and state.pack == fingerprint and state.cycle == cycle and budget in ({}, before)


def _mixed(sources: Sources, mix: str | None, kind: str, cycle: bool) -> Sources:
    mixed = sources.mixed(mix or (PAIRS if sources.pairs and (cycle or kind != "writer") else None))
    if kind != "writer" and mixed.texts:
        raise UserError("Only a writer trains on plain text; add --kind writer.")
    if cycle and not mixed.pairs:
        raise UserError(f"A cycle is judged on pairs; add {PAIRS} to --mix, or use `bytefalcon train`.")
    return mixed


def loss_of(
    folder: Path, sources: Sources, settings: Settings, device: Device, split: str = "validation"
) -> float | None:
    """A saved model's loss on today's records. One recorded on other records cannot be compared."""
    if not holds_model(folder):
        return None
    try:
        model = load_model(folder)
    except DamagedModel as error:
        note(f"Passing over {folder}: {error.path.name} is damaged or missing.")
        return None
    adapt(model, sources)
    held = {name: examples_for(model, sources, name, split) for name in sources.packs}
    return weighted(
        {name: mean_loss(model, each, settings.eval_batches, device) for name, each in held.items()}, sources
    )
