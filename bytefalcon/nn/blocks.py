"""The block that every network is a stack of, and what is asked of a network. Shapes are as in `layers.py`."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .attention import Attention
from .config import ModelConfig
from .fused import convolve
from .layers import Cache, Context, Dropout, FeedForward, Linear, LossConfig, norm


class Convolution(nn.Module):
    """A gated depthwise convolution. In a model that reads both ways, half of the channels look ahead."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.causal = config.causal
        self.in_proj = Linear(config.hidden_size, 2 * config.hidden_size)
        size = config.conv_kernel_size
        self.taps = nn.Parameter(torch.randn(size, config.hidden_size) / size**0.5)  # [K, D], earliest first
        self.out_proj = Linear(config.hidden_size, config.hidden_size)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        value, gate = self.in_proj(x).chunk(2, dim=-1)
        taps, reach = self.taps.to(value.dtype), len(self.taps) - 1
        if context.real is not None:
            value = value * context.real[..., None]
        if context.cache is not None:
            padded = self._after_remembered(value, context.cache)
        elif self.causal:
            padded = F.pad(value, (0, 0, reach, 0))
        else:
            back, ahead = value.chunk(2, dim=-1)
            padded = torch.cat([F.pad(back, (0, 0, reach, 0)), F.pad(ahead, (0, 0, 0, reach))], dim=-1)
        return self.out_proj(F.silu(convolve(padded, taps)) * gate.sigmoid())

    def _after_remembered(self, value: Tensor, cache: Cache) -> Tensor:
        """[B, T, D] -> [B, K - 1 + T, D], beginning with each row's last accepted values."""
        reach = len(self.taps) - 1
        latest = cache.accepted[:, None] + torch.arange(reach, device=value.device)
        past = cache.memory(self, value, reach, value.shape[-1]).take_along_dim(latest[..., None], dim=1)
        cache.memories[self] = torch.cat([past, value], dim=1)
        return cache.memories[self]


class Block(nn.Module):
    def __init__(
        self, config: ModelConfig, layer: int, feed_forward: Callable[[ModelConfig], nn.Module] = FeedForward
    ) -> None:
        super().__init__()
        self.mixer_norm = norm(config)
        self.mixer = Attention(config, layer) if layer in config.attention_layers else Convolution(config)
        self.ffn_norm = norm(config)
        self.feed_forward = feed_forward(config)
        self.dropout = Dropout(config.dropout)
        # Both branches start at zero, so a new model of any depth starts as the identity.
        nn.init.zeros_(self.mixer.out_proj.weight)
        for part in self.feed_forward.modules():
            if isinstance(part, FeedForward):
                nn.init.zeros_(part.down.weight)

    def forward(self, h: Tensor, context: Context, wanted: Tensor | None = None) -> Tensor:
        """[B, T, D] in and out. Given `wanted` [N], places among the B * T, only those come out, as [1, N, D]."""
        h = self.dropout.added(h, self.mixer(self.mixer_norm(h), context))
        if wanted is not None:
            h = h.flatten(0, 1).index_select(0, wanted)[None]
        return self.dropout.added(h, self.feed_forward(self.ffn_norm(h), context))


def is_embedding(name: str) -> bool:
    return name.endswith("_embedding.weight")


class Network(nn.Module):
    config: ModelConfig
    blocks: nn.ModuleList
    embedding_rate = 15.0  # Times `--learning-rate`.
    has_idle_weights = False  # Whether some get no gradient, which DistributedDataParallel must be told.
    can_shard = True  # Whether FSDP can cut its weights into slices.
    can_be_emulated = True  # Whether it has kernels for a precision that the CPU lacks. If not, it stays in fp32.

    def losses(self, batch: Mapping[str, Tensor], config: LossConfig | None = None) -> Tensor:
        """Sums over the batch: the main loss, the auxiliary loss, penalties and right guesses; then any to log.

        Guesses are counted in eval mode only, and only by a network that guesses one token at a time.
        """
        raise NotImplementedError

    def is_hidden_matrix(self, name: str) -> bool:
        """Whether Muon should take this two-dimensional weight."""
        return name.startswith("blocks.") and not name.endswith("taps")

    def share_of_tokens(self, name: str) -> float:
        """How many of the tokens are multiplied by this weight."""
        return 1.0

    def flops_per_token(self, context: int) -> int:
        """Six for each weight that a token is multiplied by, and 12 D for each position that it attends to."""
        config = self.config
        matrices = (
            (name, weight) for name, weight in self.named_parameters() if weight.ndim == 2 and not is_embedding(name)
        )
        weights = sum(weight.numel() * self.share_of_tokens(name) for name, weight in matrices)
        tied_heads = 2 * config.padded_vocab_size * config.embedding_size
        reaches = (
            min(context, window[0]) if window else context for window in map(config.window, config.attention_layers)
        )
        return round(6 * (weights + tied_heads) + 12 * config.hidden_size * sum(reaches) / (2 if config.causal else 1))

    @torch.inference_mode()
    def run(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """`forward` on arrays, as an ONNX session does it. They are given in the order of its arguments."""
        device = next(self.parameters()).device
        outputs = self(*(torch.from_numpy(array).to(device) for array in inputs.values()))
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs.float()])]
