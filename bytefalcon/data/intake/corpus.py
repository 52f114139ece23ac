"""The corpus file: one JSON object a line, read strictly and written as the classic script wrote it."""

import codecs
import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bytefalcon.data.intake import limits
from bytefalcon.data.intake.problems import Problem
from bytefalcon.data.intake.values import Row, as_text, dumps, loads, quote, utf8
from bytefalcon.data.records import Record
from bytefalcon.errors import UserError


def read_corpus(path: Path) -> Iterator[Record]:
    return (record for _, record, _ in read_rows(path))


def read_examples(path: Path) -> Iterator[tuple[int, Record, bytes]]:
    """Each record, with its line number and its line as a sync would write it."""
    for number, record, extras in read_rows(path):
        try:
            yield number, record, format_line(record, extras)
        except Problem as problem:
            raise Problem(problem.reason, number).refusal(path) from None


def read_rows(path: Path) -> Iterator[tuple[int, Record, Row]]:
    """Each record, with its line number and its extra keys."""
    if not path.exists():
        raise UserError(f"There is no corpus at {path}; make one with `bytefalcon sync-data --inbox new/`.")
    with path.open("rb") as file:
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        for number, line in enumerate(iter(partial(file.readline, limits.RECORD_BYTES + 3), b""), 1):
            if not line.isspace():
                try:
                    record, extras = _parse(line)
                except Problem as problem:
                    raise Problem(problem.reason, number).refusal(path) from None
                yield number, record, extras


def parse_line(line: bytes) -> Record:
    try:
        return _parse(line.removeprefix(codecs.BOM_UTF8))[0]
    except Problem as problem:
        raise problem.refusal("A line of the corpus") from None


def format_line(record: Record, extras: Row) -> bytes:
    instruction, text, output = record
    rest = "," + dumps(extras)[1:] if extras else "}"
    line = utf8(f'{{"instruction":{quote(instruction)},"text":{quote(text)},"output":{quote(output)}{rest}\n')
    if len(line) > limits.RECORD_BYTES:
        raise Problem(limits.TOO_LARGE)
    return line


def identity(record: Record) -> bytes:
    """Equal for equal records alone. The classic digest is not: its U+001F can occur in a field."""
    return hashlib.sha256(b"\xff".join(map(str.encode, record))).digest()[:16]  # UTF-8 has no 0xFF.


def prompt_key(record: Record) -> bytes:
    """Equal for records that ask the same, whatever they answer."""
    return hashlib.sha256(record.instruction.encode() + b"\xff" + record.text.encode()).digest()[:8]


def place(record: Record, seed: int) -> bytes:
    """The key that orders the corpus, as the classic script defines it."""
    digest = hashlib.sha256("\x1f".join(record).encode()).hexdigest()
    return hashlib.sha256(f"{seed}:{digest}".encode()).digest()[:16]


def _parse(line: bytes) -> tuple[Record, Row]:
    if len(line) > limits.RECORD_BYTES + 2:  # An editor may have added a CR.
        raise Problem(limits.TOO_LARGE)
    try:
        row = loads(line.decode())
    except UnicodeDecodeError:
        raise Problem("this is not UTF-8; save the file as UTF-8") from None
    if not isinstance(row, dict):
        raise Problem('this is not an object with "text" and "output"; correct it or remove it')
    instruction = row.pop("instruction", None)
    record = Record(
        "" if instruction is None else as_text(instruction, "instruction"),
        as_text(row.pop("text", None), "text"),
        as_text(row.pop("output", None), "output"),
    )
    if b"\\u" in line:
        utf8("".join(record))
    return record, row
