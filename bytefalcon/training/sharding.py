"""FSDP2: each process holds a slice of every weight. Tensors that are not sliced pass through unchanged."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from bytefalcon.hardware.device import Device
from bytefalcon.model.factory import Network
from bytefalcon.training import team


def shard(network: Network, device: Device) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard, register_fsdp_forward_method

    mesh = init_device_mesh(device.torch.type, (team.size(),))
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
