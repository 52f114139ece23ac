"""`cycle`, for a program."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import Any

from bytefalcon import paths
from bytefalcon.corpus.inbox import write_at_rest
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.cycling import cycle as cycling
from bytefalcon.cycling.options import CycleOptions, TrainOptions
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.reading import Columns, Reading, restored, text_encoding
from bytefalcon.learners import KINDS
from bytefalcon.nn.config import ANY_BASE, Request, base_name, parse_size
from bytefalcon.runtime.records import cell_text, is_missing
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Workspace


def cycle(
    inbox: str | PathLike[str] | Iterable[Sequence[Any]],
    *,
    minutes: float | None = None,
    additional_steps: int | None = None,
    kind: str | None = None,
    size: str | None = None,
    instruction: str | None = None,
    columns: str | None = None,
    output: str | PathLike[str] | None = None,
    encoding: str | None = None,
    recursive: bool = False,
    skip_invalid_files: bool = False,
    skip_invalid_rows: bool = False,
    base: str | PathLike[str] | bool | None = None,
    distill: bool | None = None,
    task: str | None = None,
    words: str | PathLike[str] | None = None,
    restore: str | None = None,
) -> Report:
    """Do what `bytefalcon cycle` does with these flags, in the current folder, and return its report.

    In place of a folder, `inbox` may be (text, output) pairs. An output of None or NaN leaves its text unlabelled.
    `base=True` is `--base` with no name, and `base=False` is `--no-base`.
    `Rewriter.load(report["model"])` opens the model that is then in use. Mistakes raise `UserError`.
    """
    budget = {"minutes": minutes, "additional_steps": additional_steps}
    given = {name: value for name, value in budget.items() if value is not None}
    if kind not in (None, "auto", *KINDS) or not all(value > 0 for value in given.values()):
        raise UserError(f"The kind must be auto, {', '.join(KINDS)} or None, and a budget must be above zero.")
    try:
        named = None if base is None else ANY_BASE if base is True else base_name(str(base)) if base else ""
        request = Request(kind, parse_size(size) if size else None, base=named)
        reading = Reading(
            columns=Columns.parse(columns) if columns else None,
            instruction=instruction,
            encoding=encoding and text_encoding(encoding),
            restore=restored(restore) if restore else None,
        )
    except ValueError as error:
        raise UserError(f"Cannot start the cycle: {error}.") from None
    workspace = Workspace(Path())
    sync = SyncOptions(
        Path(inbox) if isinstance(inbox, str | PathLike) else _saved(inbox, workspace.root / paths.WORK),
        audit=paths.LAST_SYNC,
        recursive=recursive,
        skip_invalid_files=skip_invalid_files,
        skip_invalid_rows=skip_invalid_rows,
        words=None if words is None else Path(words),
        reading=reading,
    )
    run = None if output is None else Path(output)
    train = TrainOptions(
        workspace.task(), paths.TOKENIZER, paths.PACK, run, request=request, settings=Settings.of(**given)
    )
    return cycling.cycle(workspace, CycleOptions(sync, train, distill=distill), task)


def _saved(pairs: Iterable[Sequence[Any]], work: Path) -> Path:
    """As a file named by its content, so that the ledger can account for them and undo them."""
    lines = []
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, str | bytes | Mapping | Set) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise UserError(f"Item {number} is not a (text, output) pair; give pairs, as from zip(texts, outputs).")
        text, output = (None if is_missing(cell) else cell_text(cell) for cell in pair)
        lines.append(json.dumps({"text": text, "output": output}) + "\n")
    if not lines:
        raise UserError("There are no pairs to learn from; give some (text, output) pairs.")
    content = "".join(lines).encode()
    path = work / "pairs" / f"{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
    if not path.exists():
        write_at_rest(path, content)
    return path
