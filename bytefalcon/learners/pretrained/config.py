"""Which base a pretrained model stands on. The shape that it shares with other kinds is only for reports."""

from dataclasses import dataclass
from typing import Any, Self

from bytefalcon.nn.config import ModelConfig


@dataclass(frozen=True)
class PretrainedConfig(ModelConfig):
    base: str = ""  # A name on the hub, or a folder's whole path.
    revision: str = ""  # The hub's commit. A folder has none.
    rank: int = 16  # Of each adapter.

    @classmethod
    def like(cls, kind: str, base: str, revision: str, theirs: Any, context_length: int) -> Self:
        """`theirs` is the base's transformers config."""
        text = theirs.get_text_config(decoder=True)
        names = "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads"
        shape = {name: getattr(text, name, 0) for name in names}
        absent = dict.fromkeys(["num_key_value_heads", "intermediate_size", "attention_every", "window_size"], 0)
        longest = min(context_length, getattr(text, "max_position_embeddings", None) or context_length)
        return cls(kind, **shape, **absent, max_position_embeddings=longest, base=base, revision=revision)

    def rules(self) -> dict[str, object]:
        return {}

    @property
    def attention_layers(self) -> list[int]:
        return []
