"""The rewriter of a stored model, with the memory of the corpus that it was made from."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

from bytefalcon.errors import UserError
from bytefalcon.learners.base import Model, load_model
from bytefalcon.rewriting.memory import memory_of
from bytefalcon.rewriting.shipping import PackedModel
from bytefalcon.runtime.proposals import Proposal
from bytefalcon.runtime.rewriter import BaseRewriter, Pairs
from bytefalcon.workspace import find_model, locate


@dataclass
class Rewriter(BaseRewriter):
    """
    >>> rewriter = Rewriter.load()
    >>> rewriter.rewrite("thx, see u tmrw")
    'Thanks, see you tomorrow.'
    """

    model: Model
    folder: Path = field(default_factory=Path)  # Where the model was read from.
    device: str = "auto"  # As it was asked for.

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, device: str = "auto", task: str | None = None) -> Self:
        """Open a model's folder, a run's, or the model that commands use in a working folder: by default this one."""
        _, chosen, model = locate(Path(), None if path is None else Path(path), task)
        return cls.of_folder(find_model(model, chosen), device)

    @classmethod
    def of_folder(cls, folder: Path, device: str) -> Self:
        """That of the model in this very folder."""
        model = load_model(folder)
        model.move_to(device)
        return cls(model, folder=folder, device=device, memory=memory_of(folder))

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
