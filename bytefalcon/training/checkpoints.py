"""A checkpoint: a saved model, with the optimizer's tensors and where the run stands."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from torch import Tensor

from bytefalcon.console import warn
from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, settled, write_json
from bytefalcon.runs import DamagedModel, Run, before_refit, holds_model, is_foreign
from bytefalcon.training import distributed
from bytefalcon.training.distributed import is_sharded, read_shards, write_shards
from bytefalcon.training.guard import Guard
from bytefalcon.training.schedule import Plan
from bytefalcon.training.stepper import Stepper
from bytefalcon.training.trainable import Trainable

FILE, VERSION = "training_state.json", 1

OPTIMIZER, SHARDS, MILESTONE = "optimizer.safetensors", "optimizer", "MILESTONE"


@dataclass
class State:
    global_step: int = 0
    tokens_seen: int = 0
    best_validation_loss: float | None = None
    nonfinite_events: int = 0

    pack: str = ""  # The fingerprint of the pack that `data_step` counts in.
    data_step: int = 0
    cycle: bool = False  # Whether `cycle` made the plan, and so must judge its result.
    chosen: dict[str, Any] = field(default_factory=dict)  # The settings that the user gave.
    plan: Plan = field(default_factory=lambda: Plan(0, 0, 0))

    guard: Guard = field(default_factory=Guard)
    recoveries: int = 0
    rate_scale: float = 1.0
    lowest_loss: float | None = None  # On validation, in this plan.
    stale_evaluations: int = 0
    halvings: int = 0
    scaler: dict[str, Any] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.global_step >= self.plan.last_step

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, {"format_version": VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "State | None":
        path = settled(folder) / FILE
        if not path.is_file() or is_foreign(folder):
            return None
        saved = read_json(path)
        require_version(path, saved.pop("format_version"), VERSION)
        return cls(**{**saved, "plan": Plan(**saved["plan"]), "guard": Guard(**saved["guard"])})

    def restarted(self) -> "State":
        """With no plan. The counts and the place in the data go on."""
        return State(self.global_step, self.tokens_seen, None, self.nonfinite_events, self.pack, self.data_step)


class Checkpoint(NamedTuple):
    folder: Path
    model: Trainable
    state: State
    optimizer: dict[str, Tensor]


Loader = Callable[[Path], Checkpoint]  # The trainer is given one, since it knows no kind of model.


def save_checkpoint(run: Run, model: Trainable, state: State, stepper: Stepper, milestone: bool) -> Path:
    """Every process must call this, and it returns when the checkpoint is whole."""
    weights, optimizer = stepper.weights(), stepper.optimizer.state_dict()
    sharded = any(map(is_sharded, optimizer.values()))

    def add_files(folder: Path) -> None:
        state.save(folder)
        if sharded:
            write_shards(distributed.broadcast(folder) / SHARDS, optimizer)
        else:
            write_tensors(folder / OPTIMIZER, optimizer)
        if milestone:
            (folder / MILESTONE).touch()

    if distributed.is_rank_zero():
        model.save_at(state.global_step, run.checkpoint(state.global_step), weights, add_files)
    elif sharded:
        write_shards(distributed.broadcast(Path()) / SHARDS, optimizer)
    distributed.broadcast(None)
    return run.checkpoint(state.global_step)


def read_checkpoint(folder: Path, model: Trainable, otherwise: State) -> Checkpoint:
    """For the `model` that was loaded from this folder. Any saved model will do: what it lacks starts afresh."""
    tensors, shards = settled(folder) / OPTIMIZER, settled(folder) / SHARDS
    optimizer = read_shards(shards) if shards.is_dir() else read_tensors(tensors) if tensors.is_file() else {}
    return Checkpoint(folder, model, State.load(folder) or otherwise, optimizer)


def newest_checkpoint(run: Run, load: Loader) -> Checkpoint | None:
    """The latest point that training can go on from. Damaged ones are passed over, unless all are."""
    damaged: list[DamagedModel] = []
    steps = {folder: step for step, folder in run.checkpoints().items()}
    if holds_model(run.final):  # A cycle leaves it as the only one, or as later than any milestone.
        steps[run.final] = _step_of(run.final)
    for folder in [*sorted(steps, key=steps.__getitem__, reverse=True), *run.kept_models()]:
        try:
            return load(before_refit(folder))
        except DamagedModel as error:
            warn(f"Passing over {folder}: {error.path.name} is damaged or missing.")
            damaged.append(error)
    if damaged:
        raise damaged[0]
    return None


def _step_of(model: Path) -> int:
    """-1 for one that does not say."""
    try:
        state = State.load(model)
    except UserError:
        return -1
    return state.global_step if state else -1


def prune(run: Run, keep: int, current: int) -> None:
    earlier = [folder for step, folder in run.checkpoints().items() if step <= current and _may_go(folder)]
    _delete(run, earlier[keep:] if keep else [])


def drop_checkpoints(run: Run) -> None:
    """The oldest first, so that if this is cut short, training still goes on from the newest."""
    _delete(run, [folder for folder in reversed(run.checkpoints().values()) if _may_go(folder)])


def _may_go(checkpoint: Path) -> bool:
    """Milestones stay, and so do the classic script's checkpoints, which we could not make again."""
    return not (is_foreign(checkpoint) or (checkpoint / MILESTONE).exists())


def _delete(run: Run, checkpoints: list[Path]) -> None:
    for folder in checkpoints:
        # Renamed first, so that a half-deleted folder never looks like a checkpoint.
        folder.rename(folder.with_name(f".{folder.name}.tmp-pruned"))
    for leftover in (run.folder / "checkpoints").glob(".step-*.tmp-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Python does the writing, so that a full disk is an OSError and the file gets the usual mode."""
    path.write_bytes(safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    return safetensors.torch.load(path.read_bytes())
