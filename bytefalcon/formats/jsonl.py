"""The corpus file, one JSON object a line as the classic script wrote it, and JSON values that keep their spelling."""

import codecs
import json
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from json.encoder import encode_basestring as quote
from pathlib import Path
from typing import Any

from bytefalcon.errors import UserError
from bytefalcon.formats import limits
from bytefalcon.formats.problems import Problem, missing, shown
from bytefalcon.runtime.records import Record, trimmed

Row = dict[str, Any]

NOT_FINITE = frozenset({"NaN", "Infinity", "-Infinity"})


class Number(str):
    """A JSON number as it was written: through a float, `1.50` and `1e3` would come back changed."""

    __slots__ = ()


def _object(pairs: list[tuple[str, Any]]) -> Row:
    row = dict(pairs)
    if len(row) < len(pairs):  # JSON parsers keep the last and say nothing.
        last = {key: index for index, (key, _) in enumerate(pairs)}
        twice = next(key for index, (key, _) in enumerate(pairs) if last[key] != index)
        raise Problem(f"the key {shown(twice)} appears twice in one object; remove or rename one")
    return row


# Not strict: a tab typed inside a string can mean only a tab.
DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=Number, object_pairs_hook=_object, strict=False
)


def loads(text: str) -> Any:
    text = text.strip()
    try:
        value, end = DECODER.raw_decode(text)  # Faster than `decode`, which is left to name the fault.
        return value if end == len(text) else DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise not_json(error) from None
    except RecursionError:
        raise Problem(limits.TOO_DEEP) from None


def not_json(error: json.JSONDecodeError, line: int | None = None) -> Problem:
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    near = error.doc[max(0, error.pos - 15) : error.pos + 15].strip()
    return Problem(f"this is not valid JSON ({cause} near {shown(near)}); correct it or remove it", line)


def dumps(value: Any, depth: int = 1) -> str:
    """Compact JSON with non-ASCII unescaped, as the corpus has it."""
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, dict | list) and depth > limits.NESTING:
        raise Problem(limits.TOO_DEEP)
    if isinstance(value, dict):
        return "{" + ",".join([f"{quote(str(key))}:{dumps(x, depth + 1)}" for key, x in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([dumps(item, depth + 1) for item in value]) + "]"
    return json.dumps(value)


def as_text(value: Any, name: str) -> str:
    """The text of a field. Nothing is forced: what has no one spelling as text is refused."""
    if type(value) is str:
        return value
    if value is None:
        raise missing(name)
    if isinstance(value, dict | list):
        kind = "a list" if isinstance(value, list) else "an object"
        raise Problem(f"{shown(name)} is {kind}, not text; make it one string")
    if (spelling := dumps(value)) in NOT_FINITE:
        raise Problem(f"{shown(name)} is {spelling}, not text; fill it in or remove the row")
    return spelling


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        half = ascii(text[error.start])[1:-1]
        raise Problem(f"{half} is half of a character (a lone surrogate); complete it or remove it") from None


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
    place = sha256(f"{seed}:{classic}".encode()).digest()[:16]
    return place, sha256(b"%b\xff%b\xff%b" % (instruction, text, output)).digest()[:16], prompt_key(record[:2])


def prompt_key(prompt: tuple[str, str]) -> bytes:
    """The third of `keys`, for every record of this instruction and trimmed text."""
    instruction, text = prompt[0].encode(), trimmed(prompt[1]).encode(errors="surrogatepass")
    return sha256(b"%b\xff%b\xff" % (instruction, text)).digest()[:8]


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
