"""JSON in each shape that holds rows: a line each, a list, `{"data": [...]}`, or an object keyed by id."""

import json
import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import Any, TextIO

from bytefalcon.formats import limits
from bytefalcon.formats.columns import find_layout
from bytefalcon.formats.jsonl import DECODER, dumps, loads, not_json
from bytefalcon.formats.problems import Problem, shown
from bytefalcon.formats.reading import Reading
from bytefalcon.formats.source import Answers, Rows, Section
from bytefalcon.formats.text_file import TextFile

LISTS = {"data", "examples", "rows", "records", "items", "pairs"}
SPACE = re.compile(r"[ \t\r\n\ufeff\x1a]*")

LINES, SEQUENCE, WRAPPED, KEYED = "JSON Lines", "JSON", "JSON with a list inside", "JSON keyed by id"


# The text since the last item, so that the file can be written again around its rows; line; value; key.
Item = tuple[str, int, Any, str | None]


class JsonFile:
    """The content decides the shape, since `.json` and `.jsonl` are each used for all of them."""

    def __init__(self, file: TextFile, named_lines: bool) -> None:
        self.file = file
        self.shape = self._shape(named_lines)
        self._tail = ""

    def parts(self) -> Iterator[Section]:
        yield Section(f"{self.shape}, {self.file.how}", self._rows())

    def with_answers(self, answers: Answers) -> Iterator[str]:
        for before, _, row, _ in self._items():
            yield before + dumps(row | next(answers.values).cells)
        yield self._tail if self._tail.endswith(("\n", "\r")) else self._tail + "\n"

    def _rows(self) -> Rows:
        for _, line, value, key in self._items():
            if isinstance(value, dict):
                value = value if key is None else {"key" if "id" in value else "id": key} | value
            elif not isinstance(value, Problem):
                value = Problem("this is not an object with a text and an output; correct it or remove it")
            yield line, value

    def _shape(self, named_lines: bool) -> str:
        with self.file.open() as file:
            starts = iter(lambda: file.readline(limits.RECORD_BYTES), "")
            lines = list(islice(filter(None, (line.lstrip("\ufeff").strip() for line in starts)), 2))
        if not lines or (len(lines) == 2 and lines[0][0] + lines[0][-1] + lines[1][0] == "{}{"):
            return LINES
        if lines[0][:1] not in ("[", "{"):
            return LINES if named_lines else SEQUENCE
        with self.file.open() as file:
            cursor = Cursor(file)
            if cursor.peek() != "{":
                return SEQUENCE
            keys: list[str] = []
            objects = 0
            try:
                for key in islice(cursor.members(), 100):
                    if key.lower() in LISTS and cursor.opens_list_of_objects() and not find_layout(keys, Reading()):
                        return WRAPPED
                    keys.append(key)
                    objects += isinstance(cursor.value(), dict)
            except Problem:  # It is reported when the rows are read.
                if named_lines:
                    return LINES
        if 2 * objects > len(keys) and not named_lines:
            return KEYED
        return LINES if named_lines and lines[0].endswith("}") else SEQUENCE

    def _items(self) -> Iterator[Item]:
        return self._lines() if self.shape == LINES else self._document()

    def _lines(self) -> Iterator[Item]:
        before = ""
        for number, line in enumerate(self.file.lines(), 1):
            if not line or line.isspace():
                continue
            try:
                value = loads(line)
            except Problem as problem:
                value = problem
            yield before, number, value, None
            before = self._tail = "\r\n" if line.endswith("\r\n") else "\n"

    def _document(self) -> Iterator[Item]:
        with self.file.open() as file:
            cursor = Cursor(file)
            while start := cursor.peek():
                if start == "[":
                    yield from (cursor.item() for _ in cursor.elements())
                elif self.shape == KEYED:
                    yield from (cursor.item(key) for key in cursor.members())
                elif self.shape == WRAPPED:
                    yield from _wrapped(cursor)
                else:
                    yield cursor.item()
            self._tail = cursor.passed.getvalue()


def _wrapped(cursor: "Cursor") -> Iterator[Item]:
    for key in cursor.members():
        if not cursor.opens_list_of_objects():
            cursor.value()
        elif key.lower() in LISTS:
            yield from (cursor.item() for _ in cursor.elements())
        else:
            raise Problem(f"{shown(key)} is a second list of rows; give it a file of its own", cursor.line)


class Cursor:
    """Walks the outer levels of a document of any size, and leaves each row to the standard parser."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.text, self.at, self.ended = "", 0, False
        self.line = 1
        self.passed = StringIO(newline="")

    def peek(self) -> str:
        """The next character that is not space, with a whole record in memory after it."""
        while True:
            if not self.ended and len(self.text) - self.at <= limits.RECORD_BYTES:
                wanted = limits.RECORD_BYTES + (1 << 20) - (len(self.text) - self.at)
                more = self.file.read(wanted)
                self.text, self.at, self.ended = self.text[self.at :] + more, 0, len(more) < wanted
            space = SPACE.match(self.text, self.at)
            if not space or space.end() == self.at:
                return self.text[self.at : self.at + 1]
            self._advance(space.end())

    def opens_list_of_objects(self) -> bool:
        return self.peek() == "[" and self.text[self.at + 1 : self.at + 4096].lstrip()[:1] in ("{", "]")

    def value(self) -> Any:
        self.peek()
        try:
            value, end = DECODER.raw_decode(self.text, self.at)
        except json.JSONDecodeError as error:
            cut = error.pos - self.at > limits.RECORD_BYTES or error.msg.startswith("Unterminated")
            if cut and not self.ended:
                raise Problem(limits.TOO_LARGE, self.line) from None
            raise not_json(error, self.line + self.text.count("\n", self.at, error.pos)) from None
        except RecursionError:
            raise Problem(limits.TOO_DEEP, self.line) from None
        except Problem as problem:
            raise Problem(problem.reason, self.line) from None
        if end - self.at > limits.RECORD_BYTES:
            raise Problem(limits.TOO_LARGE, self.line)
        self._advance(end)
        return value

    def item(self, key: str | None = None) -> Item:
        self.peek()
        item = self.passed.getvalue(), self.line, self.value(), key
        self.passed = StringIO(newline="")
        return item

    def elements(self) -> Iterator[None]:
        """Stop before each element of a list, for the caller to take it."""
        return self._between("[", "]")

    def members(self) -> Iterator[str]:
        """Yield each key of an object, stopping before its value."""
        for _ in self._between("{", "}"):
            if self.peek() != '"':
                self._take('"')
            key = self.value()
            self._take(":")
            yield key

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield None
            if self.peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, mark: str) -> None:
        if not self.peek():
            raise Problem("the JSON ends before its brackets close; save or copy the whole file", self.line)
        if self.peek() != mark:
            raise not_json(json.JSONDecodeError(f"Expecting {mark!r}", self.text, self.at), self.line)
        self._advance(self.at + 1)

    def _advance(self, end: int) -> None:
        text = self.text[self.at : end]
        self.line += text.count("\n")
        self.passed.write(text)
        self.at = end
