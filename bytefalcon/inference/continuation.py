"""Continuing a prompt as it stands, the way the classic script's `generate` did."""

from bytefalcon.console import note
from bytefalcon.data.tokenizer import EOS
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.inference.decoding import continue_prompts
from bytefalcon.inference.rewriter import Rewriter
from bytefalcon.model.writer import CausalModel

NEW_TOKENS = 128


def continue_text(rewriter: Rewriter, prompt: str) -> Report:
    model, limit = rewriter.model, rewriter.max_new_tokens or NEW_TOKENS
    if not isinstance(model.network, CausalModel):
        raise UserError("An editor can only edit a text, not continue one; leave out --raw.")
    ids, context = model.tokenizer.encode(prompt) or [EOS], model.config.max_position_embeddings
    if len(ids) >= context:
        raise UserError(
            f"The prompt has {len(ids):,} tokens, and this model's context is {context:,}; shorten it."
        )
    limit = min(limit, context - len(ids))
    (result,) = continue_prompts(model.network, [ids], [limit], rewriter.sampling, rewriter.watch)
    if not result.ended:
        note(f"Stopped after {limit:,} tokens; --max-new-tokens sets the limit.")
    continuation = model.tokenizer.spell(result.ids)
    return {
        "prompt": prompt,
        "continuation": continuation,
        "text": prompt + continuation,
        "ids": result.ids,
        "ended": result.ended,
    }
