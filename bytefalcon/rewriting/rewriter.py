"""The rewriter of a stored model, with the memory of the corpus that it was made from."""

from dataclasses import dataclass, field
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Self

from bytefalcon.errors import UserError
from bytefalcon.learners.base import Model, load_model
from bytefalcon.privacy import as_private_as
from bytefalcon.rewriting.memory import Memory, memory_of
from bytefalcon.rewriting.saved import Saved
from bytefalcon.rewriting.score import Score
from bytefalcon.rewriting.shipping import PackedModel
from bytefalcon.runtime.examples import Examples
from bytefalcon.runtime.proposals import Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.rewriter import BaseRewriter, Pairs
from bytefalcon.workspace import find_model, locate

STILL_HOLDS = "still holds examples that were taken out of the corpus"


@dataclass(repr=False)
class Rewriter(BaseRewriter):
    """
    >>> rewriter = Rewriter.load()
    >>> rewriter.rewrite("thx, see u tmrw")
    'Thanks, see you tomorrow.'
    """

    model: Model
    folder: Path = field(default_factory=Path)  # Where the model was read from.
    device: str = "auto"  # As it was asked for.
    score: Score | None = None  # None if nothing was held out, or no cycle judged it.

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, device: str = "auto", task: str | None = None) -> Self:
        """Open a model's folder, a run's, or the model that commands use in a working folder: by default this one."""
        _, chosen, model = locate(Path(), None if path is None else Path(path), task)
        rewriter = cls.of_folder(find_model(model, chosen), device)
        if saved := Saved.read(rewriter.folder):
            rewriter.score = saved.score
        elif cycle := chosen.cycle_of(rewriter.folder):
            rewriter.score = Score.of(cycle.evaluation)
        return rewriter

    @classmethod
    def of_folder(cls, folder: Path, device: str) -> Self:
        """That of the model in this very folder."""
        model = load_model(folder)
        model.move_to(device)
        return cls(model, folder=folder, device=device, memory=memory_of(folder))

    @property
    def rule(self) -> str:
        """What it does, in words. Empty for a kind of model that cannot say."""
        return "\n".join(self.model.explain())

    def examples(self) -> list[Record]:
        """Those whose texts get their outputs from memory."""
        return self.memory.examples() if isinstance(self.memory, Memory | Examples) else []

    def holds_withdrawn(self) -> bool:
        """Whether the model learned from examples that have since been taken out of its corpus."""
        return isinstance(self.memory, Memory) and self.model.seen.holds(self.memory.withdrawn())

    def require_shareable(self) -> None:
        """A copy is out of our reach, so what was taken back could never be erased from it."""
        if self.holds_withdrawn():
            raise UserError(f"{self.folder} {STILL_HOLDS}; run a cycle, which unlearns them, and take its model.")

    def save(self, path: str | PathLike[str]) -> None:
        """Write one folder that `load` and `--model` open anywhere. It holds the examples, and is as private."""
        self.require_shareable()
        with as_private_as([self.folder]):
            Saved(self.examples(), self.score).write(self.model, Path(path))

    def __repr__(self) -> str:
        return f"<Rewriter: {self.model.describe()}; {self.score or 'not scored'}>"

    def _repr_html_(self) -> str:
        """For a notebook."""
        heading = f"<p><b>Rewriter:</b> {escape(self.model.describe())}<br>{self.score or 'Not scored'}</p>"
        return f"{heading}<pre>{escape(self.rule)}</pre>" if self.rule else heading

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"model": PackedModel.of(self.model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, model=state["model"].unpacked(state["device"]))

    def propose(self, pairs: Pairs) -> list[Proposal]:
        self.require_pairs()
        return super().propose(pairs)

    def require_pairs(self) -> None:
        if self.usage.only_continues:
            raise UserError(
                f"{self.folder} has seen only plain text, so it can only `generate`; "
                "teach it examples with `bytefalcon cycle --inbox DIR --from` that folder."
            )
