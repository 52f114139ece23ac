"""A file written again with a prediction for each row or passage, in the format that it came in."""

import codecs
import gzip
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bytefalcon import paths
from bytefalcon.console import Update, for_stdout, note, progress
from bytefalcon.corpus.inbox import stamp
from bytefalcon.corpus.jsonl import Row, dumps, utf8
from bytefalcon.corpus.problems import Problem, shown
from bytefalcon.corpus.reader import KINDS, Reader, Reading, open_source, require_file, suffix
from bytefalcon.corpus.readers.documents import PARSERS
from bytefalcon.corpus.readers.json_files import JsonFile
from bytefalcon.corpus.readers.plain_text import Lines
from bytefalcon.corpus.readers.source import Answers, BinarySource, Source
from bytefalcon.corpus.readers.text import TextFile
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_file
from bytefalcon.learners.proposals import Pair
from bytefalcon.rewriting.documents import MARKUP_KEPT, Document

Predict = Callable[[list[Pair]], list[Row]]  # For each, a `prediction`, and perhaps a `review` and more.

CHUNK_ROWS = 512
REMEMBERED_BYTES, ROW_BYTES = 20_000_000, 500  # Of predictions, for the texts that come again.
LISTED = 20


class Task(NamedTuple):
    predict: Predict
    columns: list[str]  # Those that are written.
    fill: bool = False  # Whether predictions go into the empty cells of the output column.
    escape_formulas: bool = True
    repeatable: bool = True  # Whether a text always gets the same prediction.


@dataclass
class Tally:
    read_as: str = ""
    unit: str = "row"
    rows: int = 0
    predicted: int = 0
    changed: int = 0
    for_review: int = 0
    first_for_review: list[int] = field(default_factory=list)  # Their lines.

    def count(self, line: int, changed: bool, review: str | None) -> None:
        self.predicted += 1
        self.changed += changed
        if review:
            self.for_review += 1
            self.first_for_review += [line] * (self.for_review <= LISTED)


class Wanted(NamedTuple):
    line: int
    prompt: Pair | None  # None if the row is left as it is.
    column: str = "prediction"


def add_predictions(source: Path | None, target: Path | None, reading: Reading, task: Task) -> Tally:
    """Write `source` to `target` with the predictions.

    None is standard input or output. Every row is checked before the first is predicted.
    """
    reading = replace(reading, needs_output=task.fill, to_rewrite=True)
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
    before, reader, tally = stamp(path), Reader(reading), Tally()
    in_place = bool(target and target.exists() and target.samefile(path))
    # A bar would get in the way of rows that are printed to the same terminal.
    with reader.refusing(name), progress("Rewriting", quiet=target is None and sys.stdout.isatty()) as update:
        parse = PARSERS.get(suffix(path))
        source = Document(TextFile(path, reading.encoding), parse) if parse else open_source(path, reading)
        _check_target(source, path, target, in_place)
        if task.fill and isinstance(source, Lines | Document):
            raise Problem("it has no column of outputs to fill; leave out --fill")
        texts: Iterable[str] = ()
        whole = None  # Rows are written as they come, so only a document's text is known beforehand.
        if isinstance(source, Document):
            texts = [whole := _rewritten(source, reading, task, tally, update)]
        else:
            answers = _answers(source, reader, task, tally, update, in_place)
            texts = () if isinstance(source, BinarySource) else source.with_answers(answers)
        if target is None:
            sys.stdout.writelines(map(for_stdout, texts))
            return tally
        with atomic_file(target) as file:
            if isinstance(source, BinarySource):
                source.save_with_answers(answers, file)
            else:
                _write(
                    texts,
                    _encoding(source.file, whole),
                    source.file.big_endian,
                    file,
                    packed=target.suffix.lower() == ".gz",
                )
            if stamp(path) != before:
                raise Problem("it changed while it was being rewritten; run this again")
    return tally


def _check_target(source: Source | Document, path: Path, target: Path | None, in_place: bool) -> None:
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


def _rewritten(document: Document, reading: Reading, task: Task, tally: Tally, update: Update) -> str:
    if reading.columns:
        raise Problem("a document has no columns; leave out --columns")
    tally.read_as, tally.unit, tally.rows = f"a document, {document.file.how}", "passage", len(document.passages)
    wanted = (Wanted(each.line, (reading.instruction or "", each.text)) for each in document.passages)
    sources = []
    for passage, (_, answer) in zip(document.passages, _predicted(wanted, task, tally.rows, update), strict=True):
        source, whole = document.fit(passage, answer["prediction"])
        review = answer.get("review") or MARKUP_KEPT * (not whole)
        tally.count(passage.line, source != passage.source, review)
        sources.append(source)
        if review and "review" in task.columns:
            note(f"Line {passage.line}: {review}")
    return document.joined(sources, diff="diff" in task.columns)


def _answers(source: Source, reader: Reader, task: Task, tally: Tally, update: Update, in_place: bool) -> Answers:
    names, own = [name for name in task.columns if name != "prediction" or not task.fill], set[str]()
    for _, row in _prompts(reader, source, task.fill):
        tally.rows += 1
        own.update(row)
    reader.require_columns_used()
    if in_place and (taken := [name for name in names if name in own]):
        raise Problem(f"its column {shown(taken[0])} would be overwritten; give another --output")
    if reader.texts and not isinstance(source, Lines):
        note(f"Taking the texts from {reader.texts}.")
    tally.read_as = reader.how

    def values() -> Iterator[Row]:
        wanted = (each for each, _ in _prompts(Reader(reader.reading), source, task.fill))
        for (line, prompt, column), answer in _predicted(wanted, task, tally.rows, update):
            if prompt:
                tally.count(line, answer["prediction"] != prompt[1], answer.get("review"))
            yield {column if name == "prediction" else name: answer[name] for name in task.columns if prompt}

    return Answers(names, values(), task.escape_formulas)


def _prompts(reader: Reader, source: Source, fill: bool) -> Iterator[tuple[Wanted, Row]]:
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
        yield Wanted(number, prompt, (fill and layout.output) or "prediction"), row


def _predicted(rows: Iterator[Wanted], task: Task, total: int, update: Update) -> Iterator[tuple[Wanted, Row]]:
    done, known, size = 0, dict[Pair, Row](), 0
    while chunk := list(islice(rows, CHUNK_ROWS)):
        update(done / total, f"{done:,} of {total:,}")
        done, prompts = done + len(chunk), [each.prompt for each in chunk if each.prompt]
        if size > REMEMBERED_BYTES:
            known, size = {}, 0
        if task.repeatable:
            new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in known]
            known |= zip(new, task.predict(new), strict=True)
            size += sum(ROW_BYTES + 2 * len(text) for _, text in new)
        answers = map(known.__getitem__, prompts) if task.repeatable else iter(task.predict(prompts))
        yield from ((each, next(answers) if each.prompt else {}) for each in chunk)


def _encoding(like: TextFile, whole: str | None) -> str:
    """A code page is kept only if all of the text is known to fit. Otherwise a mark tells that it is UTF-8."""
    if whole is not None:
        with suppress(UnicodeEncodeError):
            whole.encode(like.encoding)
            return like.encoding
    return like.encoding if like.encoding.startswith("utf") else "utf-8-sig"


def _write(texts: Iterable[str], encoding: str, big_endian: bool, file: BinaryIO, packed: bool) -> None:
    if big_endian:  # Python's own mark is in this machine's order.
        texts, encoding = chain(["\ufeff"], texts), f"{encoding}-be"
    with gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else nullcontext(file) as sink:
        sink.writelines(codecs.iterencode(texts, encoding, "backslashreplace"))
