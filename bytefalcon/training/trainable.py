"""What the trainer asks of a model, and a model's loss on what is held out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bytefalcon.corpus.splits import Seen
from bytefalcon.files import Report
from bytefalcon.hardware.device import Device
from bytefalcon.nn.blocks import Network
from bytefalcon.nn.layers import LossConfig
from bytefalcon.packing.sources import Sources
from bytefalcon.training.batches import Examples, by_length
from bytefalcon.training.schedule import Passes, Stage
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import Losses

VALIDATION_TOKENS = 4096  # In one of `--eval-batches`.


class Trainable(ABC):
    network: Network
    seen: Seen
    defaults: ClassVar[Settings] = Settings()
    passes: ClassVar[Passes] = Passes()
    reads_plain_text: ClassVar[bool] = False
    overflows_in_fp16: ClassVar[bool] = False
    unlearnable: ClassVar[tuple[str, str]] = (  # What the records that it leaves out are, and the remedy.
        "longer than the context",
        "split them, raise --context-length for a new run, or use --kind editor, which reads any length",
    )

    @abstractmethod
    def divided(self, sources: Sources, boundary: int | None) -> Sources:
        """With the pairs' input keys below `boundary` held out, and with a teacher's outputs among the rest."""

    @abstractmethod
    def adapt(self, sources: Sources) -> None:
        """Take in what must be known of the sources before training on them."""

    @abstractmethod
    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        """One split of one source, as this model reads it."""

    @abstractmethod
    def random_examples(self, rows: int, context: int) -> Examples:
        """Rows of equal length, at most `context`, to time a step on."""

    @abstractmethod
    def first_loss_range(self) -> tuple[float, float]:
        """A new model guesses evenly. Far from that, the device or the data is broken."""

    @abstractmethod
    def require_stages(self, stages: tuple[Stage, ...]) -> None:
        """Refuse those that change something which this model lacks."""

    @abstractmethod
    def save_at(
        self, step: int, path: Path, weights: dict[str, Tensor], add_files: Callable[[Path], None] | None = None
    ) -> None:
        """`weights` stands in for the network's own, which may be spread over several devices."""

    def step_tokens(self) -> int:
        return step_tokens(self.network.config.hidden_size)

    def loss_config(self, settings: Settings, stage: Stage, share_done: float) -> LossConfig:
        return LossConfig()

    def log_fields(self, measures: list[float]) -> Report:
        """Names what the network's `losses` added for the log."""
        return {}


def step_tokens(width: int) -> int:
    """Small steps learn most from each token. They grow with the width, as Muon's cost for each weight does."""
    return 2048 * max(1, width // 128)


class HeldOutLoss(NamedTuple):
    nats: float
    targets: int
    right: int  # Targets that were the network's first guess.

    @property
    def mean(self) -> float | None:
        return self.nats / self.targets if self.targets else None


@torch.no_grad()
def held_out_loss(network: Network, examples: Examples, device: Device, batches: int | None = None) -> HeldOutLoss:
    """Over all the examples, or over the first `batches`' worth, which are the same every time."""
    count = batches and int(np.searchsorted(examples.lengths.cumsum(), batches * VALIDATION_TOKENS)) + 1
    training, sums, targets = network.training, torch.zeros(4, device=device.torch), 0
    network.to(device.torch).eval()
    for batch in map(examples.batch, by_length(examples.lengths[:count], VALIDATION_TOKENS)):
        sums += Losses(network, device)(batch)[:4]
        targets += batch.scored[0]
    network.train(training)
    nats, _, _, right = sums.tolist()
    return HeldOutLoss(nats, targets, round(right))


def mixed_loss(losses: Mapping[str, float | None], sources: Sources) -> float | None:
    """The mean over the sources that have a loss, as they are mixed."""
    known = {name: loss for name, loss in losses.items() if loss is not None}
    return fmean(known.values(), [sources.weights[name] for name in known]) if known else None
