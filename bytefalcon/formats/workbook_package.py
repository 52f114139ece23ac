"""A workbook as a zip of XML parts: its limits, how the parts refer to each other, and the odd ways of saving one."""

import io
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from lxml import etree

from bytefalcon.formats import limits
from bytefalcon.formats.office import CONTENT_TYPES, links_of, target_of
from bytefalcon.formats.problems import Problem

MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
STYLES = "xl/styles.xml"  # The only place where openpyxl looks.
# ISO 29500 Strict has the same elements as the usual format, in other namespaces.
STRICT = re.compile(rb"""(?<=["'])http://purl\.oclc\.org/ooxml/(\w+)/([\w/]+)""")
HYPHENATED = {b"extendedProperties": b"extended-properties", b"customProperties": b"custom-properties"}


def check_size(saved: IO[bytes]) -> None:
    """The library holds a whole row, and all the shared strings, in memory."""
    with zipfile.ZipFile(saved) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.unpacked_bytes(saved.seek(0, io.SEEK_END)):
            raise Problem(limits.TOO_PACKED)
        for part in archive.infolist():
            if part.filename.endswith("sharedStrings.xml") and part.file_size > limits.SHARED_STRINGS_BYTES:
                raise Problem(limits.TOO_MANY_STRINGS)
            if re.search(r"sharedStrings\.xml$|worksheets[/\\][^/\\]*\.xml$", part.filename):
                with archive.open(part) as file:
                    while len(chunk := file.read(limits.RECORD_BYTES)) == limits.RECORD_BYTES:
                        if b"row>" not in chunk and b"si>" not in chunk and b"<row " not in chunk:
                            raise Problem(limits.TOO_LARGE)


@contextmanager
def in_usual_form(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file or, if it is Strict, has backslashes in its names or keeps its styles elsewhere, a copy that is not."""
    with zipfile.ZipFile(file) as archive:
        stored = {name.replace("\\", "/"): name for name in archive.namelist()}

        def read(name: str) -> bytes:
            content = archive.read(stored[name])
            return STRICT.sub(_usual_namespace, content) if name.endswith((".xml", ".rels")) else content

        is_strict = "_rels/.rels" in stored and STRICT.search(archive.read(stored["_rels/.rels"]))
        styles = next((name for name in stored if posixpath.basename(name) == "styles.xml"), STYLES)
        if not is_strict and list(stored) == list(stored.values()) and (STYLES in stored or styles == STYLES):
            yield file
            return
        with tempfile.TemporaryFile() as usual:
            with zipfile.ZipFile(usual, "w") as copy:
                for name in stored:
                    content = _with_styles_moved(name, read(name), styles).replace(b' conformance="strict"', b"")
                    copy.writestr(STYLES if name == styles else name, content)
            yield usual


def parse(archive: zipfile.ZipFile, name: str) -> Any:
    return _parsed(archive.read(name))


def tables_of(archive: zipfile.ZipFile, sheet: str) -> dict[str, Any]:
    """The Excel tables on the sheet of that part, by the names of their own parts."""
    relations = links_of(sheet)
    if relations not in archive.namelist():
        return {}
    names = (target_of(sheet, link) for link in parse(archive, relations) if link.get("Type", "").endswith("/table"))
    return {name: parse(archive, name) for name in names}


def _parsed(content: bytes) -> Any:
    return etree.fromstring(content, etree.XMLParser(resolve_entities=False))


def _usual_namespace(found: re.Match[bytes]) -> bytes:
    path = b"/".join(HYPHENATED.get(word, word) for word in found[2].split(b"/"))
    return b"http://schemas.openxmlformats.org/%b/2006/%b" % (found[1], path)


def _with_styles_moved(name: str, content: bytes, styles: str) -> bytes:
    if styles == STYLES or not (name.endswith(".rels") or name == CONTENT_TYPES):
        return content
    root, owner = _parsed(content), name.replace("_rels/", "").removesuffix(".rels")
    for entry in root:
        if entry.get("PartName") == f"/{styles}":
            entry.set("PartName", f"/{STYLES}")
        elif entry.get("Target") and target_of(owner, entry) == styles:
            entry.set("Target", f"/{STYLES}")
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True)
