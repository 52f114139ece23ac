"""An output that is being written from drafts, and the writer of an export, which needs them.

Exports carry this file, so it does not import torch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from ...packing.framing import CONTROL_COUNT, EOS, framed
from ...runtime.proposals import Part, Proposal, Propose, RunNetwork
from ..drafts import Drafter, repeated, searchable
from .prompts import IMPLIED, PromptConfig

STUCK_TOKENS, STUCK_REPEATS, STUCK_CHECK_EVERY = 192, 6, 32


@dataclass
class Continuation:
    limit: int
    drafter: Drafter | None = None
    source: Sequence[int] | None = None  # The prompt, if this is a rewrite, which is given up once it is stuck.
    ids: list[int] = field(default_factory=list)  # Without <eos>.
    confidence: float = 1.0  # The probability of the least likely token chosen.
    ended: bool = False  # False if it was stopped by its limit, or was stuck.
    stuck: bool = False

    @property
    def done(self) -> bool:
        return self.ended or self.stuck or len(self.ids) >= self.limit

    def draft(self, most: int) -> list[int]:
        return self.drafter.draft(self.ids)[:most] if self.drafter and not self.done else []

    def take(self, draft: list[int], tokens: list[int], probabilities: list[float]) -> int:
        """Take the model's tokens for as long as the draft led up to them. Returns how much of it held."""
        held = 0
        while not self.done:
            self.confidence, self.ended = min(self.confidence, probabilities[held]), tokens[held] == EOS
            self.ids += [] if self.ended else [tokens[held]]
            if self.source is not None and not self.ended and len(self.ids) % STUCK_CHECK_EVERY == 0:
                self.stuck = _is_stuck(self.ids, self.source)
            if held == len(draft) or draft[held] != tokens[held]:
                break
            held += 1
        return held


def _is_stuck(output: Sequence[int], source: Sequence[int]) -> bool:
    """Whether it has long said one thing over and over, which its prompt does not."""
    if not (period := len(repeated(output))) or len(output) < (span := max(STUCK_TOKENS, STUCK_REPEATS * period)):
        return False
    latest = searchable(output[-span:])
    return latest[period:] == latest[:-period] and searchable(source).find(latest[: span // 2]) < 0


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    tokenizer = Tokenizer.from_str(facts["tokenizer"])
    tokenizer.encode_special_tokens = True  # `<eos>` in a text stays text.
    prompts = PromptConfig(**facts["prompts"])

    def write(instruction: str, text: str) -> Part:
        """Each pass reads everything again. Drafts keep the passes few."""
        source = tokenizer.encode(text).ids
        prompt = framed([IMPLIED] if instruction == prompts.implied else tokenizer.encode(instruction).ids, source)
        room = facts["shape"]["max_position_embeddings"] - len(prompt)
        limit = min(room, prompts.limit(len(prompt), len(source), facts["usage"]["longest_output"]))
        written = Continuation(limit, Drafter([*source, EOS]), prompt)
        while not written.done:
            draft = written.draft(len(source) + 1)
            (logits,) = run({"input_ids": np.array([prompt + written.ids + draft], np.int64)})
            latest = logits[0, -1 - len(draft) :]
            probs = np.exp(latest - latest.max(axis=1, keepdims=True))
            probs /= probs.sum(axis=1, keepdims=True)
            probs[:, :EOS] = probs[:, EOS + 1 : CONTROL_COUNT] = -1
            written.take(draft, probs.argmax(axis=1).tolist(), probs.max(axis=1).tolist())
        return Part(text, tokenizer.decode(written.ids), written.confidence) if written.ended else Part(text, text, 0.0)

    return lambda pairs: [Proposal([write(*pair)]) for pair in pairs]
