"""Building a model of any kind."""

from dataclasses import dataclass, field

import torch

from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.data.seen import Seen
from bytefalcon.model.classic import Classic
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.editor import Editor
from bytefalcon.model.usage import InferenceConfig
from bytefalcon.model.writer import Writer
from bytefalcon.packing.tokenizer import ByteTokenizer

Network = Writer | Editor | Classic


@dataclass
class Model:
    """All that a saved model holds."""

    network: Network
    tokenizer: ByteTokenizer
    usage: InferenceConfig = field(default_factory=InferenceConfig)
    seen: Seen = field(default_factory=Seen)

    @property
    def config(self) -> ModelConfig:
        return self.network.config

    def parameters(self) -> dict[str, int]:
        sizes = {name: weight.numel() for name, weight in self.network.named_parameters()}
        total, embedding = (sum(sizes.values()), sum(size for name, size in sizes.items() if is_embedding(name)))
        return {"total": total, "trainable": total, "embedding": embedding, "non_embedding": total - embedding}


def is_embedding(name: str) -> bool:
    return name.endswith("_embedding.weight")


def build_network(config: ModelConfig, vocabulary: Vocabulary | None = None, seed: int = 0) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if config.kind == "editor":
            return Editor(config, vocabulary or Vocabulary())
        return Classic(config) if config.kind == "classic" else Writer(config)
