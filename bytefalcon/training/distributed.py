"""Training in several processes under torchrun, with FSDP2 (Zhao et al. 2023) if asked.

Rank 0 runs the command and writes every file. The others only take their share of each step. With a single process,
and for tensors that are not sharded, every call here passes its argument through.
"""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device
from bytefalcon.nn.blocks import Network

PATIENCE = timedelta(minutes=30)  # With a process that is silent. One that has died is noticed at once.
PATIENCE_AT_FIRST = timedelta(days=1)  # While rank 0 syncs and packs.

Value = TypeVar("Value")

_before_training: list[Any] = []  # A group of its own, since a time limit belongs to a group.


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def is_rank_zero() -> bool:
    return rank() == 0


def broadcast(value: Value, before_training: bool = False) -> Value:
    """Every process gets rank 0's value."""
    held = [value]
    if world_size() > 1:
        dist.broadcast_object_list(held, src=0, group=_before_training[0] if before_training else None)
    return held[0]


def sum_over_ranks(counts: Sequence[int]) -> list[int]:
    """Sums over the ranks. They travel between hosts, so no GPU is waited for."""
    summed = torch.tensor(counts, dtype=torch.long)
    if world_size() > 1:
        dist.all_reduce(summed)
    return summed.tolist()


@contextmanager
def process_group(device: str) -> Iterator[None]:
    """Join the group that torchrun's variables describe, each process with a GPU of its own if there are any."""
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


def shard(network: Network, device: Device) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard, register_fsdp_forward_method

    mesh = init_device_mesh(device.torch.type, (world_size(),))
    for module in *network.blocks, network:
        # The root too, or a validation pass would leave it whole and the optimizer would miss its weights.
        fully_shard(module, mesh=mesh, reshard_after_forward=True)
    register_fsdp_forward_method(network, "losses")


def is_sharded(tensor: Tensor) -> bool:
    return hasattr(tensor, "full_tensor")


def whole(tensor: Any) -> Tensor:
    """Every process must call this."""
    return tensor.full_tensor() if is_sharded(tensor) else tensor


def own_part(tensor: Any) -> Tensor:
    """A view of what this process holds."""
    return tensor.to_local() if is_sharded(tensor) else tensor


def placed_like(value: Tensor, weight: Any) -> Tensor:
    """A whole tensor of `weight`'s shape, or a stack of such, on its device and sliced as it is."""
    value = value.to(weight.device)
    if not (is_sharded(weight) and value.ndim):
        return value
    from torch.distributed.tensor import Shard, distribute_tensor

    return distribute_tensor(value, weight.device_mesh, [Shard(value.ndim - weight.ndim)], src_data_rank=None)


def write_shards(folder: Path, tensors: dict[str, Tensor]) -> None:
    """A distributed checkpoint, a file from each process. In safetensors, as the default format holds a pickle."""
    import torch.distributed.checkpoint as dcp

    try:
        dcp.save(tensors, storage_writer=dcp.HuggingFaceStorageWriter(str(folder), save_distributed=True))
    except dcp.CheckpointException as error:
        raise next(cause for cause, _ in error.failures.values()) from None


def read_shards(folder: Path) -> dict[str, Tensor]:
    """Whole, so that any number of processes can go on from them."""
    import torch.distributed.checkpoint as dcp

    reader = dcp.HuggingFaceStorageReader(str(folder))
    saved: dict[str, Any] = reader.read_metadata().state_dict_metadata
    tensors = {name: torch.empty(entry.size, dtype=entry.properties.dtype) for name, entry in saved.items()}
    with warnings.catch_warnings(action="ignore"):  # That it is loading in a single process, as it was told to.
        dcp.load(tensors, storage_reader=reader, no_dist=True)
    return tensors
