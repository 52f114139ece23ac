"""An editor's shape."""

from dataclasses import dataclass

from ...nn.config import ModelConfig, Shape


@dataclass(frozen=True)
class EditorConfig(ModelConfig):
    causal = False
    table_share, usual_rows = 0.87, 2**14

    @classmethod
    def usual_shape(cls, size: int, given: Shape) -> Shape:
        return cls.proportioned(size, given) | {"window_size": 128, "dropout": 0.15}

    def parameters(self) -> int:
        """Without the heads, which grow with the edits."""
        return super().parameters() + self.feature_rows * self.hidden_size

    def window(self, layer: int) -> None:
        return None
