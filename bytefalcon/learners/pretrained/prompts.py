"""The ids that a base reads and writes for a record. Exports carry this file."""

from typing import Any

from .spelling import Speller

BEFORE_TEXT, BEFORE_OUTPUT = "\nText:\n", "\nRewritten:\n"  # For a causal model.


class Prompter:
    """An encoder reads the instruction and the text. A causal model reads them between two headings."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        self.speller, self.two_sided = Speller(tokenizer), config.is_encoder_decoder
        self.end: int = tokenizer.eos_token_id
        self.start: int = _decoder_start(config) if self.two_sided else self.end
        self._opening, self._closing = _frame(tokenizer(text="a").input_ids, self.speller.encode("a"))
        target = tokenizer(text_target="a").input_ids if self.two_sided else self.speller.encode("a")
        self._output_opening = _frame(target, self.speller.encode("a"))[0]
        self.unwritten = sorted(set(tokenizer.all_special_ids) - {self.end, *self._output_opening})

    def prompt(self, instruction: str, text: str) -> list[int]:
        encode = self.speller.encode
        told = view.shown if (view := self.speller.view(instruction)) else ""
        if self.two_sided:
            return [*self._opening, *encode(f"{told} {text}".lstrip()), *self._closing]
        return [*self._opening, *encode(told + BEFORE_TEXT), *encode(text), *encode(BEFORE_OUTPUT)]

    def output(self, text: str) -> list[int]:
        return [*self._output_opening, *self.speller.encode(text), self.end]


def _decoder_start(config: Any) -> int:
    """T5Gemma names none, and begins as a causal model would."""
    start = getattr(config, "decoder_start_token_id", None)
    return config.get_text_config(decoder=True).bos_token_id if start is None else start


def _frame(framed: list[int], bare: list[int]) -> tuple[list[int], list[int]]:
    """The control ids that a tokenizer puts on either side."""
    start = framed.index(bare[0])
    return framed[:start], framed[start + len(bare) :]
