"""What the kinds that are networks share: their files, their training sources, and starting from another's weights."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from bytefalcon.console import note, some
from bytefalcon.corpus.pairs import Pairs
from bytefalcon.corpus.splits import Seen
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.hardware.device import Device, choose_device, keep_freed_memory
from bytefalcon.learners.base import Likelihood, Model, load_model
from bytefalcon.nn.blocks import Network, is_embedding
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.sources import Sources
from bytefalcon.runs import CONFIG, DamagedModel, Header
from bytefalcon.runtime.habits import Habits
from bytefalcon.runtime.novelty import Novelty
from bytefalcon.runtime.precedents import Precedents
from bytefalcon.runtime.records import Record, are_conversations, sample
from bytefalcon.training.batches import Examples
from bytefalcon.training.checkpoints import Checkpoint, State, read_checkpoint, read_tensors, write_tensors
from bytefalcon.training.schedule import Stage
from bytefalcon.training.trainable import Trainable, held_out_loss

WEIGHTS = "model.safetensors"
SURVEYED = 5000  # Records, to learn what the texts are like.
SLOW_ON_A_CPU = 10_000_000  # Parameters outside the embeddings.
NAMED = 6  # Weights, in the note on a warm start. The report has them all.


class Parameters(NamedTuple):
    total: int
    trainable: int
    embedding: int
    non_embedding: int


class ExportedNetwork(NamedTuple):
    module: Network
    build: Callable[[Report], Network]  # An empty one, from the export's facts.
    traceable: Callable[[], nn.Module]  # One that ONNX can take.
    inputs: dict[str, Tensor]  # An example of each, as [rows, length, ...].
    outputs: list[str]
    tokenizer: dict[str, bytes]  # Files for `AutoTokenizer`, if it is a causal language model.
    card: str = ""


@dataclass(kw_only=True)
class NetworkModel(Model, Trainable):
    config_class: ClassVar[type[ModelConfig]]

    network: Network
    device: Device | None = None  # None: it has not been moved from the CPU.

    @classmethod
    @abstractmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Network:
        """With new weights. `folder` is that of the saved model that it is built for, if any."""

    @classmethod
    def create(cls, config: ModelConfig, seed: int = 0, folder: Path | None = None, **parts: Any) -> Self:
        """`parts` are the kind's own fields, such as a tokenizer."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(network=cls.build(config, folder), **parts)

    @classmethod
    def read(cls, folder: Path, header: Header, **parts: Any) -> Self:
        try:
            config = cls.config_class.of(*header)
        except (TypeError, ZeroDivisionError, UserError):
            raise DamagedModel(folder / CONFIG) from None
        model = cls.create(config, folder=folder, **parts)
        try:
            model.network.load_state_dict(model.read_weights(folder))
        except RuntimeError as error:
            raise DamagedModel(folder / CONFIG) from error
        model.network.eval()
        return model

    def read_weights(self, folder: Path) -> dict[str, Tensor]:
        return read_tensors(folder / WEIGHTS)

    def state_without_checkpoint(self, folder: Path) -> State:
        return State(self.usage.step)

    def save(self, path: Path, add_files: Callable[[Path], None] | None = None) -> None:
        self.save_at(self.usage.step, path, self.network.state_dict(), add_files)

    def save_at(
        self, step: int, path: Path, weights: dict[str, Tensor], add_files: Callable[[Path], None] | None = None
    ) -> None:
        def add_weights(folder: Path) -> None:
            write_tensors(folder / WEIGHTS, weights)
            if add_files:
                add_files(folder)

        self.usage.step = step
        super().save(path, add_weights)

    @property
    def config(self) -> ModelConfig:
        return self.network.config

    def header(self) -> Header:
        return Header(self.kind, self.config.shape)

    def parameters(self) -> Parameters:
        sizes = {name: weight.numel() for name, weight in self.network.named_parameters()}
        total, embedding = sum(sizes.values()), sum(size for name, size in sizes.items() if is_embedding(name))
        return Parameters(total, total, embedding, total - embedding)

    @property
    def is_slow(self) -> bool:
        return self.parameters().non_embedding > SLOW_ON_A_CPU and not (self.device and self.device.is_gpu)

    @property
    def worker_seconds(self) -> float | None:
        """A large network's products keep every core busy as it is."""
        return None if self.is_slow or (self.device and self.device.is_gpu) else 2.0

    def describe(self) -> str:
        shape = f"{self.config.num_hidden_layers} blocks of width {self.config.hidden_size}"
        return f"{self.kind} model of {self.parameters().total:,} parameters, in {shape}"

    def report(self) -> Report:
        parameters = self.parameters()
        return super().report() | {
            "parameters": parameters._asdict(),
            "parameters_millions": round(parameters.total / 1e6, 3),
            "config": {name: value for name, value in asdict(self.config).items() if value},
        }

    def move_to(self, device: str) -> None:
        """It computes in fp32 on every device, so a text gives the same result alone and in a batch."""
        self.device = choose_device(device, "fp32")
        self.network.to(self.device.torch)
        if not self.device.is_gpu:
            keep_freed_memory()

    def divided(self, sources: Sources, boundary: int | None) -> Sources:
        pairs = sources.records if boundary is None else sources.records.holding_out(boundary, self.seen)
        return sources.with_pairs(pairs.joined(sources.distilled) if sources.distilled else pairs)

    def adapt(self, sources: Sources) -> None:
        pairs = sources.records
        self.meet(pairs.seen)
        self.adapt_to_pairs(pairs, self.survey(pairs.train, pairs.instruction), sources.words)

    def adapt_to_pairs(self, pairs: Pairs, surveyed: list[Record], listed: tuple[str, ...]) -> None:
        """Take in what the kind itself must know of them, and of the words that the user `listed`."""

    def meet(self, seen: Seen) -> None:
        self.seen = self.seen.after(seen)
        self.held_out = {}  # They were another model's predictions.

    def survey(self, records: Iterable[Record], instruction: str) -> list[Record]:
        """Note what the first of the training records are like, and return those."""
        surveyed = list(sample(records, SURVEYED))
        self.usage.knows_pairs, self.usage.instruction = True, instruction
        self.usage.note_texts(surveyed)
        self.precedents = None if are_conversations(surveyed) else Precedents.of(surveyed)
        self.habits = None if are_conversations(surveyed) else Habits.of(surveyed)
        self.novelty = None if are_conversations(surveyed) else Novelty.of(surveyed)
        return surveyed

    def require_stages(self, stages: tuple[Stage, ...]) -> None:
        if any(stage != Stage(stage.start, stage.batch) for stage in stages):
            whose = f"{'An' if self.kind[0] in 'aeiou' else 'A'} {self.kind}'s"
            raise UserError(f"{whose} stages can change only its batch; leave the rest out of --stages.")

    def likelihood_of(self, examples: Examples, size: int | None = None) -> Likelihood:
        """Without the `size` of the targets in bytes, there is only a loss."""
        nats, targets, right = held_out_loss(self.network, examples, self.device or choose_device("cpu", "fp32"))
        if not (targets and math.isfinite(nats)) or size == 0:
            return Likelihood()
        values = [nats / targets]
        if size:
            values += nats / math.log(2) / size, math.exp(min(nats / targets, 700)), 100 * right / targets
        return Likelihood(*(round(value, 4) for value in values))

    def unshared_with(self, source: "NetworkModel") -> tuple[str, ...]:
        """How the names begin of the weights that mean something else there."""
        return ()

    def warm_start(self, source: "NetworkModel", folder: Path) -> Report:
        """Take each weight of `source` that has the same name and shape, and whose rows stand for the same tokens."""
        ours, theirs = self.network.state_dict(), source.network.state_dict()
        fitting = [name for name in ours if name in theirs and ours[name].shape == theirs[name].shape]
        fitting = [name for name in fitting if not name.startswith(self.unshared_with(source))]
        self.network.load_state_dict({name: theirs[name] for name in fitting}, strict=False)
        # What the source trained on must never pass for held out.
        self.seen, self.usage.knows_text = source.seen, source.usage.knows_text
        fresh, unused = ([name for name in side if name not in fitting] for side in (ours, theirs))
        share = 100 * sum(ours[name].numel() for name in fitting) / self.parameters().total
        note(f"Took {share:.0f}% of the weights from {folder}.")
        for what, names in ("Starting afresh", fresh), ("Not used", unused):
            if names:
                note(f"{what}: {some(names, NAMED)}.")
        return {"model": str(folder), "loaded_percent": round(share, 1), "fresh": fresh, "unused": unused}


def load_network(folder: Path) -> NetworkModel:
    if not isinstance(model := load_model(folder), NetworkModel):
        raise UserError(f"{folder} is a {model.kind} model, which takes no steps; name a network's folder.")
    return model


def load_checkpoint(folder: Path) -> Checkpoint:
    model = load_network(folder)
    return read_checkpoint(folder, model, model.state_without_checkpoint(folder))
