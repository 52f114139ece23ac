"""A writer's shape."""

from dataclasses import dataclass, replace

from ...nn.config import ModelConfig, Shape

SIZED_IDS = 384  # The rows for any more ids come on top of the size, or they would crowd out the blocks.
MATCH_LENGTHS = 1, 2, 3, 4, 6, 8, 12, 16, 24  # That the n-gram lookup tells apart.
POINTER_REACH = range(-64, 128)  # The offsets from the lookup's anchor that a writer can copy from.


@dataclass(frozen=True)
class WriterConfig(ModelConfig):
    table_share, usual_rows = 0.25, 2**11

    def rules(self) -> dict[str, object]:
        too_few = 0 < self.experts < self.experts_per_token
        return super().rules() | {"--experts must be at least --experts-per-token": too_few}

    @classmethod
    def usual_shape(cls, size: int, given: Shape) -> Shape:
        # Its tables for ids have about 2,000 rows, which must leave room for blocks.
        shape = cls.proportioned(size, given, widest=size / 5000)
        return shape | {"output_layers": 0 if "attention_every" in given else shape["num_hidden_layers"] // 4}

    def parameters(self) -> int:
        rows = (4 + self.heads_ahead) * self.padded_vocab_size + self.feature_rows + (len(MATCH_LENGTHS) + 1) ** 2
        return super().parameters() + (rows + 2 * pointer_size(self) + len(POINTER_REACH)) * self.hidden_size

    def sized_parameters(self) -> int:
        return replace(self, vocab_size=min(self.vocab_size, SIZED_IDS)).parameters()

    def window(self, layer: int) -> tuple[int, int] | None:
        """The last attention layer sees the whole record."""
        return None if layer == self.attention_layers[-1] else super().window(layer)


def pointer_size(config: ModelConfig) -> int:
    return min(config.hidden_size, 64)
