"""A checkpoint is a saved model with the optimizer's tensors and the run's state beside it."""

import shutil
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from bytefalcon.console import note
from bytefalcon.files import settled
from bytefalcon.model.factory import Model
from bytefalcon.model.folder import DamagedModel, is_classic_folder
from bytefalcon.model.runs import Run
from bytefalcon.model.saving import load_model, read_tensors, save_model, write_tensors
from bytefalcon.training import team
from bytefalcon.training.sharding import is_sharded, read_shards, write_shards
from bytefalcon.training.state import State
from bytefalcon.training.stepper import Stepper

OPTIMIZER, SHARDS, MILESTONE = "optimizer.safetensors", "optimizer", "MILESTONE"


class Checkpoint(NamedTuple):
    folder: Path
    model: Model
    state: State
    optimizer: dict[str, Tensor]


def save_checkpoint(run: Run, model: Model, state: State, stepper: Stepper, milestone: bool) -> Path:
    """Every process must call this, and it returns when the checkpoint is whole."""
    weights, optimizer = stepper.weights(), stepper.optimizer.state_dict()
    sharded = any(map(is_sharded, optimizer.values()))

    def add_files(folder: Path) -> None:
        state.save(folder)
        if sharded:
            write_shards(team.from_leader(folder) / SHARDS, optimizer)
        else:
            write_tensors(folder / OPTIMIZER, optimizer)
        if milestone:
            (folder / MILESTONE).touch()

    if team.leads():
        save_model(model, run.checkpoint(state.global_step), add_files, weights)
    elif sharded:
        write_shards(team.from_leader(Path()) / SHARDS, optimizer)
    team.from_leader(None)
    return run.checkpoint(state.global_step)


def load_checkpoint(folder: Path) -> Checkpoint:
    """Any saved model will do. What it lacks starts afresh."""
    model, tensors, shards = load_model(folder), settled(folder) / OPTIMIZER, settled(folder) / SHARDS
    optimizer = read_shards(shards) if shards.is_dir() else read_tensors(tensors) if tensors.is_file() else {}
    return Checkpoint(folder, model, State.load(folder) or State(model.usage.step), optimizer)


def newest_checkpoint(run: Run) -> Checkpoint | None:
    """The latest point that training can go on from. Damaged ones are passed over, unless all are."""
    damaged: list[DamagedModel] = []
    trained = run.trained_models()
    for folder in [*run.checkpoints().values(), *(end for end in (run.final, run.best) if end in trained)]:
        try:
            return load_checkpoint(folder)
        except DamagedModel as error:
            note(f"Passing over {folder}: {error.path.name} is damaged or missing.")
            damaged.append(error)
    if damaged:
        raise damaged[0]
    return None


def prune(run: Run, keep: int, current: int) -> None:
    """Milestones stay, and so do the classic script's checkpoints, which we could not make again."""
    earlier = [folder for step, folder in run.checkpoints().items() if step <= current]
    ours = [folder for folder in earlier if not (is_classic_folder(folder) or (folder / MILESTONE).exists())]
    for folder in ours[keep:] if keep else []:
        # Renamed first, so that a half-deleted folder never looks like a checkpoint.
        folder.rename(folder.with_name(f".{folder.name}.tmp-pruned"))
    for leftover in (run.folder / "checkpoints").glob(".step-*.tmp-*"):
        shutil.rmtree(leftover, ignore_errors=True)
