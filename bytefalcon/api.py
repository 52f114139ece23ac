"""`cycle`, for a program."""

from os import PathLike
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.reading import Columns, Reading
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.cycling import cycle as cycling
from bytefalcon.cycling.options import TrainOptions
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.learners import KINDS
from bytefalcon.nn.config import Request, parse_size
from bytefalcon.training.settings import Settings


def cycle(
    inbox: str | PathLike[str],
    *,
    minutes: float | None = None,
    additional_steps: int | None = None,
    kind: str | None = None,
    size: str | None = None,
    instruction: str | None = None,
    columns: str | None = None,
    output: str | PathLike[str] | None = None,
) -> Report:
    """Do what `bytefalcon cycle` does with these flags, in the current folder, and return its report.

    `Rewriter.load(report["model"])` opens the model that is then in use. Mistakes raise `UserError`.
    """
    budget = {"minutes": minutes, "additional_steps": additional_steps}
    given = {name: value for name, value in budget.items() if value is not None}
    if kind not in (None, "auto", *KINDS) or not all(value > 0 for value in given.values()):
        raise UserError(f"The kind must be auto, {', '.join(KINDS)} or None, and a budget must be above zero.")
    try:
        request = Request(kind, parse_size(size) if size else None)
        reading = Reading(Columns.parse(columns) if columns else None, instruction)
    except ValueError as error:
        raise UserError(f"Cannot start the cycle: {error}.") from None
    sync = SyncOptions(Path(inbox), audit=paths.WORK / "last_sync.json", reading=reading)
    train = TrainOptions(
        output=None if output is None else Path(output), request=request, settings=Settings.of(**given)
    )
    return cycling.cycle(cycling.CycleOptions(sync, train))
