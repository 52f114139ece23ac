"""What a document said before we tracked changes in it. An accepted change leaves no trace in the file.

The document carries only a random name for this record, as it may be sent on to others.
"""

import re
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from bytefalcon.files import read_json, require_version, write_json
from bytefalcon.formats.word.package import Element, Package

VERSION = 1
PROPERTY, NAME = "ByteFalcon", re.compile(r"[0-9a-f]{32}")
USER_DEFINED = "{D5CDD505-2E9C-101B-9397-08002B2CF9AE}"  # The format of all the properties that Word lets one add.
CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.custom-properties+xml"
USUAL, STRICT = "http://schemas.openxmlformats.org/officeDocument/2006/", "http://purl.oclc.org/ooxml/officeDocument/"


class Original(NamedTuple):
    texts: list[str]  # Of the paragraphs, with all tracked changes rejected.
    changed: list[int]  # The places among those in which we tracked a change.

    def save(self, folder: Path, name: str) -> None:
        write_json(folder / f"{name}.json", {"format_version": VERSION, **self._asdict()}, indent=None)


def original_of(package: Package, folders: Iterable[Path]) -> Original | None:
    part = package.linked("", "custom-properties")
    names = ("".join(own.itertext()).strip() for own in _ours(package.read(part))) if part else ()
    for path in (folder / f"{name}.json" for name in names if NAME.fullmatch(name) for folder in folders):
        if path.is_file():
            require_version(path, (saved := read_json(path)).get("format_version"), VERSION)
            return Original(saved["texts"], saved["changed"])
    return None


def name_original(package: Package) -> str:
    """Give the document a new name for its record, as a custom property."""
    base, kind = (STRICT, "customProperties") if package.is_strict else (USUAL, "custom-properties")
    if not (part := package.linked("", kind)):
        root = etree.Element(f"{{{base}{kind}}}Properties", nsmap={None: base + kind, "vt": f"{base}docPropsVTypes"})
        part = package.add("", kind, "docProps/custom.xml", CONTENT_TYPE, root)
    root, name = package.edit(part), secrets.token_hex(16)
    for earlier in _ours(root):
        root.remove(earlier)
    number = 1 + max([1, *(int(own.get("pid")) for own in root if own.get("pid", "").isdecimal())])
    tag = f"{{{etree.QName(root).namespace}}}property"
    added = etree.SubElement(root, tag, fmtid=USER_DEFINED, pid=str(number), name=PROPERTY)
    etree.SubElement(added, f"{{{base}docPropsVTypes}}lpwstr").text = name
    return name


def _ours(properties: Element) -> list[Element]:
    return [own for own in properties if own.get("name") == PROPERTY]
