"""A model's shape. This file does not import torch."""

from dataclasses import dataclass
from typing import Any

from bytefalcon.errors import UserError

KINDS = ("writer", "editor", "classic")


@dataclass(frozen=True)
class ModelConfig:
    """The names are those of a classic `config.json`. A zero means that the kind has no such part."""

    kind: str
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    intermediate_size: int
    attention_every: int
    window_size: int  # How far local attention reaches; for an editor, how many pieces it reads at once.
    conv_kernel_size: int = 4
    max_position_embeddings: int = 4096
    rope_theta: float = 10000.0
    rms_norm_eps: float = 1e-5
    mtp_loss_weight: float = 0.0
    dropout: float = 0.0
    feature_rows: int = 0  # Of the table that hashed features are looked up in.
    # Writer only.
    output_layers: int = 0  # The last blocks have no attention, so that training can spare them the prompt.
    mtp_heads: int = 1
    experts: int = 0
    experts_per_token: int = 2
    gate_temperature: float = 1.0
    # Classic only.
    embedding_size: int = 0
    ffn_latent_size: int = 0
    memory_size: int = 0
    memory_heads: int = 0
    attention_residual_group_size: int = 0

    def __post_init__(self) -> None:
        rules = {
            "--hidden-size must be an even multiple of --heads": self.hidden_size % (2 * self.num_attention_heads),
            "--heads must be a multiple of --kv-heads": self.num_attention_heads % self.num_key_value_heads,
            "--memory-size must be a multiple of --memory-heads": self.memory_size % max(self.memory_heads, 1),
            "--mtp-loss-weight does not apply to an editor": self.kind == "editor" and self.mtp_loss_weight,
            "--mtp-heads needs a writer with --mtp-loss-weight": self.mtp_heads > 1
            and not (self.kind == "writer" and self.mtp_loss_weight),
            "--experts needs --kind writer": self.experts and self.kind != "writer",
            "--experts must be at least --experts-per-token": 0 < self.experts < self.experts_per_token,
        }
        for rule, broken in rules.items():
            if broken:
                raise UserError(f"That model cannot be built: {rule}.")

    @property
    def shape(self) -> dict[str, Any]:
        """As a `Request` takes it."""
        return {name: value for name, value in vars(self).items() if name not in ("kind", "vocab_size")}

    @property
    def causal(self) -> bool:
        return self.kind != "editor"

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    @property
    def padded_vocab_size(self) -> int:
        return -(-self.vocab_size // 64) * 64

    @property
    def heads_ahead(self) -> int:
        """How many tokens beyond the next one it learns to predict."""
        return self.mtp_heads if self.mtp_loss_weight else 0

    @property
    def attention_layers(self) -> list[int]:
        layers = range(self.attention_every - 1, self.num_hidden_layers, self.attention_every)
        reading = self.num_hidden_layers - self.output_layers
        if not self.output_layers:
            return list(layers)
        return [-(-reading * ordinal // len(layers)) - 1 for ordinal in range(1, len(layers) + 1)]

    def window(self, layer: int) -> tuple[int, int] | None:
        """The size and shift of the blocks that an attention layer looks within; None if it sees all."""
        if self.kind == "editor" or (self.kind == "writer" and layer == self.attention_layers[-1]):
            return None
        return self.window_size, self.attention_layers.index(layer) % 2 * (self.window_size // 2)
