"""The classic script's model, for its users. A cycle never tries it unasked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from bytefalcon.corpus.splits import Dataset
from bytefalcon.learners.base import Assessment, NetworkLearner, Prospect
from bytefalcon.nn.config import DEFAULT_SIZE, ModelConfig, Shape

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel

OWN_SHAPE = {
    "embedding_size": 256,
    "ffn_latent_size": 256,
    "memory_size": 128,
    "memory_heads": 4,
    "attention_residual_group_size": 4,
}


@dataclass(frozen=True)
class ClassicConfig(ModelConfig):
    qk_norm = False

    def rules(self) -> dict[str, object]:
        return super().rules() | {
            "--memory-size must be a multiple of --memory-heads": self.memory_size % max(self.memory_heads, 1),
            "--mtp-heads needs a writer with --mtp-loss-weight": self.mtp_heads > 1,
        }

    @classmethod
    def usual_shape(cls, size: int, given: Shape) -> Shape:
        return {
            "hidden_size": 512,
            "num_hidden_layers": 24,
            "num_attention_heads": 8,
            "num_key_value_heads": 2,
            "attention_every": 4,
            "window_size": 512,
            "mtp_loss_weight": 0.2,
            **OWN_SHAPE,
        }

    def widened(self, wanted: float, target: int | None, given: Shape) -> Self:
        return replace(self, intermediate_size=min(max(round(wanted / 64) * 64, 512), 4096))

    def parameters(self) -> int:
        width, memory = self.hidden_size, self.memory_size
        mixers = len(self.attention_layers) * (width + 2 * width * memory + 4 * memory**2)
        ends = (self.padded_vocab_size + 3 * width) * self.embedding_size
        return super().parameters() + mixers + ends + self.num_hidden_layers


class ClassicLearner(NetworkLearner):
    kind, config, pack_format = "classic", ClassicConfig, "classic"
    options = "mtp_loss_weight", "z_loss", "scheduled_sampling", *OWN_SHAPE
    sizes, usual_target = (DEFAULT_SIZE,), DEFAULT_SIZE

    def assess(self, data: Dataset) -> Assessment:
        return Assessment(Prospect.NONE, "it is tried only when asked for")

    def model_class(self) -> type["NetworkModel"]:
        from bytefalcon.learners.classic.model import ClassicModel

        return ClassicModel


LEARNER = ClassicLearner()
