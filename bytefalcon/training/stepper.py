"""One update: forward, backward, clip, step. On a GPU the host never waits for any of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from bytefalcon.console import counted, note
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device, keep_freed_memory
from bytefalcon.nn.blocks import Network
from bytefalcon.nn.layers import LossConfig
from bytefalcon.training import distributed
from bytefalcon.training.batches import Batch, Examples, padded_length
from bytefalcon.training.compiler import Compiler
from bytefalcon.training.distributed import placed_like, shard, whole
from bytefalcon.training.optimizer import Optimizer
from bytefalcon.training.settings import Settings

CPU_MICRO_TOKENS = 4096  # Larger is no quicker there, and a CPU out of memory is killed, not told.


MicroBatches = Callable[[int], list[Batch]]  # This process's share of a step, after so many halvings.


class Stepped(NamedTuple):
    measures: Tensor  # The mean loss, the gradient's norm, then what the network logs. Still on the device.
    tokens: int


class Losses(nn.Module):
    """A network's summed losses as a `forward`, which is all that DistributedDataParallel will wrap."""

    def __init__(self, network: Network, device: Device) -> None:
        super().__init__()
        self.network, self._device = network, device

    def forward(self, batch: Batch, loss_config: LossConfig | None = None, **more: Tensor) -> Tensor:
        stays_in_fp32 = self._device.is_emulating and not self.network.can_be_emulated
        with nullcontext() if stays_in_fp32 else self._device.autocast():
            return self.network.losses(
                {name: self._device.put(array) for name, array in batch.arrays.items()} | more, loss_config
            )

    def perturbation(self, batch: Batch, size: float) -> Tensor:
        """[B, T, D]: the move of this size in a row's embeddings that most raises its loss (Miyato et al. 2017)."""
        shape = *batch.arrays["real"].shape, self.network.config.hidden_size
        probe = torch.zeros(shape, device=self._device.torch, requires_grad=True)
        (slope,) = torch.autograd.grad(self(batch, perturbation=probe)[0], probe)
        return size * nn.functional.normalize(slope.nan_to_num(0, 0, 0).flatten(1)).view(shape)


