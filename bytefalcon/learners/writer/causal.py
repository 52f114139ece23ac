"""What the writer's network and the classic one share: each predicts the next token, and learns from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...nn.blocks import Network
from ...nn.layers import Cache, Context, LossConfig
from ...training.batches import IGNORED
from .experts import Route, balance_loss, router_z_loss

FURTHER = 0.5  # Each head ahead weighs this much of the one before.


@dataclass(frozen=True)
class CausalLossConfig(LossConfig):
    z_loss: float = 0.0  # Chowdhery et al. 2022.
    balance_loss: float = 0.0
    router_z_loss: float = 0.0
    scheduled_sampling: float = 0.0  # The share of the output that it reads as it would have written it.
    window: int = 0  # In place of the network's own.


class CausalNetwork(Network):
    def predict(self, ids: Tensor, context: Context, places: Tensor | None, ahead: int = 0) -> list[Tensor]:
        """[B, T] -> logits [B, T, vocabulary] for the next token, and for `ahead` more after it.

        Given `places` [N], among the B * T, only those are predicted, as [1, N, vocabulary].
        """
        raise NotImplementedError

    def forward(self, ids: Tensor) -> Tensor:
        """[B, T] -> [B, T, vocabulary], from nothing remembered."""
        return self.predict(ids, self._context(ids), None)[0]

    def extend(self, ids: Tensor, asked: Tensor, cache: Cache) -> Tensor:
        """Read `ids` [B, T] after what is remembered. Returns the logits at `asked` [B, N], as [B, N, vocabulary]."""
        places = asked + ids.shape[1] * torch.arange(len(ids), device=ids.device)[:, None]
        context = Context.of(self.config, cache.positions(ids.shape[1]), cache=cache)
        return self.predict(ids, context, places.flatten())[0].view(*asked.shape, -1)

    def losses(self, batch: Mapping[str, Tensor], config: LossConfig | None = None) -> Tensor:
        """The auxiliary loss is multi-token prediction's (Gloeckle et al. 2024). It logs each expert's tokens."""
        asked = config if isinstance(config, CausalLossConfig) else CausalLossConfig()
        ids, targets, scored = batch["ids"], batch["targets"], batch["scored"]
        if asked.scheduled_sampling:
            ids = self._with_sampled_tokens(ids, scored, asked)
        context = self._context(ids, asked.window)
        logits = [each[0].float() for each in self.predict(ids, context, scored, self.config.heads_ahead)]
        main, *later = (
            F.cross_entropy(each, F.pad(targets, (0, by), value=IGNORED)[:, by:].flatten()[scored], reduction="sum")
            for by, each in enumerate(logits)
        )
        zero = torch.zeros_like(main)
        ahead = sum((FURTHER**rank * loss for rank, loss in enumerate(later)), zero)
        penalty = asked.z_loss * logits[0].logsumexp(-1).square().sum() if asked.z_loss else zero
        routing, use = _routing(context.records, targets != IGNORED, asked) if context.records else (zero, [])
        right = zero if self.training else (logits[0].argmax(-1) == targets.flatten()[scored]).sum().float()
        return torch.cat([torch.stack([main, ahead, penalty + routing, right]), *use])

    @torch.no_grad()
    def _with_sampled_tokens(self, ids: Tensor, scored: Tensor, asked: CausalLossConfig) -> Tensor:
        """Two-pass scheduled sampling (Mihaylova and Martins 2019): some output gives way to the model's draws."""
        logits = self.predict(ids, self._context(ids, asked.window), scored)[0][0].float()
        torch.clear_autocast_cache()  # Or the weights that were cast here would be used again, with no gradient.
        drawn = (logits - torch.empty_like(logits).exponential_().log()).argmax(-1)
        drawn = torch.where(torch.rand(len(drawn), device=ids.device) < asked.scheduled_sampling, drawn, IGNORED)
        own = torch.full_like(ids, IGNORED).flatten().index_copy(0, scored, drawn).view(ids.shape)
        own = F.pad(own, (1, 0), value=IGNORED)[:, :-1]
        return torch.where(own == IGNORED, ids, own)

    def _context(self, ids: Tensor, window: int = 0) -> Context:
        return Context.of(self.config, torch.arange(ids.shape[1], device=ids.device)[None], window=window)


def at(places: Tensor | None, values: Tensor) -> Tensor:
    """[B, T, ...] -> [1, N, ...], or unchanged."""
    return values if places is None else values.flatten(0, 1).index_select(0, places)[None]


def _routing(routes: Sequence[Route], scored: Tensor, asked: CausalLossConfig) -> tuple[Tensor, list[Tensor]]:
    """The routers' mean penalty, counted once for each target, and [E] tokens for each. `scored` is [B, T]."""
    real = scored.flip(1).cumsum(1).flip(1) > 0
    by_layer = [
        asked.balance_loss * balance_loss(r, real) + asked.router_z_loss * router_z_loss(r, real) for r in routes
    ]
    use = [(route.chosen & real[..., None]).sum((0, 1)).float() for route in routes]
    return (torch.stack(by_layer).mean(0) * scored.sum(1)).sum(), use
