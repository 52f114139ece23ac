"""A file written again with a prediction for each row, in the format that it came in."""

import codecs
import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import Update, progress
from bytefalcon.corpus.inbox import stamp
from bytefalcon.corpus.jsonl import Row, dumps, utf8
from bytefalcon.corpus.problems import Problem, shown
from bytefalcon.corpus.reader import KINDS, Reader, Reading, open_source, require_file, suffix
from bytefalcon.corpus.readers.source import Answers, BinarySource, Source, TextSource
from bytefalcon.corpus.readers.workbooks import Workbook
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file
from bytefalcon.learners.proposals import Pair

Predict = Callable[[list[Pair]], list[Row]]

CHUNK_ROWS = 512


def add_predictions(source: Path | None, target: Path | None, reading: Reading, predict: Predict) -> int:
    """Write `source` to `target` with the columns that `predict` gives, and return the number of rows.

    None is standard input or output. Every row is checked before the first is predicted.
    """
    reading = replace(reading, needs_output=False)
    if source:
        require_file(source)
        return _add(source, str(source), target, reading, predict)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stdin")  # Telling the encoding and the format takes more than one pass.
        if hasattr(sys.stdin, "buffer"):
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
        else:
            copy.write_bytes(sys.stdin.read().encode())
        return _add(copy, "Standard input", target, reading, predict)


def _add(path: Path, name: str, target: Path | None, reading: Reading, predict: Predict) -> int:
    in_place = bool(target and target.exists() and target.samefile(path))
    before = stamp(path)
    reader = Reader(reading)
    # A bar would get in the way of rows that are printed to the same terminal.
    with reader.refusing(name), progress("Rewriting", quiet=target is None and sys.stdout.isatty()) as update:
        source = open_source(path, reading)
        _check_target(source, path, target, in_place)
        rows, columns = 0, set[str]()
        for row, _ in _prompts(reader, source):
            rows += 1
            columns.update(row)
        reader.require_columns_used()
        values = _predictions((prompt for _, prompt in _prompts(Reader(reading), source)), predict, rows, update)
        first = list(islice(values, 1))
        answers = Answers(list(first[0]) if first else ["prediction"], chain(first, values))
        if in_place and (taken := [column for column in answers.names if column in columns]):
            raise Problem(f"its column {shown(taken[0])} would be overwritten; give another --output")
        if target is None:
            assert not isinstance(source, BinarySource)
            sys.stdout.writelines(source.with_answers(answers))
            return rows
        with atomic_file(target) as file:
            if isinstance(source, BinarySource):
                source.save_with_answers(answers, file)
            else:
                packed = target.suffix.lower() == ".gz"
                with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as sink:
                    sink.writelines(_encoded(source, answers))
            if stamp(path) != before:
                raise Problem("it changed while it was being rewritten; run this again")
    return rows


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
    elif in_place and isinstance(source, Workbook) and source.has_drawings():
        raise UserError(f"{path} has charts or pictures that a rewrite would drop; give another --output.")


def _prompts(reader: Reader, source: Source) -> Iterator[tuple[Row, Pair]]:
    for number, row, layout in reader.rows(source):
        try:
            if isinstance(layout, Problem):
                raise layout
            prompt = layout.prompt(row, reader.reading.instruction or "")
            utf8("".join(prompt))
            dumps(row)  # What cannot be written is better found now.
        except Problem as problem:
            raise Problem(problem.reason, number) from None
        yield row, prompt


def _predictions(prompts: Iterator[Pair], predict: Predict, rows: int, update: Update) -> Iterator[Row]:
    done = 0
    while chunk := list(islice(prompts, CHUNK_ROWS)):
        update(done / rows, f"{done:,} of {rows:,} rows")
        answers, done = predict(chunk), done + len(chunk)
        assert len(answers) == len(chunk)
        yield from answers


def _encoded(source: TextSource, answers: Answers) -> Iterator[bytes]:
    # A code page cannot hold every prediction, and the mark tells a spreadsheet that this is UTF-8.
    encoding = source.file.encoding if source.file.encoding.startswith("utf") else "utf-8-sig"
    return codecs.iterencode(source.with_answers(answers), encoding, "backslashreplace")
