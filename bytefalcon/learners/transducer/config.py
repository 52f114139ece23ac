"""A transducer's shape. `hidden_size` is the width of each LSTM, and `intermediate_size` that of the decoder."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ...nn.config import DEFAULT_SIZE, ModelConfig, Shape

LABEL_SMOOTHING = 0.02  # Szegedy et al. 2016. It leaves the priors something to decide.
PARAMETERS_PER_SQUARE = 490  # Of the width. Nine in ten are in tables, which cost nothing to multiply.
FEWEST_ROWS = 256


@dataclass(frozen=True)
class TransducerConfig(ModelConfig):
    causal = False
    usual_rows = 2**14

    @classmethod
    def sized(cls, kind: str, vocab_size: int, target: int | None, given: Shape) -> Self:
        """The tables are what brings the total to `target`. A width with no target gets the usual ones."""
        size = target or DEFAULT_SIZE
        width = given.get("hidden_size") or 8 * max(1, round(math.sqrt(size / PARAMETERS_PER_SQUARE) / 8))
        usual = {"hidden_size": width, "embedding_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 2}
        usual |= {"num_attention_heads": 1, "num_key_value_heads": 1, "attention_every": 1}  # It has no attention.
        config = cls.of(kind, {**usual, "window_size": 64, "dropout": 0.1, **given, "vocab_size": vocab_size})
        if config.feature_rows or (target is None and "hidden_size" in given):
            return replace(config, feature_rows=config.feature_rows or cls.usual_rows)
        per_row = (replace(config, feature_rows=FEWEST_ROWS).parameters() - config.parameters()) / FEWEST_ROWS
        return replace(config, feature_rows=max(FEWEST_ROWS, round((size - config.parameters()) / per_row)))

    def parameters(self) -> int:
        """Without the head, which grows with the actions."""
        width, layers, embedding = self.hidden_size, self.num_hidden_layers, self.embedding_size
        lstms = 2 * 4 * width * (embedding + 2 * width * (layers - 1) + (width + 2) * layers)
        decoder = (2 * width + embedding + self.history_rows) * 2 * self.intermediate_size
        return self.feature_rows * embedding + lstms + decoder

    @property
    def history_rows(self) -> int:
        """Of the table that the decoder looks its own past up in."""
        return -(-self.feature_rows // 8)

    @property
    def attention_layers(self) -> list[int]:
        return []
