"""What the kinds that are networks share: their files, their training sources, and starting from another's weights."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.hardware.device import Device, choose_device, keep_freed_memory
from bytefalcon.learners.base import Likelihood, Model, load_model
from bytefalcon.nn.blocks import Network, is_embedding
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.pack import ClassicPack, Pack
from bytefalcon.packing.sources import Sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runs import CONFIG, DamagedModel, Header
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
    by_token: ClassVar[tuple[str, ...]] = ()  # The weights whose rows stand for ids, by how their names begin.

    network: Network
    tokenizer: ByteTokenizer = field()
    device: Device | None = None  # None: it has not been moved from the CPU.

    @classmethod
    @abstractmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Network:
        """With new weights. `folder` is that of the saved model that it is built for, if any."""

    @classmethod
    def create(cls, config: ModelConfig, tokenizer: ByteTokenizer, seed: int = 0, folder: Path | None = None) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(network=cls.build(config, folder), tokenizer=tokenizer)

    @classmethod
    def read(cls, folder: Path, header: Header) -> Self:
        try:
            config = cls.config_class.of(*header)
        except (TypeError, ZeroDivisionError, UserError):
            raise DamagedModel(folder / CONFIG) from None
        model = cls.create(config, ByteTokenizer.load(folder), folder=folder)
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

    def write(self, folder: Path) -> None:
        self.tokenizer.save(folder)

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

    def describe(self) -> str:
        shape = f"{self.config.num_hidden_layers} blocks of width {self.config.hidden_size}"
        return f"{self.kind} model of {self.parameters().total:,} parameters, in {shape}"

    def report(self) -> Report:
        parameters = self.parameters()
        return super().report() | {
            "parameters": parameters._asdict(),
            "parameters_millions": round(parameters.total / 1e6, 3),
            "config": asdict(self.config) | {"padded_vocab_size": self.config.padded_vocab_size},
        }

    def move_to(self, device: str) -> None:
        """It computes in fp32 on every device, so a text gives the same result alone and in a batch."""
        self.device = choose_device(device, "fp32")
        self.network.to(self.device.torch)
        if not self.device.is_gpu:
            keep_freed_memory()

    def adapt(self, sources: Sources) -> None:
        for pack in sources.packs.values():  # The pairs come last, so it is theirs that count as fresh.
            pack.require_tokenizer(self.tokenizer)
            self.seen = self.seen.after(pack.seen(self.tokenizer))
        self.held_out = {}  # They were another model's predictions.
        self.usage.knows_text |= bool(sources.texts)
        self.usage.knows_pairs |= bool(sources.pairs)
        if isinstance(pairs := sources.pairs, Pack):
            self.adapt_to_pairs(pairs, list(sample(pairs.records("train", self.tokenizer), SURVEYED)))
        elif pairs:
            self.adapt_to_stream(pairs)

    def adapt_to_pairs(self, pack: Pack, surveyed: list[Record]) -> None:
        self.usage.instruction, self.usage.longest_output = pack.instruction, int(pack.train.lengths[:, 2].max())
        self.usage.note_texts(surveyed)
        self.precedents = None if are_conversations(surveyed) else Precedents.of(surveyed)

    def adapt_to_stream(self, pack: ClassicPack) -> None:
        raise UserError(f"Only a classic model trains on {pack.folder}; run `bytefalcon pack --format records`.")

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

    def warm_start(self, source: "NetworkModel", folder: Path) -> Report:
        """Take each weight of `source` that has the same name and shape, and whose rows stand for the same tokens."""
        ours, theirs = self.network.state_dict(), source.network.state_dict()
        barred = () if self.tokenizer.fingerprint == source.tokenizer.fingerprint else self.by_token
        fitting = [name for name in ours if name in theirs and ours[name].shape == theirs[name].shape]
        fitting = [name for name in fitting if not name.startswith(barred)]
        self.network.load_state_dict({name: theirs[name] for name in fitting}, strict=False)
        # What the source trained on must never pass for held out.
        self.seen, self.usage.knows_text = source.seen, source.usage.knows_text
        fresh, unused = ([name for name in side if name not in fitting] for side in (ours, theirs))
        share = 100 * sum(ours[name].numel() for name in fitting) / self.parameters().total
        note(f"Took {share:.0f}% of the weights from {folder}.")
        for what, names in ("Starting afresh", fresh), ("Not used", unused):
            if names:
                note(f"{what}: {', '.join(names[:NAMED])}{f' and {len(names) - NAMED} more' * (len(names) > NAMED)}.")
        return {"model": str(folder), "loaded_percent": round(share, 1), "fresh": fresh, "unused": unused}


def load_network(folder: Path) -> NetworkModel:
    if not isinstance(model := load_model(folder), NetworkModel):
        raise UserError(f"{folder} is a {model.kind} model, which takes no steps; name a network's folder.")
    return model


def load_checkpoint(folder: Path) -> Checkpoint:
    model = load_network(folder)
    return read_checkpoint(folder, model, model.state_without_checkpoint(folder))
