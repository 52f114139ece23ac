"""A mixture of experts, a few of which take each token. Its losses follow Fedus et al. 2022 and Zoph et al. 2022."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...nn.config import ModelConfig
from ...nn.layers import Context, FeedForward, Linear


class Route(NamedTuple):
    logits: Tensor  # [B, T, E] the router's.
    chosen: Tensor  # [B, T, E], True for the experts that a token went to.


class Experts(nn.Module):
    """No token is turned away, so a row's result never depends on its neighbours."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.per_token, self.temperature = config.experts_per_token, config.gate_temperature
        self.router = Linear(config.hidden_size, config.experts)
        self.experts = nn.ModuleList(FeedForward(config) for _ in range(config.experts))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        """[B, T, D] in and out. The gates are not made to sum to one: with one expert, they would learn nothing."""
        logits = self.router(x).float() / self.temperature
        chosen = torch.zeros_like(logits).scatter(-1, logits.topk(self.per_token).indices, 1.0) > 0
        context.records.append(Route(logits, chosen))
        gates = logits.softmax(-1) * chosen
        return self.plainly(x, gates) if torch.compiler.is_exporting() else self._sparsely(x, gates, chosen)

    def plainly(self, x: Tensor, gates: Tensor) -> Tensor:
        """Every expert on every token, which needs no shape that depends on the data."""
        return (torch.stack([expert(x) for expert in self.experts], dim=-1) * gates[..., None, :]).sum(-1)

    def _sparsely(self, x: Tensor, gates: Tensor, chosen: Tensor) -> Tensor:
        """On a GPU, the host waits here to learn how many tokens each expert gets."""
        flat, chosen = x.flatten(0, 1), chosen.flatten(0, 1)
        which, tokens = chosen.T.nonzero().unbind(1)
        shares = flat.index_select(0, tokens).split(chosen.sum(0).tolist())
        results = torch.cat([expert(share) for expert, share in zip(self.experts, shares, strict=True)])
        weighted = results * gates.flatten(0, 1)[tokens, which, None]
        return weighted.new_zeros(flat.shape).index_add(0, tokens, weighted).view(x.shape)


def balance_loss(route: Route, real: Tensor) -> Tensor:
    """[B]: one where a row's tokens are spread evenly, up to E where one expert takes all. `real` is [B, T].

    It is taken within each row, so that a step is the same however it is split among batches and processes.
    """
    load, probs = ((shares * real[..., None]).sum(1) for shares in (route.chosen, route.logits.softmax(-1)))
    return load.shape[1] * (load / load.sum(1, keepdim=True) * probs / probs.sum(1, keepdim=True)).sum(1)


def router_z_loss(route: Route, real: Tensor) -> Tensor:
    """[B]: it keeps the router's logits small."""
    return (route.logits.logsumexp(-1).square() * real).sum(1) / real.sum(1)


def shares_by_layer(tokens: list[float], experts: int) -> list[list[float]]:
    """From each layer's experts' tokens, end to end."""
    layers = [tokens[start : start + experts] for start in range(0, len(tokens), experts)]
    return [[round(count / sum(layer), 4) for count in layer] for layer in layers]
