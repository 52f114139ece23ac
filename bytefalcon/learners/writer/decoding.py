"""Continuing prompts with a causal network, many at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor

from bytefalcon.learners.decoding import GREEDY, Sampling, Watcher
from bytefalcon.learners.drafts import LONGEST_DRAFT, SHORTEST_DRAFT, Drafter
from bytefalcon.learners.writer.causal import CausalNetwork
from bytefalcon.learners.writer.drafts import Continuation
from bytefalcon.nn.layers import Cache
from bytefalcon.packing.framing import CONTROL_COUNT, EOS
from bytefalcon.training.batches import stack

DRAFT_TOKENS = 512  # In one pass. Checking a draft is nearly free only while the batch is small.


@torch.inference_mode()
def continue_prompts(
    network: CausalNetwork,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    sampling: Sampling = GREEDY,
    watch: Watcher | None = None,
    sources: Sequence[Sequence[int]] | None = None,
    give_up: bool = False,
) -> list[Continuation]:
    """With `sources`, each pass also checks a draft copied from them. That changes the speed, not the result.

    If it may `give_up`, a row that is stuck in a loop stops before its limit.
    """
    device = next(network.parameters()).device
    generator = torch.Generator(device)
    generator.manual_seed(generator.seed() if sampling.seed is None else sampling.seed)
    drafting = sources and sampling.is_plain and not watch
    results = [
        Continuation(limit, Drafter(sources[row]) if sources and drafting else None, prompts[row] if give_up else None)
        for row, limit in enumerate(limits)
    ]
    room_for_drafts = 2 * LONGEST_DRAFT if drafting else 0
    cache = Cache(len(prompts), max(map(len, prompts)) + max(limits) + room_for_drafts + 1, device)
    used = torch.zeros(len(prompts), network.config.vocab_size, dtype=torch.bool, device=device)
    rows, unread = results, [list(prompt) for prompt in prompts]
    while not all(row.done for row in rows):
        drafts = [row.draft(max(SHORTEST_DRAFT, DRAFT_TOKENS // len(rows))) for row in rows]
        ids = torch.from_numpy(stack([new + draft for new, draft in zip(unread, drafts, strict=True)])).to(device)
        first = torch.tensor([len(new) - 1 for new in unread], device=device)
        asked = (first[:, None] + torch.arange(1 + max(map(len, drafts)), device=device)).clamp(max=ids.shape[1] - 1)
        logits = network.extend(ids, asked, cache).float()  # [B, 1 + draft, V]
        tokens = pick(logits, used.scatter_(1, ids, True)[:, None], sampling, generator)
        probs = logits.softmax(-1).take_along_dim(tokens[..., None], dim=2)[..., 0]
        if watch:
            watch(logits[0, 0], int(tokens[0, 0]))
        held = list(map(Continuation.take, rows, drafts, tokens.tolist(), probs.tolist()))
        cache.accept([0 if row.done else len(new) + more for row, new, more in zip(rows, unread, held, strict=True)])
        # Dropping rows copies the cache, so it waits until a quarter of them have finished.
        if len(kept := [at for at, row in enumerate(rows) if not row.done]) <= 0.75 * len(rows):
            rows, used = [rows[at] for at in kept], used[kept]
            cache.keep(kept)
        unread = [row.ids[-1:] or [EOS] for row in rows]
    return results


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
