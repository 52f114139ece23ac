"""Working out what a `train` or `cycle` is to do: from which weights, on what data, for how long."""

from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from bytefalcon.console import counted, note
from bytefalcon.data.batches import Examples, Order
from bytefalcon.data.pack import ClassicPack, Pack
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device, choose_device
from bytefalcon.model.factory import Model
from bytefalcon.model.folder import DamagedModel, holds_model
from bytefalcon.model.runs import Run
from bytefalcon.model.saving import load_model
from bytefalcon.training import team
from bytefalcon.training.checkpoints import Checkpoint
from bytefalcon.training.examples import adapt, examples_for, mean_loss, step_tokens
from bytefalcon.training.schedule import make_plan
from bytefalcon.training.settings import BUDGET, Settings
from bytefalcon.training.state import State

FRESH_SHARE, MOST_FRESH_REPEATS = 0.3, 3  # A cycle repeats its new records, up to this share of an epoch.
FOR_ONE_COMMAND = ("stop_at", "device", "fsdp")


class Orders(NamedTuple):
    """What `prepare` was given, for the other processes of a team to prepare the same job from."""

    run: Run
    start: Path
    state: State
    pack: Path
    given: dict[str, Any]
    cycle: bool


@dataclass
class Job:
    orders: Orders
    run: Run
    origin: Path  # The folder that the weights came from.
    untrained: bool
    model: Model
    optimizer: dict[str, Tensor]
    state: State
    settings: Settings
    device: Device
    pack: Pack | ClassicPack
    train: Examples
    validation: Examples
    order: Order
    pool: np.ndarray  # The examples of an epoch, which `order` indexes.

    def step_examples(self, data_step: int) -> list[int]:
        return self.pool[self.order[data_step]].tolist()


def prepare(run: Run, start: Checkpoint, pack: Pack | ClassicPack, given: dict[str, Any], cycle: bool) -> Job:
    """An unfinished plan goes on with the settings that it had, except those given anew."""
    model, state = start.model, start.state
    orders = Orders(
        Run(run.folder.resolve()), start.folder.resolve(), deepcopy(state), pack.folder.resolve(), given, cycle
    )
    resuming = _resumes(state, pack, given, cycle)
    chosen = {**state.chosen, **given} if resuming else given
    settings = Settings.for_kind(model.config.kind, chosen)
    device = replace(choose_device(settings.device, settings.dtype), pin_memory=settings.pin_memory)
    seen = model.seen
    adapt(model, pack)
    if state.pack == pack.fingerprint and resuming:
        model.seen = seen

    train, validation = examples_for(model, pack, "train"), examples_for(model, pack, "validation")
    _require_examples(train, model)
    pool = _pool(train, model.seen.fresh if cycle else np.empty(0, np.uint64))
    rows = settings.batch_size and settings.batch_size * settings.gradient_accumulation
    tokens = step_tokens(model.config) * settings.gradient_accumulation
    order = Order(train.lengths[pool], settings.seed, tokens, rows)

    if resuming:
        note(f"Resuming at step {state.global_step:,} of {state.plan.last_step:,}.")
    else:
        data_step = state.data_step if state.pack in ("", pack.fingerprint) else 0
        epoch = order.steps_per_epoch
        plan = make_plan(settings, state.global_step, data_step / epoch, epoch, cycle, device.is_gpu)
        counts = state.global_step, state.tokens_seen, None, state.nonfinite_events
        state = State(*counts, pack.fingerprint, data_step, cycle, plan=plan, scaler=state.scaler)
    state.chosen = {name: value for name, value in chosen.items() if name not in FOR_ONE_COMMAND}
    if not cycle and team.leads():
        state.best_validation_loss = loss_of(run.best, pack, settings, device)
    untrained = start.folder == run.initial
    return Job(
        orders,
        run,
        start.folder,
        untrained,
        model,
        start.optimizer,
        state,
        settings,
        device,
        pack,
        train,
        validation,
        order,
        pool,
    )


def _resumes(state: State, pack: Pack | ClassicPack, given: dict[str, Any], cycle: bool) -> bool:
    """A cycle that trained to its end but was never judged is resumed too, with no steps left."""
    budget, before = ({name: chosen[name] for name in BUDGET if name in chosen} for chosen in (given, state.chosen))
    unfinished = not state.finished or (cycle and state.cycle)
    return unfinished and state.pack == pack.fingerprint and state.cycle == cycle and budget in ({}, before)


def _require_examples(train: Examples, model: Model) -> None:
    if not train.left_out:
        return
    remedy = "split them, raise --context-length for a new run, or use --kind editor, which reads any length"
    if not len(train.lengths):
        raise UserError(f"Every training record is longer than the context; {remedy}.")
    note(f"Left out of training, as longer than the context: {counted(train.left_out, 'record')}; {remedy}.")


def _pool(train: Examples, fresh_keys: np.ndarray) -> np.ndarray:
    everything, fresh = np.arange(len(train.lengths)), np.flatnonzero(np.isin(train.keys, fresh_keys))
    wanted = FRESH_SHARE / (1 - FRESH_SHARE) * (len(everything) - len(fresh))
    repeats = int(np.clip(round(wanted / max(len(fresh), 1)), 1, MOST_FRESH_REPEATS))
    return np.concatenate([everything, np.tile(fresh, repeats - 1)])


def loss_of(
    folder: Path, pack: Pack | ClassicPack, settings: Settings, device: Device, split: str = "validation"
) -> float | None:
    """A saved model's loss on today's records. One recorded on other records cannot be compared."""
    if not holds_model(folder):
        return None
    try:
        model = load_model(folder)
    except DamagedModel as error:
        note(f"Passing over {folder}: {error.path.name} is damaged or missing.")
        return None
    adapt(model, pack)
    return mean_loss(model, examples_for(model, pack, split), settings.eval_batches, device)
