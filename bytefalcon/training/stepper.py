"""One update: forward, backward, clip, step. On a GPU the host never waits for any of it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from bytefalcon.console import counted, note
from bytefalcon.data.batches import Batch, Examples
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device
from bytefalcon.model.factory import Network
from bytefalcon.training.compiler import Compiler
from bytefalcon.training.optimizer import Optimizer
from bytefalcon.training.settings import Settings

CPU_MICRO_TOKENS = 4096  # Larger is no faster there, and a CPU out of memory is killed, not told.


class Stepped(NamedTuple):
    measures: Tensor  # [2] the mean loss and the gradient's norm, still on the device.
    tokens: int


class Stepper:
    def __init__(self, network: Network, settings: Settings, device: Device, compile: bool) -> None:
        self.network, self.settings, self.device = network.to(device.torch).train(), settings, device
        self.optimizer = Optimizer(network, settings, device)
        self.scaler = torch.amp.GradScaler(device.torch.type, enabled=device.precision == "fp16")
        self.compiler = Compiler(network.blocks, settings, compile)
        self.halvings = 0

    def step(self, examples: Examples, indices: Sequence[int], rate: float, seed: Sequence[int]) -> Stepped:
        """All that is random follows from `seed`, so a checkpoint needs no generator's state."""
        loss, tokens = self.gradients(examples, indices, seed)
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.max_grad_norm or math.inf)
        measures = torch.stack([loss, norm])
        self.optimizer.step(rate, wanted=measures.isfinite().all())
        self.scaler.update()
        return Stepped(measures, tokens)

    def gradients(self, examples: Examples, indices: Sequence[int], seed: Sequence[int]) -> tuple[Tensor, int]:
        """Out of memory, the micro-batches are halved and the step keeps its size."""
        while True:
            rows = self._micro_rows(examples, indices)
            batches = [examples.batch(indices[at : at + rows], seed) for at in range(0, len(indices), rows)]
            try:
                return self._try_compiled(batches, seed), sum(batch.tokens for batch in batches)
            except torch.OutOfMemoryError:
                if rows == 1:
                    remedy = "choose a smaller --size or --context-length"
                    raise UserError(f"{self.device.name} has no room for even one record; {remedy}.") from None
            self.halvings += 1
            self.network.zero_grad()
            torch.cuda.empty_cache()
            note(f"Out of memory at {counted(rows, 'row')}; going on with half as many at a time, in the same steps.")

    def _micro_rows(self, examples: Examples, indices: Sequence[int]) -> int:
        rows = self.settings.batch_size or math.ceil(len(indices) / self.settings.gradient_accumulation)
        if not self.device.is_gpu:
            rows = min(rows, CPU_MICRO_TOKENS // int(examples.lengths[list(indices)].max()))
        return max(1, math.ceil(min(rows, len(indices)) / 2**self.halvings))

    def _try_compiled(self, batches: list[Batch], seed: Sequence[int]) -> Tensor:
        return self.compiler.run(lambda: self._accumulate(batches, seed), accumulating=len(batches) > 1)

    def _accumulate(self, batches: list[Batch], seed: Sequence[int]) -> Tensor:
        """Losses are summed, and divided once by the whole step's targets. None of a kind adds nothing."""
        self.network.zero_grad()
        torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        main, second = (max(sum(counts), 1) for counts in zip(*(batch.scored for batch in batches), strict=True))
        total = torch.zeros((), device=self.device.torch)
        for batch in batches:
            losses = summed_losses(self.network, batch, self.device)
            loss = losses[0] / main + self.network.config.mtp_loss_weight * losses[1] / second
            self.scaler.scale(loss).backward()
            total += loss.detach()
        return total


def summed_losses(network: Network, batch: Batch, device: Device) -> Tensor:
    with device.autocast():
        return network.losses({name: device.put(array) for name, array in batch.arrays.items()})
