"""The causal byte model."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bytefalcon.data.batches import IGNORED
from bytefalcon.model.blocks import Block, Context, Linear, norm
from bytefalcon.model.cache import Cache
from bytefalcon.model.config import ModelConfig


class CausalModel(nn.Module):
    """What the writer and the classic model share: each gives the odds of the next token."""

    config: ModelConfig

    def hidden(self, ids: Tensor, context: Context) -> Tensor:
        """[B, T] -> [B, T, D]"""
        raise NotImplementedError

    def logits(self, h: Tensor, two_ahead: bool = False) -> Tensor:
        """[..., D] -> [..., vocabulary]"""
        raise NotImplementedError

    def forward(self, ids: Tensor) -> Tensor:
        """[B, T] -> [B, T, vocabulary], from nothing remembered."""
        return self.logits(self.hidden(ids, self._context(ids)))

    def extend(self, ids: Tensor, asked: Tensor, cache: Cache) -> Tensor:
        """Read `ids` [B, T] after what is remembered. Returns the logits at `asked` [B, N], as [B, N, vocabulary]."""
        h = self.hidden(ids, Context.of(self.config, cache.positions(ids.shape[1]), cache=cache))
        return self.logits(h.take_along_dim(asked[..., None], dim=1))

    def losses(self, batch: Mapping[str, Tensor]) -> Tensor:
        """[2] summed losses, for the next token and for the one after it."""
        h, targets = self.hidden(batch["ids"], self._context(batch["ids"])), batch["targets"]
        main = _summed_loss(self.logits(h), targets)
        if not self.config.mtp_loss_weight:
            return torch.stack([main, torch.zeros_like(main)])
        return torch.stack([main, _summed_loss(self.logits(h[:, :-1], two_ahead=True), targets[:, 1:])])

    def _context(self, ids: Tensor) -> Context:
        return Context.of(self.config, torch.arange(ids.shape[1], device=ids.device)[None])


class Writer(CausalModel):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.padded_vocab_size, config.hidden_size)
        self.blocks = nn.ModuleList(Block(config, layer) for layer in range(config.num_hidden_layers))
        self.final_norm = norm(config)
        heads = 2 if config.mtp_loss_weight else 1
        self.heads = nn.ModuleList(Linear(config.hidden_size, config.padded_vocab_size) for _ in range(heads))
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def hidden(self, ids: Tensor, context: Context, wanted: Tensor | None = None) -> Tensor:
        h = self.token_embedding(ids)
        for block in self.blocks:
            h = block(h, context, wanted if block is self.blocks[-1] else None)
        return self.final_norm(h)

    def losses(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Most of a record is its prompt, which needs neither the last feed-forward nor the head."""
        if self.config.mtp_loss_weight:
            return super().losses(batch)
        ids, scored = batch["ids"], batch["scored"]
        h = self.hidden(ids, self._context(ids), scored)
        loss = _summed_loss(self.logits(h), batch["targets"].flatten()[scored])
        return torch.stack([loss, torch.zeros_like(loss)])

    def logits(self, h: Tensor, two_ahead: bool = False) -> Tensor:
        return self.heads[int(two_ahead)](h)[..., : self.config.vocab_size]


def _summed_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), ignore_index=IGNORED, reduction="sum")
