"""Working out what a `train` or `cycle` is to do: from which weights, on what data, for how long."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from bytefalcon.console import note, warn
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device, choose_device
from bytefalcon.packing.mix import parse_mix
from bytefalcon.packing.sources import PAIRS, Sources
from bytefalcon.runs import DamagedModel, Run, before_refit
from bytefalcon.runtime.records import Record
from bytefalcon.training import distributed
from bytefalcon.training.batches import Examples
from bytefalcon.training.checkpoints import Checkpoint, Loader, State
from bytefalcon.training.sampler import MixtureSampler
from bytefalcon.training.schedule import make_plan, parse_stages
from bytefalcon.training.settings import BUDGET, Settings
from bytefalcon.training.trainable import Trainable, held_out_loss, mixed_loss

FOR_ONE_COMMAND = ("stop_at", "device", "fsdp", "num_workers")


class Purpose(NamedTuple):
    """By default, that of `train`."""

    cycle: bool = False  # Whether a cycle will judge the result.
    boundary: int | None = None  # The input keys below this are held out, in place of the pack's validation.
    until: float = 1.0  # The share of the plan after which a trial pauses.
    closing_steps: int = 0  # Time is kept back for as many, to score the result in.


class JobSpec(NamedTuple):
    """What `prepare` was given, for the other ranks to prepare the same job from."""

    run: Run
    start: Path
    state: State
    open_sources: Callable[[], Sources]
    distilled: tuple[Record, ...]
    given: Settings
    purpose: Purpose


@dataclass
class Job:
    spec: JobSpec
    run: Run
    load: Loader
    origin: Path  # The folder that the weights came from.
    untrained: bool
    model: Trainable
    optimizer: dict[str, Tensor]
    state: State
    settings: Settings
    device: Device
    sources: Sources  # Those that it trains on.
    sampler: MixtureSampler
    validation: dict[str, Examples]


def prepare(run: Run, start: Checkpoint, sources: Sources, given: Settings, purpose: Purpose, load: Loader) -> Job:
    """An unfinished plan goes on with the settings that it had, except those given anew."""
    model, state, fingerprint, cycle = start.model, start.state, sources.fingerprint, purpose.cycle
    places = Run(run.folder.resolve()), start.folder.resolve()
    spec = JobSpec(*places, deepcopy(state), sources.reopen, sources.distilled, given, purpose)
    resuming = _resumes(state, fingerprint, given, cycle)
    chosen = given.over(Settings.of(**state.chosen)) if resuming else given
    settings = chosen.with_defaults(model.defaults)
    model.require_stages(parse_stages(settings.stages))
    device = replace(choose_device(settings.device, settings.dtype), pin_memory=settings.pin_memory)
    if device.precision == "fp16" and model.overflows_in_fp16:
        note("A pretrained model can overflow in fp16, so this one trains in fp32.")
        device = replace(device, precision="fp32")
    sources = _selected(sources, settings.mix, model, purpose)

    seen, untrained = model.seen, start.folder == run.initial and not len(model.seen.records)
    model.adapt(sources)
    if resuming:
        model.seen = seen
    fresh = model.seen.fresh if cycle else np.empty(0, np.uint64)
    sampler = MixtureSampler(model, sources, settings, fresh, device.is_gpu)
    validation = {name: model.examples(sources, name, "validation") for name in sources.by_name}

    if not resuming:
        data_step, epoch = state.data_step if state.pack in ("", fingerprint) else 0, sampler.steps_per_epoch
        plan = make_plan(settings, state.global_step, data_step / epoch, epoch, cycle, device.is_gpu, model.passes)
        state = replace(
            state.restarted(), pack=fingerprint, data_step=data_step, cycle=cycle, plan=plan, scaler=state.scaler
        )
    state.chosen = chosen.without(*FOR_ONE_COMMAND).flags
    if not cycle and distributed.is_rank_zero():
        state.best_validation_loss = _loss_to_beat(run, load, sources, settings, device)
    return Job(
        spec,
        run,
        load,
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


def _resumes(state: State, fingerprint: str, given: Settings, cycle: bool) -> bool:
    """A cycle that trained to its end but was never judged is resumed too, with no steps left."""
    budget, before = ({name: flags[name] for name in BUDGET if name in flags} for flags in (given.flags, state.chosen))
    unfinished = not state.finished or (cycle and state.cycle)
    return unfinished and state.pack == fingerprint and state.cycle == cycle and budget in ({}, before)


def _selected(sources: Sources, mix: str | None, model: Trainable, purpose: Purpose) -> Sources:
    """The sources that the job trains on, with the split that it is to use."""
    wants_text = parse_mix(mix).keys() - {PAIRS} if mix else not sources.pairs
    if wants_text and not model.reads_plain_text:
        raise UserError("Only a writer trains on plain text; add --kind writer.")
    mixed = sources.mixed(mix or (PAIRS if sources.pairs and (purpose.cycle or not model.reads_plain_text) else None))
    if purpose.cycle and not mixed.pairs:
        raise UserError(f"A cycle is judged on pairs; add {PAIRS} to --mix, or use `bytefalcon train`.")
    return model.divided(mixed, purpose.boundary)


def _loss_to_beat(run: Run, load: Loader, sources: Sources, settings: Settings, device: Device) -> float | None:
    """That of the run's best model on today's records. One recorded on other records cannot be compared."""
    for folder in run.kept_models():
        try:
            model = load(before_refit(folder)).model
        except DamagedModel as error:
            warn(f"Passing over {folder}: {error.path.name} is damaged or missing.")
            continue
        model.adapt(sources)
        held = {name: model.examples(sources, name, "validation") for name in sources.by_name}
        losses = {
            name: held_out_loss(model.network, examples, device, settings.eval_batches)
            for name, examples in held.items()
        }
        return mixed_loss({name: loss.mean for name, loss in losses.items()}, sources)
    return None
