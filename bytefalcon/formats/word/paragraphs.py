"""The paragraphs of a Word document, as text with its tracked changes rejected or accepted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bytefalcon.formats import limits
from bytefalcon.formats.documents.prose import Kind, Passage, Piece, joined
from bytefalcon.formats.problems import Problem
from bytefalcon.formats.word.package import Element, Package

AUTHOR = "ByteFalcon"
INSERTED, DELETED = ("ins", "moveTo"), ("del", "moveFrom")
WRAPPERS = "hyperlink", "smartTag", "customXml", "sdt", "sdtContent", "dir", "bdo", "fldSimple"
SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "\u2011", "softHyphen": "\u00ad"}
CODE_STYLE = re.compile(r"code|verbatim|preformatted|macro|source ?text", re.IGNORECASE)
OFF = "0", "false", "off"


class Span(NamedTuple):
    """The text of one child of a run."""

    element: Element
    text: str
    is_prose: bool  # If not, it may be read and not changed.
    is_inserted: bool
    is_deleted: bool
    is_ours: bool  # Whether we made one of those two changes.


class _Setting(NamedTuple):
    """What holds within an element."""

    is_prose: bool = True
    is_inserted: bool = False
    is_deleted: bool = False
    is_ours: bool = False


@dataclass(frozen=True)
class Paragraph:
    number: int  # From 1, through the body, then the footnotes and the endnotes.
    part: str
    spans: list[Span]
    end_is_inserted: bool  # Of the mark that parts it from the next.
    end_is_deleted: bool

    @cached_property
    def rejected(self) -> str:
        return "".join(span.text for span in self.spans if not span.is_inserted).strip()

    @cached_property
    def accepted(self) -> str:
        return "".join(span.text for span in self.standing).strip()

    @property
    def standing(self) -> list[Span]:
        return [span for span in self.spans if not span.is_deleted]

    @property
    def indent(self) -> int:
        """Characters of white space before the `accepted` text."""
        whole = "".join(span.text for span in self.standing)
        return len(whole) - len(whole.lstrip())

    @property
    def has_words(self) -> bool:
        return any(span.is_prose and any(map(str.isalnum, span.text)) for span in self.spans)

    @property
    def is_tracked(self) -> bool:
        return any(span.is_inserted or span.is_deleted for span in self.spans)

    @property
    def has_our_changes(self) -> bool:
        return any(span.is_ours for span in self.spans)

    def passage(self) -> Passage:
        """The `accepted` text. What someone has inserted is still theirs to settle, so it counts as markup."""
        pieces, start, stop = [], self.indent, self.indent + len(self.accepted)
        for span in self.standing:
            kind = Kind.PROSE if span.is_prose and not span.is_inserted else Kind.MARKUP
            pieces.append(Piece(kind, span.text[max(start, 0) : max(stop, 0)]))
            start, stop = start - len(span.text), stop - len(span.text)
        return Passage(self.number, list(joined(pieces)))


def paragraphs(package: Package) -> list[Paragraph]:
    """Headers, footers, comments and text boxes are no part of the running text."""
    notes = (package.linked(package.main, kind) for kind in ("footnotes", "endnotes"))
    found: list[Paragraph] = []
    for part in package.main, *filter(None, notes):
        found += _Story(package, part).paragraphs(first=len(found) + 1)
    if sum(len(span.text) for paragraph in found for span in paragraph.spans) > limits.DOCUMENT_CHARACTERS:
        raise Problem(limits.TOO_LONG)
    return found


class _Story:
    """One part, read in order, as a field can run over many paragraphs."""

    def __init__(self, package: Package, part: str) -> None:
        self._root, self._part, self._w = package.read(part), part, f"{{{package.namespace}}}"
        self._open_fields = 0
        styles = package.linked(package.main, "styles")
        named = package.read(styles).iterfind(f"{self._w}style/{self._w}name") if styles else ()
        code = (name.getparent() for name in named if CODE_STYLE.search(name.get(f"{self._w}val", "")))
        self._code_styles = {style.get(f"{self._w}styleId") for style in code}

    def paragraphs(self, first: int) -> Iterator[Paragraph]:
        w = self._w
        outer = (own for own in self._root.iter(f"{w}p") if next(own.iterancestors(f"{w}p"), None) is None)
        for number, element in enumerate(outer, first):
            setting = _Setting(is_prose=not self._is_code(element.find(f"{w}pPr/{w}pStyle")))
            marks = {self._name(mark) for mark in element.iterfind(f"{w}pPr/{w}rPr/*")}
            ends = (not marks.isdisjoint(names) for names in (INSERTED, DELETED))
            yield Paragraph(number, self._part, list(self._spans(element, setting)), *ends)

    def _spans(self, parent: Element, setting: _Setting) -> Iterator[Span]:
        for child in parent:
            name = self._name(child)
            if name == "r":
                yield from self._of_run(child, setting)
            elif name in INSERTED + DELETED:
                is_ours = setting.is_ours or child.get(f"{self._w}author") == AUTHOR
                state = {"is_inserted" if name in INSERTED else "is_deleted": True}
                yield from self._spans(child, setting._replace(is_ours=is_ours, **state))
            elif name in WRAPPERS:
                yield from self._spans(
                    child, setting._replace(is_prose=setting.is_prose and not self._is_filled(child))
                )

    def _of_run(self, run: Element, setting: _Setting) -> Iterator[Span]:
        is_prose, is_hidden = setting.is_prose, False
        for child in run:
            name = self._name(child)
            if name == "rPr":
                is_prose = is_prose and not self._is_code(child.find(f"{self._w}rStyle"))
                is_hidden = any(own.get(f"{self._w}val") not in OFF for own in child.iterfind(f"{self._w}vanish"))
            elif name == "fldChar":
                step = {"begin": 1, "end": -1}.get(child.get(f"{self._w}fldCharType"), 0)
                self._open_fields = max(self._open_fields + step, 0)
            elif not is_hidden and (text := child.text if name in ("t", "delText") else SIGNS.get(name)):
                yield Span(child, text, is_prose and name not in SIGNS and not self._open_fields, *setting[1:])

    def _is_filled(self, wrapper: Element) -> bool:
        """Whether Word itself writes its text: a field, or a control that is bound to data or shows its prompt."""
        own = {self._name(setting) for setting in wrapper.iterfind(f"{self._w}sdtPr/*")}
        chosen = "dataBinding", "showingPlcHdr", "dropDownList", "date", "citation", "lock"
        return self._name(wrapper) == "fldSimple" or not own.isdisjoint(chosen)

    def _is_code(self, style: Element | None) -> bool:
        return style is not None and style.get(f"{self._w}val") in self._code_styles

    def _name(self, element: Element) -> str:
        """Comments in the XML have a function for a tag."""
        return element.tag.removeprefix(self._w) if isinstance(element.tag, str) else ""
