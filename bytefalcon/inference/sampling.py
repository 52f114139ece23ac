"""From logits to the next token."""

from dataclasses import dataclass

import torch
from torch import Tensor

from bytefalcon.packing.ids import CONTROL_COUNT, EOS


@dataclass(frozen=True)
class Sampling:
    """The defaults are greedy. A repetition penalty punishes copying, which is most of a rewrite."""

    temperature: float = 0.0
    top_k: int = 0  # 0: no limit.
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    allow_control_tokens: bool = False
    seed: int | None = None

    @property
    def is_plain(self) -> bool:
        """Whether a token follows from its logits alone."""
        return self.temperature == 0 and self.repetition_penalty == 1


GREEDY = Sampling()


def pick(logits: Tensor, used: Tensor, sampling: Sampling, generator: torch.Generator) -> Tensor:
    """[B, N, V] -> [B, N]. `used` [B, 1, V] is True for the tokens that a row already holds."""
    if sampling.repetition_penalty != 1:
        penalised = torch.where(logits > 0, logits / sampling.repetition_penalty, logits * sampling.repetition_penalty)
        logits = torch.where(used, penalised, logits)
    if not sampling.allow_control_tokens:
        logits = logits.clone()
        logits[..., :EOS] = logits[..., EOS + 1 : CONTROL_COUNT] = -torch.inf
    if sampling.temperature == 0:
        return logits.argmax(-1)
    ranked, tokens = logits.flatten(0, 1).topk(min(sampling.top_k or logits.shape[-1], logits.shape[-1]))
    probs = ((ranked - ranked[:, :1]).double() / sampling.temperature).softmax(-1)
    probs[probs.cumsum(-1) - probs >= sampling.top_p] = 0
    return tokens.take_along_dim(torch.multinomial(probs, 1, generator=generator), dim=1).view(logits.shape[:2])
