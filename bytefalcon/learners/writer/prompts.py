"""What a writer's corpus says of its prompts: the instruction that needs no spelling out, and how far texts grow.

Exports carry this file.
"""

from dataclasses import dataclass

from ...packing.framing import CONTROL_NAMES

IMPLIED = CONTROL_NAMES.index("<record>")  # Nothing else uses this id.
SHORT, SPARE = 16, 64  # Tokens: added to a text's length before its growth is measured, and to every limit.


@dataclass(frozen=True)
class PromptConfig:
    """The defaults are those of a model that was stored without one."""

    implied: str | None = None  # The instruction that its whole first corpus shared. IMPLIED stands for it.
    growth: float | None = None  # The most tokens that an output had for each of its text's.

    def limit(self, prompt: int, text: int, longest_output: int) -> int:
        """More tokens than any real rewrite needs. A short text does not get the room of the longest."""
        grown = longest_output if self.growth is None else min(longest_output, round(self.growth * (text + SHORT)))
        return max(grown, 2 * prompt) + SPARE
