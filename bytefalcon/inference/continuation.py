"""Continuing a prompt as it stands, the way the classic script's `generate` did."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from torch import Tensor

from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.inference.decoding import Watcher, continue_prompts
from bytefalcon.inference.rewriter import Rewriter
from bytefalcon.model.causal import CausalModel
from bytefalcon.packing.ids import BOS, EOS

NEW_TOKENS = 128


def continue_text(rewriter: Rewriter, prompt: str, emit: Callable[[str], None]) -> Report:
    """`emit` gets the prompt, each character once all its bytes are written, and a line end."""
    model, limit = rewriter.model, rewriter.max_new_tokens or NEW_TOKENS
    if not isinstance(model.network, CausalModel):
        raise UserError("An editor can only edit a text, not continue one; leave out --raw.")
    ids = [BOS] * model.usage.knows_text + model.tokenizer.encode(prompt) or [EOS]
    context = model.config.max_position_embeddings
    if len(ids) >= context:
        raise UserError(f"The prompt has {len(ids):,} tokens, and this model's context is {context:,}; shorten it.")
    limit = min(limit, context - len(ids))
    emit(prompt)
    with streaming(rewriter, emit) as watch:
        (result,) = continue_prompts(model.network, [ids], [limit], rewriter.sampling, watch)
    emit("\n")
    if not result.ended:
        note(f"Stopped after {limit:,} tokens; --max-new-tokens sets the limit.")
    written = model.tokenizer.spell(result.ids).decode(errors="replace")
    return {
        "prompt": prompt,
        "continuation": written,
        "text": prompt + written,
        "ids": result.ids,
        "ended": result.ended,
    }


@contextmanager
def streaming(rewriter: Rewriter, emit: Callable[[str], object]) -> Iterator[Watcher]:
    """A watcher that gives `emit` each character once all its bytes are written."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def watch(logits: Tensor, token: int) -> None:
        if rewriter.watch:
            rewriter.watch(logits, token)
        if token != EOS:
            emit(decoder.decode(rewriter.model.tokenizer.spell([token])))

    yield watch
    emit(decoder.decode(b"", final=True))
