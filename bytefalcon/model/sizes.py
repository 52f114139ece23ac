"""From a kind, a size and any shape flags to a config. This file does not import torch."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Any

from bytefalcon.errors import UserError
from bytefalcon.model.config import ModelConfig

DEFAULT_SIZE = 60_000_000
SMALLEST, LARGEST = 10_000, 10_000_000_000
TABLE_SHARES = {"writer": 0.25, "editor": 0.8}  # Of the parameters. Looking one up is nearly free; a block's are not.
SIZED_IDS = 384  # The rows for any more ids come on top of the size, or they would crowd out the blocks.
MATCH_LENGTHS = 1, 2, 3, 4, 6, 8, 12, 16, 24  # That a writer's recall tells apart.
POINTER_REACH = range(-64, 128)  # The offsets from recall's anchor that a writer can copy from.
EDITOR_DROPOUT = 0.15

CLASSIC_ONLY = {
    "embedding_size": 256,
    "ffn_latent_size": 256,
    "memory_size": 128,
    "memory_heads": 4,
    "attention_residual_group_size": 4,
}
CLASSIC_SHAPE: dict[str, Any] = {
    "hidden_size": 512,
    "num_hidden_layers": 24,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "attention_every": 4,
    "window_size": 512,
    "mtp_loss_weight": 0.2,
    **CLASSIC_ONLY,
}
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


@dataclass(frozen=True)
class Request:
    """What the user said about the model. Whatever they left out is None or absent."""

    kind: str | None = None  # A kind, or "auto".
    size: int | None = None  # `--size`, which also names the run.
    target_parameters: int | None = None  # The classic flag, which does not.
    shape: dict[str, Any] = field(default_factory=dict)  # By the names of `ModelConfig`.

    @property
    def named_kind(self) -> str | None:
        kind = None if self.kind == "auto" else self.kind
        if not any(map(self.shape.get, CLASSIC_ONLY)):
            return kind
        if kind not in (None, "classic"):
            raise UserError(
                f"Only the classic model has those shape flags; leave them out, or leave out --kind {kind}."
            )
        return "classic"

    @property
    def target(self) -> int | None:
        return self.target_parameters or self.size


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmb]?)", text.lower())
    size = round(float(match[1]) * _UNITS[match[2]]) if match else 0
    if not SMALLEST <= size <= LARGEST:
        raise ValueError(f"{text!r} is not a size from 10k to 10b, such as 1m or 60m")
    return size


def size_name(size: int) -> str:
    unit = max((unit for unit, value in _UNITS.items() if value <= size), key=_UNITS.__getitem__)
    return f"{size / _UNITS[unit]:g}{unit}"


def configure(kind: str, vocab_size: int, target: int | None, shape: dict[str, Any]) -> ModelConfig:
    """The feed-forward width is what brings the total to `target`. A width with no target gets the usual one."""
    size = target or DEFAULT_SIZE
    chosen = {**CLASSIC_SHAPE, **shape} if kind == "classic" else _our_shape(kind, size, shape)
    config = ModelConfig(**{"kind": kind, "vocab_size": vocab_size, "intermediate_size": 0, **chosen})
    if config.intermediate_size:
        return config
    each = sized_parameters(replace(config, intermediate_size=1)) - sized_parameters(config)
    wanted = (size - sized_parameters(config)) / each
    if kind == "classic":
        return replace(config, intermediate_size=min(max(round(wanted / 64) * 64, 512), 4096))
    if target is None and "hidden_size" in shape:
        rows = min(config.feature_rows, 2**14 if kind == "editor" else 2**11)
        return replace(config, intermediate_size=3 * config.hidden_size, feature_rows=shape.get("feature_rows", rows))
    step = 32 if wanted > 256 else 8
    return replace(config, intermediate_size=max(round(wanted / step) * step, step))


def _our_shape(kind: str, size: int, given: dict[str, Any]) -> dict[str, Any]:
    """A block holds about 12 D² parameters, and a model is about 50 times as wide as it is deep."""
    table = size * TABLE_SHARES[kind]
    layers = given.get("num_hidden_layers") or max(4, 2 * round(((size - table) / 12 / 50**2) ** (1 / 3) / 2))
    ideal = math.sqrt((size - table) / 12 / layers)
    if kind == "writer":
        ideal = min(ideal, size / 5000)  # Its tables for ids have about 2,000 rows, which must leave room for blocks.
    step = 64 if ideal > 320 else 32 if ideal > 80 else 8
    width = given.get("hidden_size") or max(8, round(ideal / step) * step)
    head_size = 64 if width > 320 and width % 64 == 0 else math.gcd(width, 32)
    heads = given.get("num_attention_heads") or max(1, width // head_size)
    return {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads // 2 if heads % 2 == 0 else heads,
        "attention_every": min(layers, 2 if layers < 12 else 3),
        "window_size": 128 if kind == "editor" else 512,
        "feature_rows": int(table / width),
        "dropout": EDITOR_DROPOUT if kind == "editor" else 0.0,
        "output_layers": layers // 4 if kind == "writer" and "attention_every" not in given else 0,
        **given,
    }


def pointer_size(config: ModelConfig) -> int:
    return min(config.hidden_size, 64)


def sized_parameters(config: ModelConfig) -> int:
    """Those that `--size` counts."""
    ids = config.vocab_size if config.kind == "classic" else min(config.vocab_size, SIZED_IDS)
    return count_parameters(replace(config, vocab_size=ids))


def count_parameters(config: ModelConfig) -> int:
    """Without an editor's heads, which grow with its edits."""
    width, latent, memory = config.hidden_size, config.ffn_latent_size, config.memory_size
    attention_layers = len(config.attention_layers)
    convolution = 3 * width**2 + config.conv_kernel_size * width
    attention = 2 * width**2 + 2 * width * config.num_key_value_heads * config.head_size
    feed_forward = 2 * width * latent + 3 * (latent or width) * config.intermediate_size
    every_block = 2 * width + (config.experts * (feed_forward + width) or feed_forward)
    if config.kind == "classic":
        ends = (config.padded_vocab_size + 3 * width) * config.embedding_size
        every_block += 1
        attention += width + 2 * width * memory + 4 * memory**2
    elif config.kind == "writer":
        rows = (4 + config.heads_ahead) * config.padded_vocab_size + config.feature_rows + (len(MATCH_LENGTHS) + 1) ** 2
        ends = (rows + 2 * pointer_size(config) + len(POINTER_REACH)) * width
    else:
        ends = config.feature_rows * width
    mixers = attention_layers * attention + (config.num_hidden_layers - attention_layers) * convolution
    return ends + width + mixers + config.num_hidden_layers * every_block
