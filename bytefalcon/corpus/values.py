"""JSON values that keep their spelling, and the rule for which of them count as text."""

import json
from json.encoder import encode_basestring as quote
from typing import Any

from bytefalcon.corpus import limits
from bytefalcon.corpus.problems import Problem, missing, shown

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
