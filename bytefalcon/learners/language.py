"""What only some models can do: write token by token, continue a text, and hold a conversation.

This file does not import torch.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from bytefalcon.files import Report
from bytefalcon.learners.base import Likelihood, Model
from bytefalcon.learners.decoding import Decoding
from bytefalcon.packing.tokenizer import ByteTokenizer


@dataclass(kw_only=True)
class WritesTokens(Model):
    """A model whose output has a length limit, and may be drafted."""

    decoding: Decoding = field(default_factory=Decoding)


@dataclass(kw_only=True)
class ContinuesText(WritesTokens):
    """A language model. It can sample, and go on from any prompt."""

    tokenizer: ByteTokenizer

    @property
    def is_repeatable(self) -> bool:
        return not self.decoding.sampling.temperature

    @property
    def continues_prompts(self) -> bool:
        """Whether `generate` continues its prompt unasked, and does not rewrite it."""
        return self.usage.only_continues

    @abstractmethod
    def continue_text(self, prompt: str) -> Report:
        """`decoding.emit` gets the prompt, what is written, and a line end."""

    @abstractmethod
    def score_documents(self, documents: Sequence[str]) -> tuple[Likelihood, float]:
        """With the milliseconds that it takes to write a token."""

    @abstractmethod
    def has_room(self, instruction: str, text: str) -> bool:
        """Whether it can read this conversation and still answer it."""
