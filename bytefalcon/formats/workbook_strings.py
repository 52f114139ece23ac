"""A cell's text as a workbook stores it: in the cell or in a shared table, whole or in runs.

openpyxl makes several objects for each string, which is most of the time that it takes to read a sheet.
"""

import re
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element

from openpyxl.xml.functions import iterparse

from bytefalcon.formats.workbook_package import MAIN

# What XML cannot hold is written as _x000D_, and an underscore that would start such a code as _x005F_.
ESCAPED = re.compile(r"_x(00[01][0-9A-Fa-f]|005F|FFF[EF])_")
TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
TEXT, RUN, STRING = f"{MAIN}t", f"{MAIN}r", f"{MAIN}si"


class Run(NamedTuple):
    text: str
    struck: bool | None  # None if it has no font of its own, and so has the cell's.


def read_string(element: Element) -> str | list[Run]:
    if text := element.findtext(TEXT):
        return unescaped(text)
    return [Run(unescaped(run.findtext(TEXT) or ""), _is_struck(run)) for run in element.iterfind(RUN)] or ""


def read_shared_strings(source: IO[bytes]) -> list[str | list[Run]]:
    strings = []
    for _, element in iterparse(source):
        if element.tag == STRING:
            strings.append(read_string(element))
            element.clear()
    return strings


def escaped(text: str) -> str:
    return TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescaped(text: str) -> str:
    return ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _is_struck(run: Element) -> bool | None:
    if (font := run.find(f"{MAIN}rPr")) is None:
        return None
    return any(strike.get("val") not in ("0", "false") for strike in font.iterfind(f"{MAIN}strike"))
