"""A file written again with a prediction for each row, in the format that it came in."""

import codecs
import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon import paths
from bytefalcon.console import Update, note, progress
from bytefalcon.corpus.inbox import stamp
from bytefalcon.corpus.jsonl import Row, dumps, utf8
from bytefalcon.corpus.problems import Problem, column, shown
from bytefalcon.corpus.reader import KINDS, Reader, Reading, open_source, require_file, suffix
from bytefalcon.corpus.readers.json_files import JsonFile
from bytefalcon.corpus.readers.plain_text import Lines
from bytefalcon.corpus.readers.source import Answers, BinarySource, Source, TextSource
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file
from bytefalcon.learners.proposals import Pair

Predict = Callable[[list[Pair]], list[Row]]  # For each, a `prediction`, and perhaps a `review` and more.

CHUNK_ROWS = 512
LISTED = 20


class Task(NamedTuple):
    predict: Predict
    columns: list[str]  # Those that are written.
    fill: bool = (
        False  # Whether predictions go into the empty cells of the output column, and not a column of their own.
    )


@dataclass
class Tally:
    rows: int = 0
    predicted: int = 0
    for_review: int = 0
    first_for_review: list[int] = field(default_factory=list)  # Their lines.


def add_predictions(source: Path | None, target: Path | None, reading: Reading, task: Task) -> Tally:
    """Write `source` to `target` with the predictions.

    None is standard input or output. Every row is checked before the first is predicted.
    """
    reading = replace(reading, needs_output=task.fill)
    if source:
        require_file(source)
        return _add(source, str(source), target, reading, task)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin")  # Telling the encoding and the format takes more than one pass.
        if hasattr(sys.stdin, "buffer"):
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        else:
            copy.write_bytes(sys.stdin.read().encode())
        return _add(copy, "Standard input", target, reading, task)


def _add(path: Path, name: str, target: Path | None, reading: Reading, task: Task) -> Tally:
    in_place = bool(target and target.exists() and target.samefile(path))
    before = stamp(path)
    reader = Reader(reading)
    # A bar would get in the way of rows that are printed to the same terminal.
    with reader.refusing(name), progress("Rewriting", quiet=target is None and sys.stdout.isatty()) as update:
        source = open_source(path, reading)
        _check_target(source, path, target, in_place)
        if task.fill and isinstance(source, Lines):
            raise Problem("it has no column of outputs to fill; leave out --fill")
        tally, columns = Tally(), set[str]()
        for each in _prompts(reader, source, task.fill):
            tally.rows += 1
            columns.update(each.row)
        reader.require_columns_used()
        if guessed := reader.guessed:
            note(f"Taking the texts from {column(guessed)}, the only likely column.")
        values = _predictions(_prompts(Reader(reading), source, task.fill), task, tally, update)
        answers = Answers([name for name in task.columns if name != "prediction" or not task.fill], values)
        if in_place and (taken := [column for column in answers.names if column in columns]):
            raise Problem(f"its column {shown(taken[0])} would be overwritten; give another --output")
        if target is None:
            assert not isinstance(source, BinarySource)
            sys.stdout.writelines(source.with_answers(answers))
            return tally
        with atomic_file(target) as file:
            if isinstance(source, BinarySource):
                source.save_with_answers(answers, file)
            else:
                packed = target.suffix.lower() == ".gz"
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as sink:
                    sink.writelines(_encoded(source, answers))
            if stamp(path) != before:
                raise Problem("it changed while it was being rewritten; run this again")
    return tally


def _check_target(source: Source, path: Path, target: Path | None, in_place: bool) -> None:
    kind = KINDS.get(suffix(path))
    if target is None:
        if isinstance(source, BinarySource):
            raise UserError(f"{path} is {kind}, which cannot be printed; give --output FILE{path.suffix}.")
    elif target.exists() and not target.is_file():
        raise UserError(f"{target} is not a regular file; give --output a file's name, or leave it out to print.")
    elif target.exists() and target.resolve() == paths.CORPUS.resolve() and not in_place:
        raise UserError(f"{target} is your corpus; give another --output.")
    elif (wanted := KINDS.get(suffix(target), kind)) != kind and (kind or suffix(path)):
        raise UserError(
            f"The result has the format of {path}, which is not {wanted}; end --output with {suffix(path)}."
        )


class Wanted(NamedTuple):
    line: int
    row: Row
    prompt: Pair | None  # None if the row is left as it is.
    column: str  # For its prediction.


def _prompts(reader: Reader, source: Source, fill: bool) -> Iterator[Wanted]:
    for number, row, layout in reader.rows(source):
        try:
            if isinstance(layout, Problem):
                raise layout
            if fill and not layout.output:
                raise Problem("a conversation has no output to fill; leave out --fill")
            prompt = None
            if not fill or (layout.is_unlabelled(row) and layout.has_text(row)):
                prompt = layout.prompt(row, reader.reading.instruction or "")
                utf8("".join(prompt))
            if isinstance(source, JsonFile):
                dumps(row)  # What cannot be written is better found now.
        except Problem as problem:
            raise Problem(problem.reason, number) from None
        yield Wanted(number, row, prompt, (fill and layout.output) or "prediction")


def _predictions(rows: Iterator[Wanted], task: Task, tally: Tally, update: Update) -> Iterator[Row]:
    done = 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        update(done / tally.rows, f"{done:,} of {tally.rows:,} rows")
        answers, done = iter(task.predict([each.prompt for each in chunk if each.prompt])), done + len(chunk)
        for line, _, prompt, own in chunk:
            if not prompt:
                yield {}
                continue
            answer = next(answers)
            tally.predicted += 1
            if answer.get("review"):
                tally.for_review += 1
                tally.first_for_review += [line] * (tally.for_review <= LISTED)
            yield {own if name == "prediction" else name: answer[name] for name in task.columns}


def _encoded(source: TextSource, answers: Answers) -> Iterator[bytes]:
    # A code page cannot hold every prediction, and the mark tells a spreadsheet that this is UTF-8.
    encoding = source.file.encoding if source.file.encoding.startswith("utf") else "utf-8-sig"
    return codecs.iterencode(source.with_answers(answers), encoding, "backslashreplace")
