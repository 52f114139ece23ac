"""The corpus file: one JSON object a line, read strictly and written as the classic script wrote it."""

import codecs
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from pathlib import Path

from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import Problem
from bytefalcon.corpus.records import Record
from bytefalcon.corpus.values import Row, as_text, dumps, loads, quote, utf8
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


def keys(record: Record, seed: int) -> tuple[bytes, bytes, bytes]:
    """Hashes for its place in the corpus, for the record itself, and for its instruction and text.

    The place is as the classic script defines it. Its digest cannot identify a record, because the U+001F
    between the fields can also occur in them; no UTF-8 text has the byte 0xFF.
    """
    instruction, text, output = record.instruction.encode(), record.text.encode(), record.output.encode()
    classic = sha256(b"%b\x1f%b\x1f%b" % (instruction, text, output)).hexdigest()
    asked = sha256(b"%b\xff%b\xff" % (instruction, text))
    prompt = asked.digest()[:8]
    asked.update(output)
    return sha256(f"{seed}:{classic}".encode()).digest()[:16], asked.digest()[:16], prompt


def identity(record: Record) -> bytes:
    return keys(record, seed=0)[1]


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
