"""The causal byte model."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from bytefalcon.model.blocks import Block
from bytefalcon.model.causal import CausalModel, at
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.layers import Context, Linear, norm
from bytefalcon.model.pointer import Pointer, with_copies
from bytefalcon.model.recall import NgramLookup


class Writer(CausalModel):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.token_embedding = nn.Embedding(config.padded_vocab_size, config.hidden_size)
        self.recall = NgramLookup(config)
        self.blocks = nn.ModuleList(Block(config, layer) for layer in range(config.num_hidden_layers))
        self.final_norm = norm(config)
        heads = 1 + config.heads_ahead
        self.heads = nn.ModuleList(Linear(config.hidden_size, config.padded_vocab_size) for _ in range(heads))
        self.pointer = Pointer(config)
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def predict(self, ids: Tensor, context: Context, places: Tensor | None, ahead: int = 0) -> list[Tensor]:
        """With no cache, a row's `places` must be neighbours."""
        recalled, last = self.recall(ids, context), len(self.blocks) - self.config.output_layers - 1
        h = self.token_embedding(ids) + recalled.told
        for block in self.blocks[:last]:
            h = block(h, context)
        source = h
        if places is None or context.cache or self.config.experts:
            for block in self.blocks[last:]:
                h = block(h, context)
            h = at(places, h)
        else:
            h = self._sparing_the_prompt(h, context, places, last)
        h = self.final_norm(h)
        logits = [head(h) for head in self.heads[: 1 + ahead]]
        logits[0] = with_copies(logits[0].float(), *self.pointer(h, source, recalled, context, places))
        return [each[..., : self.config.vocab_size] for each in logits]

    def _sparing_the_prompt(self, h: Tensor, context: Context, places: Tensor, last: int) -> Tensor:
        """[B, T, D] -> [1, N, D], from block `last` on. Past it, a place depends only on the few just before it.

        So the rows' places are laid end to end, each row's after as many as the convolutions can reach.
        """
        config, (rows, length, _) = self.config, h.shape
        reach = config.output_layers * (config.conv_kernel_size - 1)
        row, column = places // length, places % length
        firsts = row.new_full((rows,), length).scatter_reduce(0, row, column, "amin")
        each_row, stride = torch.arange(rows, device=h.device), length + reach
        leads = (each_row * stride + firsts)[:, None] + torch.arange(reach, device=h.device)
        laid = torch.cat([leads.flatten(), row * stride + column + reach]).sort().values
        columns = laid % stride - reach  # Below zero, before the row began.
        h = self.blocks[last](h, context, laid // stride * length + columns.clamp(min=0))
        for block in self.blocks[last + 1 :]:
            h = block(h, replace(context, real=(columns >= 0)[None]))
        return at(torch.arange(len(places), device=h.device) + reach * (row + 1), h)