class Stepper:
    """A step is the same whatever the number of processes: its micro-batches are dealt out among them."""

    def __init__(self, network: Network, settings: Settings, device: Device, compile: bool) -> None:
        self.network, self.settings, self.device = network.train(), settings, device
        if not device.is_gpu:
            keep_freed_memory()
        self._losses = self._spread()
        self.optimizer = Optimizer(network, settings, device)
        self.scaler = torch.amp.GradScaler(device.torch.type, enabled=device.precision == "fp16")
        self.compiler = Compiler(network.blocks, settings, compile)
        self.halvings = 0

    def step(
        self,
        batches: MicroBatches,
        rate: float,
        seed: Sequence[int],
        loss_config: LossConfig | None = None,
        decay_share: float = 1.0,
    ) -> Stepped:
        """All that is random follows from `seed`, so a checkpoint needs no generator's state."""
        totals, tokens = self.gradients(batches, seed, loss_config)
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.max_grad_norm or math.inf)
        measures = torch.cat([totals[:1], whole(norm)[None], totals[1:]])
        self.optimizer.step(rate, measures.isfinite().all(), decay_share)
        self.scaler.update()
        return Stepped(measures, tokens)

    def gradients(
        self, batches: MicroBatches, seed: Sequence[int], loss_config: LossConfig | None = None
    ) -> tuple[Tensor, int]:
        """Out of memory, the micro-batches are halved and the step keeps its size."""
        while True:
            own = batches(self.halvings)
            rows = max(batch.shape[0] for batch in own)
            try:
                return self._try(own, seed, loss_config)
            except torch.OutOfMemoryError:
                if rows == 1:
                    remedy = "choose a smaller --size or --context-length, or --activation-checkpointing"
                    raise UserError(f"{self.device.name} has no room for even one record; {remedy}.") from None
                if distributed.world_size() > 1:  # The others are already waiting for this step's gradients.
                    raise UserError(f"{self.device.name} has no room for {rows} rows; lower --batch-size.") from None
            self.halvings += 1
            self.network.zero_grad()
            torch.cuda.empty_cache()
            note(f"Out of memory at {counted(rows, 'row')}; going on with half as many at a time, in the same steps.")

    def micro_batches(
        self, examples: Examples, indices: Sequence[int], seed: Sequence[int], halvings: int = 0
    ) -> list[Batch]:
        """Every process must make as many passes as the others, if need be on a batch that counts for nothing."""
        rows = self.settings.batch_size or math.ceil(len(indices) / self.settings.gradient_accumulation)
        if not self.device.is_gpu:
            rows = min(rows, CPU_MICRO_TOKENS // padded_length(examples, indices))
        rows, processes = max(1, math.ceil(min(rows, len(indices)) / 2**halvings)), distributed.world_size()
        parts = np.array_split(indices, math.ceil(len(indices) / rows / processes) * processes)
        return [
            examples.batch(part.tolist(), seed)
            if len(part)
            else replace(examples.batch(indices[:1]), scored=(0, 0), tokens=0)
            for part in parts[distributed.rank() :: processes]
        ]

    def weights(self) -> dict[str, Tensor]:
        """Whole, on rank 0. Every process must call this."""
        gathered = ((name, whole(weight)) for name, weight in self.network.state_dict().items())
        return {name: weight.cpu() for name, weight in gathered if distributed.is_rank_zero()}

    def load_weights(self, saved: Mapping[str, Tensor]) -> None:
        own = self.network.state_dict()
        self.network.load_state_dict({name: placed_like(saved[name], weight) for name, weight in own.items()})

    def _spread(self) -> nn.Module:
        losses = Losses(self.network, self.device)
        if distributed.world_size() > 1 and self.settings.fsdp:
            if not self.network.can_shard:
                raise UserError("This kind of model cannot be cut into slices; leave out --fsdp.")
            shard(self.network, self.device)
            return losses
        self.network.to(self.device.torch)
        return (
            DistributedDataParallel(losses, find_unused_parameters=self.network.has_idle_weights)
            if distributed.world_size() > 1
            else losses
        )

    def _try(self, batches: list[Batch], seed: Sequence[int], loss_config: LossConfig | None) -> tuple[Tensor, int]:
        """Each loss is summed and divided once by the whole step's targets. A loss with no targets counts as zero."""
        main, later, tokens = distributed.sum_over_ranks(
            np.sum([(*batch.scored, batch.tokens) for batch in batches], 0).tolist()
        )
        asked = loss_config.auxiliary_weight if loss_config else None
        shares = 1 / max(main, 1), (self.network.config.mtp_loss_weight if asked is None else asked) / max(later, 1)
        totals = self.compiler.run(lambda: self._accumulate(batches, shares, seed, loss_config), len(batches) > 1)
        if distributed.world_size() > 1:
            torch.distributed.all_reduce(totals)
        return totals, tokens

    def _accumulate(
        self, batches: list[Batch], shares: tuple[float, float], seed: Sequence[int], loss_config: LossConfig | None
    ) -> Tensor:
        self.network.zero_grad()
        totals, size = [], self.settings.adversarial * (not loss_config or loss_config.adversarial)
        for turn, batch in enumerate(batches):
            draws = np.random.SeedSequence([*seed, turn * distributed.world_size() + distributed.rank()])
            torch.manual_seed(int(draws.generate_state(1)[0]))
            against = {"perturbation": Losses(self.network, self.device).perturbation(batch, size)} if size else {}
            with self._exchanging(turn == len(batches) - 1):
                sums = self._losses(batch, loss_config, **against) * bool(batch.tokens)
                loss = (sums[0] + sums[2]) * shares[0] + sums[1] * shares[1]
                self.scaler.scale(
                    loss * distributed.world_size()
                ).backward()  # Torch averages gradients over the ranks.
            totals.append(torch.cat([loss[None], sums[4:]]).detach())
        return torch.stack(totals).sum(0)

    def _exchanging(self, last: bool) -> AbstractContextManager[Any]:
        holding_back = isinstance(self._losses, DistributedDataParallel) and not last
        return self._losses.no_sync() if holding_back else nullcontext()  # type: ignore[operator]
