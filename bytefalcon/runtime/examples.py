"""A memory that needs no corpus: that of an export, or of a rewriter that was sent to another machine."""

from collections.abc import Sequence

from .records import Record, trimmed
from .rewriter import Pairs


class Examples:
    def __init__(self, examples: Sequence[Sequence[str]]) -> None:
        """Each is an instruction, a text and its output."""
        self._examples = [Record(*example) for example in examples]
        self._taught = {(instruction, trimmed(text)): output for instruction, text, output in examples}
        self._taught |= {(instruction, text): output for instruction, text, output in examples}

    def __call__(self, pairs: Pairs, usual: str) -> list[str | None]:
        return [self._output([usual, ""] if asked is None else [asked], text) for asked, text in pairs]

    def examples(self) -> list[Record]:
        return self._examples

    def _output(self, instructions: list[str], text: str) -> str | None:
        prompts = ((instruction, spelling) for spelling in (text, trimmed(text)) for instruction in instructions)
        return next((self._taught[prompt] for prompt in prompts if prompt in self._taught), None)
