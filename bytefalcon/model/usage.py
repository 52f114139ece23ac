"""What training learned about how to use a model's weights. This file does not import torch."""

from dataclasses import dataclass, field


@dataclass
class InferenceConfig:
    step: int = 0
    instruction: str = ""  # The corpus's commonest.
    multiline: bool = True  # Whether its texts held line breaks.
    usual_text: int = 0  # In characters, as is the next.
    longest_text: int = 0
    longest_output: int = 0  # In tokens.
    min_confidence: float = 0.0  # A change is made only above this,
    thresholds: dict[str, float] = field(default_factory=dict)  # or above its instruction's own.
    by_sentence: bool = False  # Whether it learned long records a sentence at a time.
    converses: bool = False  # Whether it learned from conversations of several turns.
    knows_text: bool = False  # Whether it was trained on plain text,
    knows_pairs: bool = False  # and on pairs.

    @property
    def only_continues(self) -> bool:
        return self.knows_text and not self.knows_pairs

    def threshold(self, instruction: str | None = None) -> float:
        """In a conversation, saying the question back is no safe answer."""
        tuned = self.thresholds.get(self.instruction if instruction is None else instruction, self.min_confidence)
        return 0.0 if self.converses else tuned
