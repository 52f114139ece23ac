"""`learn` and `cycle`, for a program."""

import hashlib
import json
import os
import tempfile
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
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.examples import Examples
from bytefalcon.runtime.records import cell_text, is_missing
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Workspace

NO_PAIRS = "There are no pairs to learn from; give some (text, output) pairs."


def learn(
    pairs: Iterable[Sequence[Any]] = (),
    *,
    unlabelled: Iterable[Any] = (),
    words: Iterable[Any] | str | PathLike[str] = (),
    minutes: float | None = None,
    kind: str | None = None,
    base: str | PathLike[str] | bool | None = None,
) -> Rewriter:
    """Learn from (text, output) pairs as a cycle does, and return the best model. It leaves no file behind.

    `unlabelled` are other texts of the same column, as are those whose output is None or NaN.
    `words` are right values, or the name of a file of them. Mistakes raise `UserError`.
    """
    if isinstance(unlabelled, str):
        raise UserError("The unlabelled texts are one string; give a list of them.")
    request, settings = _request(kind, None, base), _budget(minutes, None)
    with tempfile.TemporaryDirectory(prefix="bytefalcon-", ignore_cleanup_errors=True) as scratch:
        workspace = Workspace(root := Path(scratch).resolve())
        listed = _word_list(words, root / "words.txt")
        write_at_rest(inbox := root / "pairs.jsonl", _as_jsonl([*pairs, *((text, None) for text in unlabelled)]))
        sync = SyncOptions(inbox if inbox.stat().st_size else None, audit=paths.LAST_SYNC, words=listed)
        if not (sync.inbox or listed):
            raise UserError(NO_PAIRS)
        train = TrainOptions(workspace.task(), paths.TOKENIZER, paths.PACK, request=request, settings=settings)
        try:
            report = cycling.cycle(workspace, CycleOptions(sync, train))
        except UserError as error:
            raise UserError(str(error).replace(str(inbox), "the pairs").replace(f"{root}{os.sep}", "")) from None
        if report["train"]["interrupted"]:
            raise KeyboardInterrupt
        rewriter = Rewriter.load(root)
        rewriter.memory, rewriter.folder = Examples(rewriter.examples()), Path()
    return rewriter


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
    request, settings = _request(kind, size, base), _budget(minutes, additional_steps)
    try:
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
    train = TrainOptions(workspace.task(), paths.TOKENIZER, paths.PACK, run, request=request, settings=settings)
    return cycling.cycle(workspace, CycleOptions(sync, train, distill=distill), task)


def _request(kind: str | None, size: str | None, base: str | PathLike[str] | bool | None) -> Request:
    if kind not in (None, "auto", *KINDS):
        raise UserError(f"The kind must be auto, {', '.join(KINDS)} or None.")
    try:
        named = None if base is None else ANY_BASE if base is True else base_name(str(base)) if base else ""
        return Request(kind, parse_size(size) if size else None, base=named)
    except ValueError as error:
        raise UserError(f"Cannot start the cycle: {error}.") from None


def _budget(minutes: float | None, additional_steps: int | None) -> Settings:
    budget = {"minutes": minutes, "additional_steps": additional_steps}
    given = {name: value for name, value in budget.items() if value is not None}
    if not all(value > 0 for value in given.values()):
        raise UserError("A budget must be above zero.")
    return Settings.of(**given)


def _word_list(words: Iterable[Any] | str | PathLike[str], path: Path) -> Path | None:
    """The file that was named, or else `path`, if there is anything to write there."""
    if isinstance(words, str | PathLike):
        return Path(words)
    if not (lines := [f"{cell_text(word)}\n" for word in words if not is_missing(word)]):
        return None
    path.write_text("".join(lines), encoding="utf-8")
    return path


def _saved(pairs: Iterable[Sequence[Any]], work: Path) -> Path:
    """As a file named by its content, so that the ledger can account for them and undo them."""
    if not (content := _as_jsonl(pairs)):
        raise UserError(NO_PAIRS)
    path = work / "pairs" / f"{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
    if not path.exists():
        write_at_rest(path, content)
    return path


def _as_jsonl(pairs: Iterable[Sequence[Any]]) -> bytes:
    lines = []
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, str | bytes | Mapping | Set) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise UserError(f"Item {number} is not a (text, output) pair; give pairs, as from zip(texts, outputs).")
        text, output = (None if is_missing(cell) else cell_text(cell) for cell in pair)
        lines.append(json.dumps({"text": text, "output": output}) + "\n")
    return "".join(lines).encode()
