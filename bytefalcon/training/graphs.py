"""Replaying whole steps from CUDA graphs.

A small network's step is a thousand tiny kernels, and Python takes up to twenty times as long to launch them as the
GPU takes to run them. A graph launches them all at once. Batches come in a few shapes, so a few graphs serve a run.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bytefalcon.hardware.device import Device

MOST_GRAPHS = 64
MOST_MEMORY = 1 / 3  # Of the card. Graphs keep a step's activations apart from those of an eager step.

Work = Callable[[dict[str, Tensor]], Tensor]


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: dict[str, Tensor]
    output: Tensor


class Graphs:
    """A key stands for all that a step depends on, besides the values of its inputs and of the tensors it updates."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._memory = torch.cuda.get_device_properties(device.torch).total_memory
        self._addresses: list[int] = []
        self.forget()

    def __len__(self) -> int:
        return len(self._recordings)

    def forget(self) -> None:
        self._recordings: dict[Hashable, Recording] = {}
        self._rehearsed: set[Hashable] = set()
        self._pool = torch.cuda.graph_pool_handle()  # Only one graph runs at a time, so they share their memory.

    def follow(self, updated: Iterable[Tensor]) -> None:
        """A graph holds addresses, so all are dropped when a weight or its state has moved, as in a rollback."""
        addresses = [tensor.data_ptr() for tensor in updated]
        if addresses != self._addresses:
            self._addresses = addresses
            self.forget()

    def is_ready_for(self, key: Hashable) -> bool:
        """Not when a key is first met: that step must run eagerly, to choose kernels and to make constants."""
        if key in self._recordings:
            return True
        if key not in self._rehearsed:
            self._rehearsed.add(key)
            return False
        has_room = torch.cuda.max_memory_allocated(self._device.torch) < MOST_MEMORY * self._memory
        return has_room and len(self) < MOST_GRAPHS

    def run(self, key: Hashable, work: Work, arrays: Mapping[str, np.ndarray]) -> Tensor:
        """What `work` gives for the arrays. Its random numbers follow the seed that was set before this call."""
        sent = {name: self._device.put(array) for name, array in arrays.items()}
        if key not in self._recordings:
            self._recordings[key] = self._record(work, sent)
        graph, inputs, output = self._recordings[key]
        for name, values in sent.items():
            inputs[name].copy_(values)
        graph.replay()
        return output.clone()

    def _record(self, work: Work, inputs: dict[str, Tensor]) -> Recording:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            output = work(dict(inputs))
        return Recording(graph, inputs, output)
