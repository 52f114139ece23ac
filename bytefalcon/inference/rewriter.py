"""A trained model, ready to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import overload

from bytefalcon.errors import UserError
from bytefalcon.hardware.device import choose_device
from bytefalcon.inference.chunks import Chunker, Pair, by_passage
from bytefalcon.inference.decoding import Watcher
from bytefalcon.inference.editing import edit
from bytefalcon.inference.proposals import Proposal, Rewrite
from bytefalcon.inference.sampling import GREEDY, Sampling
from bytefalcon.inference.writing import write
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.model.runs import find_model
from bytefalcon.model.saving import load_model


@dataclass
class Rewriter:
    """
    >>> rewriter = Rewriter.load()
    >>> rewriter.rewrite("thx, see u tmrw")
    'Thanks, see you tomorrow.'

    It computes in fp32 on every device, so a text gives the same result alone and in a batch.
    """

    model: Model
    folder: Path
    min_confidence: float | None = None  # In place of the tuned thresholds. At 0 it always changes; at 1, never.
    sampling: Sampling = GREEDY  # The rest concern writers and classic models.
    max_new_tokens: int | None = None
    drafts: bool = True
    watch: Watcher | None = None

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, device: str = "auto") -> "Rewriter":
        """Open a model's folder or a run's; by default, the run trained last in the current folder."""
        folder = find_model(None if path is None else Path(path))
        model = load_model(folder)
        model.network.to(choose_device(device).torch)
        return cls(model, folder)

    @overload
    def rewrite(self, text: str, instruction: str | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def rewrite(self, text: Sequence[str], instruction: str | None = None) -> list[str]: ...
    def rewrite(self, text: str | Sequence[str], instruction: str | None = None) -> str | list[str]:
        """One text or many. The instruction defaults to the commonest in the model's corpus."""
        texts = [text] if isinstance(text, str) else text
        rewritten = [result.text for result in self.rewrite_pairs([(instruction, each) for each in texts])]
        return rewritten[0] if isinstance(text, str) else rewritten

    def rewrite_pairs(self, pairs: Sequence[tuple[str | None, str]]) -> list[Rewrite]:
        """The text and confidence for each (instruction, text)."""
        return [made.at(self.threshold(pair[0])) for pair, made in zip(pairs, self.propose(pairs), strict=True)]

    def threshold(self, instruction: str | None = None) -> float:
        return self.model.usage.threshold(instruction) if self.min_confidence is None else self.min_confidence

    def propose(self, pairs: Sequence[tuple[str | None, str]]) -> list[Proposal]:
        self.require_pairs()
        usual = self.model.usage.instruction
        filled = [(usual if instruction is None else instruction, text) for instruction, text in pairs]
        return by_passage(filled, self.layout, self._propose_passages)

    def require_pairs(self) -> None:
        if self.model.usage.only_continues:
            raise UserError(
                f"{self.folder} has seen only plain text, so it can only `generate`; "
                "teach it examples with `bytefalcon cycle --inbox DIR --from` that folder."
            )

    def layout(self, text: str) -> list[str]:
        """The passages that a text is rewritten in, with the untouched gaps between them at odd positions."""
        return Chunker.of(self.model.usage).layout(text, any_length=isinstance(self.model.network, Editor))

    def _propose_passages(self, pairs: list[Pair]) -> list[Proposal]:
        network = self.model.network
        if isinstance(network, Editor):
            return edit(network.run, network.vocabulary, network.config.window_size, pairs)
        return write(self.model, pairs, self.sampling, self.max_new_tokens, self.watch, self.drafts)
