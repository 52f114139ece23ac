"""How a model that writes token by token is told to write. Exports carry this file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Watcher = Callable[[Any, int], None]  # Is shown the first row's raw logits [V] and token, at each step.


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


@dataclass(frozen=True)
class Decoding:
    sampling: Sampling = GREEDY
    max_new_tokens: int | None = None
    drafts: bool = True
    watch: Watcher | None = None
    emit: Callable[[str], object] | None = None  # Gets each character of the first row as soon as it is whole.
