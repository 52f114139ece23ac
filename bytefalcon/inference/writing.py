"""Proposals from a causal model, which writes each output out in full."""

from collections.abc import Sequence

from bytefalcon.console import counted, note
from bytefalcon.data.batches import by_length
from bytefalcon.data.framing import prompt_ids
from bytefalcon.inference.decoding import Watcher, continue_prompts
from bytefalcon.inference.drafts import usual_limit
from bytefalcon.inference.proposals import Part, Proposal
from bytefalcon.inference.sampling import Sampling
from bytefalcon.model.causal import CausalModel
from bytefalcon.model.factory import Model
from bytefalcon.packing.ids import EOS

PROMPT_TOKENS = 16_384  # In one batch.
CACHE_BYTES = 2**28


def write(
    model: Model,
    pairs: Sequence[tuple[str, str]],
    sampling: Sampling,
    max_new_tokens: int | None,
    watch: Watcher | None,
    drafts: bool,
) -> list[Proposal]:
    """A text that cannot be rewritten whole comes back unchanged, with no confidence."""
    assert isinstance(model.network, CausalModel)
    quoted, context = model.config.kind == "classic", model.config.max_position_embeddings
    closing = '"' if quoted else ""
    prompts = [prompt_ids(model.tokenizer, instruction, text, quoted) for instruction, text in pairs]
    wanted = [max_new_tokens or usual_limit(len(prompt), model.usage.longest_output) for prompt in prompts]
    limits = [min(limit, context - len(prompt)) for limit, prompt in zip(wanted, prompts, strict=True)]
    fitting = [row for row, limit in enumerate(limits) if limit > 0]
    proposals = [Proposal([Part(text, text, 0.0)]) for _, text in pairs]
    stopped = 0
    for group in by_length([_weight(model, len(prompts[row]), limits[row]) for row in fitting], PROMPT_TOKENS):
        rows = [fitting[at] for at in group]
        batch = [prompts[row] for row in rows], [limits[row] for row in rows]
        sources = [[*model.tokenizer.encode(pairs[row][1] + closing), EOS] for row in rows] if drafts else None
        for row, result in zip(rows, continue_prompts(model.network, *batch, sampling, watch, sources), strict=True):
            stopped += not result.ended
            if result.ended or limits[row] == max_new_tokens:
                output = model.tokenizer.decode(result.ids).removesuffix(closing)
                proposals[row] = Proposal([Part(pairs[row][1], output, result.confidence)])
    if too_long := len(pairs) - len(fitting):
        note(
            f"Left unchanged: {counted(too_long, 'text')} longer than the model's {context:,} tokens; split such texts."
        )
    if stopped:
        fate = "cut short" if max_new_tokens else "left unchanged"
        note(f"The length limit stopped {counted(stopped, 'rewrite')}, {fate}; --max-new-tokens sets the limit.")
    return proposals


def _weight(model: Model, prompt: int, limit: int) -> int:
    """A row's share of a batch, in prompt tokens: by its prompt or by its cache, whichever is dearer."""
    config = model.config
    floats = 2 * config.num_key_value_heads * config.head_size * len(config.attention_layers)
    return max(prompt, 4 * floats * (prompt + limit) * PROMPT_TOKENS // CACHE_BYTES)
