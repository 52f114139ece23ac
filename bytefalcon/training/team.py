"""The processes that train together under torchrun. With only one, every call here does nothing.

Rank 0 leads: it runs the command and writes every file. The others only take their share of each step.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from bytefalcon.errors import UserError

PATIENCE = timedelta(minutes=30)  # With a process that is silent. One that has died is noticed at once.
PATIENCE_AT_FIRST = timedelta(days=1)  # While the leader syncs and packs.

Value = TypeVar("Value")

_before_training: list[Any] = []  # A group of its own, since a time limit belongs to a group.


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def leads() -> bool:
    return rank() == 0


def from_leader(value: Value, before_training: bool = False) -> Value:
    """Every process gets the leader's value."""
    held = [value]
    if size() > 1:
        dist.broadcast_object_list(held, src=0, group=_before_training[0] if before_training else None)
    return held[0]


def total(counts: Sequence[int]) -> list[int]:
    """Sums over the team. They travel between hosts, so no GPU is waited for."""
    summed = torch.tensor(counts, dtype=torch.long)
    if size() > 1:
        dist.all_reduce(summed)
    return summed.tolist()


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Join the team that torchrun's variables describe, each process with a GPU of its own if there are any."""
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if on_gpu:
        require_gpus(int(os.environ["LOCAL_WORLD_SIZE"]))
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=PATIENCE)
    _before_training[:] = [dist.new_group(backend="gloo", timeout=PATIENCE_AT_FIRST)]
    try:
        yield
    except RuntimeError as error:
        if not isinstance(error, dist.DistError) and "gloo" not in str(error).lower():
            raise
        raise UserError("Another process of this job has ended; run the same command again to resume.") from None
    _before_training.clear()
    dist.destroy_process_group()


def require_gpus(wanted: int) -> None:
    if wanted > (found := torch.cuda.device_count()):
        raise UserError(f"{wanted} processes need a GPU each, and torch sees {found}; ask for fewer, or --device cpu.")
