"""The styles of the cells that we write: the cell's own, with a number format and a tint."""

from copy import deepcopy
from typing import Any

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE

from bytefalcon.formats.source import Sureness
from bytefalcon.formats.workbook_package import MAIN

TINTS = {Sureness.GUESS: "FFFFF8DC", Sureness.DOUBT: "FFFFC766"}  # ARGB: a pale yellow, and amber.


class Styles:
    """A style is a place in the list `cellXfs`. New ones are added at its end."""

    def __init__(self, root: Any) -> None:
        self.root = root
        self._styles, self._fills = root.find(f"{MAIN}cellXfs"), root.find(f"{MAIN}fills")
        self._made: dict[tuple[int, str | None, Sureness], int] = {}
        own = root.iterfind(f"{MAIN}numFmts/{MAIN}numFmt")
        self._codes = BUILTIN_FORMATS | {int(entry.get("numFmtId")): entry.get("formatCode") for entry in own}

    def number_format(self, style: int) -> str:
        return self._codes.get(int(self._styles[style].get("numFmtId", 0)), "General")

    def like(self, style: int, number_format: str | None, sureness: Sureness) -> int:
        """A cell that is the user's loses any tint of ours, and keeps any other."""
        key = style, number_format, sureness
        if key not in self._made:
            changed = deepcopy(self._styles[style])
            if number_format not in (None, self.number_format(style)):
                changed.attrib.update({"numFmtId": str(self._format_id(number_format)), "applyNumberFormat": "1"})
            if sureness in TINTS:
                changed.attrib.update({"fillId": str(self._fill_id(TINTS[sureness])), "applyFill": "1"})
            elif _colour(self._fills[int(changed.get("fillId", 0))]) in TINTS.values():
                changed.set("fillId", "0")
            self._made[key] = style if changed.attrib == self._styles[style].attrib else _place(changed, self._styles)
        return self._made[key]

    def _fill_id(self, colour: str) -> int:
        fill = etree.Element(f"{MAIN}fill")
        etree.SubElement(
            etree.SubElement(fill, f"{MAIN}patternFill", patternType="solid"), f"{MAIN}fgColor", rgb=colour
        )
        while len(self._fills) < 2:  # Excel keeps the first two for itself, whatever they say.
            self._fills.append(deepcopy(self._fills[0]))
        return _place(fill, self._fills)

    def _format_id(self, code: str | None) -> int:
        if known := [number for number, other in self._codes.items() if other == code]:
            return known[-1]
        if (formats := self.root.find(f"{MAIN}numFmts")) is None:
            self.root.insert(0, formats := etree.Element(f"{MAIN}numFmts"))
        number = max(BUILTIN_FORMATS_MAX_SIZE, max(self._codes) + 1)
        self._codes[number] = code
        _place(etree.Element(f"{MAIN}numFmt", numFmtId=str(number), formatCode=code), formats)
        return number


def _colour(fill: Any) -> str | None:
    return next((colour.get("rgb") for colour in fill.iter(f"{MAIN}fgColor")), None)


def _place(element: Any, among: Any) -> int:
    """That of an equal element, so that filling again adds none, or else a new one."""

    def content(node: Any) -> list[tuple[str, dict[str, str]]]:
        return [(part.tag, dict(part.attrib)) for part in node.iter()]

    wanted = content(element)
    if (place := next((at for at, other in enumerate(among) if content(other) == wanted), None)) is not None:
        return place
    among.append(element)
    among.set("count", str(len(among)))
    return len(among) - 1
