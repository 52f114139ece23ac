"""Continuing prompts with a causal model, many at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from bytefalcon.data.batches import stack
from bytefalcon.data.tokenizer import EOS
from bytefalcon.inference.sampling import GREEDY, Sampling, pick
from bytefalcon.model.cache import Cache
from bytefalcon.model.writer import CausalModel

Watcher = Callable[[Tensor], None]  # Is shown each step's raw logits, [B, V].


@dataclass
class Continuation:
    ids: list[int] = field(default_factory=list)  # Without <eos>.
    confidence: float = 1.0  # The probability of the least likely token chosen.
    ended: bool = False  # False if it was stopped by its limit.


@torch.inference_mode()
def continue_prompts(
    network: CausalModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    sampling: Sampling = GREEDY,
    watch: Watcher | None = None,
) -> list[Continuation]:
    device = next(network.parameters()).device
    generator = torch.Generator(device)
    generator.manual_seed(generator.seed() if sampling.seed is None else sampling.seed)
    ids = torch.from_numpy(stack(prompts)).to(device)
    count = torch.tensor([len(prompt) for prompt in prompts], device=device)
    cache = Cache(len(prompts), ids.shape[1] + max(limits), device)
    used = torch.zeros(len(prompts), network.config.vocab_size, dtype=torch.bool, device=device)
    results = [Continuation() for _ in prompts]
    rows, writing = list(range(len(prompts))), set(range(len(prompts)))
    while writing:
        logits = network.extend(ids, count, cache).float()
        if watch:
            watch(logits)
        ids = pick(logits, used.scatter_(1, ids, True), sampling, generator)[:, None]
        odds = logits.softmax(-1).take_along_dim(ids, dim=1)
        for row, (token,), (probability,) in zip(rows, ids.tolist(), odds.tolist(), strict=True):
            if row in writing and not _take(results[row], token, probability, limits[row]):
                writing.remove(row)
        # Dropping rows copies the cache, so it waits until a quarter of them have finished.
        if 0 < len(writing) <= 0.75 * len(rows):
            kept = torch.tensor([at for at, row in enumerate(rows) if row in writing], device=device)
            rows, ids, used = [row for row in rows if row in writing], ids[kept], used[kept]
            cache.keep(kept)
        count = torch.ones(len(rows), dtype=torch.long, device=device)
    return results


def _take(result: Continuation, token: int, probability: float, limit: int) -> bool:
    """Add a token, and say whether there is more to write."""
    result.confidence = min(result.confidence, probability)
    result.ended = token == EOS
    if not result.ended:
        result.ids.append(token)
    return not result.ended and len(result.ids) < limit
