"""A network's shape, and how a size in parameters becomes one. Each kind has a subclass."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from ..errors import UserError

DEFAULT_SIZE = 60_000_000
ANY_BASE = "auto"
SMALLEST, LARGEST = 10_000, 10_000_000_000
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}

Shape = dict[str, Any]  # Some fields of a `ModelConfig`, as flags or a `config.json` give them.


@dataclass(frozen=True)
class ModelConfig:
    """The names are those of a classic `config.json`. A zero means that the kind has no such part."""

    causal: ClassVar[bool] = True
    qk_norm: ClassVar[bool] = True
    table_share: ClassVar[float]  # Of the parameters. Looking one up is nearly free; a block's are not.
    usual_rows: ClassVar[int]  # In that table, for a width that is given without a size.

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
        for rule, broken in self.rules().items():
            if broken:
                raise UserError(f"That model cannot be built: {rule}.")

    def rules(self) -> dict[str, object]:
        """Each with whether this shape breaks it."""
        return {
            "--hidden-size must be an even multiple of --heads": self.hidden_size % (2 * self.num_attention_heads),
            "--heads must be a multiple of --kv-heads": self.num_attention_heads % self.num_key_value_heads,
            "--mtp-heads needs a writer with --mtp-loss-weight": self.mtp_heads > 1 and not self.mtp_loss_weight,
        }

    @classmethod
    def of(cls, kind: str, shape: Shape) -> Self:
        """Keys that are no field, of which the classic script saved some, are passed over."""
        named: Shape = shape | {"kind": kind}
        return cls(**{field.name: named[field.name] for field in fields(cls) if field.name in named})

    @classmethod
    def sized(cls, kind: str, vocab_size: int, target: int | None, given: Shape) -> Self:
        """The feed-forward width is what brings the total to `target`. A width with no target gets the usual one."""
        size = target or DEFAULT_SIZE
        config = cls.of(
            kind, {"intermediate_size": 0, **cls.usual_shape(size, given), **given, "vocab_size": vocab_size}
        )
        if config.intermediate_size:
            return config
        per_channel = replace(config, intermediate_size=1).sized_parameters() - config.sized_parameters()
        return config.widened((size - config.sized_parameters()) / per_channel, target, given)

    @classmethod
    def usual_shape(cls, size: int, given: Shape) -> Shape:
        """All but the feed-forward width, for a model of about `size` parameters that has what was `given`."""
        return cls.proportioned(size, given)

    @classmethod
    def proportioned(cls, size: int, given: Shape, widest: float = math.inf) -> Shape:
        """A block holds about 12 D² parameters, and a model is about 50 times as wide as it is deep."""
        table = size * cls.table_share
        layers = given.get("num_hidden_layers") or max(4, 2 * round(((size - table) / 12 / 50**2) ** (1 / 3) / 2))
        ideal = min(math.sqrt((size - table) / 12 / layers), widest)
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
            "window_size": 512,
            "feature_rows": int(table / width),
        }

    def widened(self, wanted: float, target: int | None, given: Shape) -> Self:
        """With a feed-forward width near the `wanted` one."""
        if target is None and "hidden_size" in given:
            rows = given.get("feature_rows", min(self.feature_rows, self.usual_rows))
            return replace(self, intermediate_size=3 * self.hidden_size, feature_rows=rows)
        step = 32 if wanted > 256 else 8
        return replace(self, intermediate_size=max(round(wanted / step) * step, step))

    def parameters(self) -> int:
        """Of the blocks and the last norm. A kind adds its own."""
        width, latent, attention_layers = self.hidden_size, self.ffn_latent_size, len(self.attention_layers)
        convolution = 3 * width**2 + self.conv_kernel_size * width
        attention = 2 * width**2 + 2 * width * self.num_key_value_heads * self.head_size
        feed_forward = 2 * width * latent + 3 * (latent or width) * self.intermediate_size
        every_block = 2 * width + (self.experts * (feed_forward + width) or feed_forward)
        mixers = attention_layers * attention + (self.num_hidden_layers - attention_layers) * convolution
        return width + mixers + self.num_hidden_layers * every_block

    def sized_parameters(self) -> int:
        """Those that `--size` counts."""
        return self.parameters()

    @property
    def shape(self) -> Shape:
        return {name: value for name, value in vars(self).items() if name != "kind"}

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
        return self.window_size, self.attention_layers.index(layer) % 2 * (self.window_size // 2)


@dataclass(frozen=True)
class Request:
    """What the user said about the model. Whatever they left out is None or absent."""

    kind: str | None = None  # A kind, or "auto".
    size: int | None = None  # `--size`, which also names the run.
    target_parameters: int | None = None  # The classic flag, which does not.
    shape: Shape = field(default_factory=dict)
    base: str | None = None  # The pretrained model to start from: a name on the hub, a folder, or `ANY_BASE`.

    @property
    def named_kind(self) -> str | None:
        return None if self.kind == "auto" else self.kind

    @property
    def target(self) -> int | None:
        return self.target_parameters or self.size

    @property
    def shape_asked(self) -> list[str]:
        return [name for name, value in self.shape.items() if value]

    def fits(self, shape: Shape) -> bool:
        same_base = self.base in (None, ANY_BASE, shape.get("base", self.base))
        return same_base and self.shape.items() <= shape.items()


def base_name(typed: str) -> str:
    """A folder is known by its whole path, so that a model finds it from anywhere."""
    path = Path(typed).expanduser()
    return str(path.resolve()) if typed != ANY_BASE and (path.is_dir() or typed.startswith(".")) else typed


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmb]?)", text.lower())
    size = round(float(match[1]) * _UNITS[match[2]]) if match else 0
    if not SMALLEST <= size <= LARGEST:
        raise ValueError(f"{text!r} is not a size from 10k to 10b, such as 1m or 60m")
    return size


def size_name(size: int) -> str:
    unit = max((unit for unit, value in _UNITS.items() if value <= size), key=_UNITS.__getitem__)
    return f"{size / _UNITS[unit]:g}{unit}"
