"""A Word document as a zip of XML parts. Those that are not edited are written back byte for byte."""

import posixpath
import shutil
import zipfile
from copy import copy
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

from lxml import etree

from bytefalcon.formats import limits
from bytefalcon.formats.office import CONTENT_TYPES, links_of, target_of
from bytefalcon.formats.problems import Problem, library_errors

RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
DAMAGED = "it is damaged, has a password, or is no Word document; open it in Word and save it as .docx"

Element = Any  # lxml has no types.


class Package:
    def __init__(self, path: Path) -> None:
        self.path, self._trees, self._edited = path, dict[str, Element](), set[str]()
        with path.open("rb") as file, library_errors(DAMAGED), zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.unpacked_bytes(path.stat().st_size):
                raise Problem(limits.DOCUMENT_TOO_PACKED)
            self._stored = {_key(part.filename): part for part in archive.infolist()}
            link = next(link for link in self._links("") if link.get("Type").endswith("/officeDocument"))
            self.main, self._link_types = target_of("", link), link.get("Type").removesuffix("officeDocument")
            self.namespace = etree.QName(self.read(self.main)).namespace  # The Strict format has its own.
            if "wordprocessingml" not in self.namespace:
                raise Problem(DAMAGED)

    def read(self, name: str) -> Element:
        if (key := _key(name)) not in self._trees:
            with library_errors(DAMAGED), zipfile.ZipFile(self.path) as archive:
                if self._stored[key].file_size > limits.XML_PART_BYTES:
                    raise Problem(limits.TOO_MUCH_XML)
                parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
                self._trees[key] = etree.fromstring(archive.read(self._stored[key]), parser)
        return self._trees[key]

    def edit(self, name: str) -> Element:
        self._edited.add(_key(name))
        return self.read(name)

    def linked(self, owner: str, kind: str) -> str | None:
        """The name of the part that `owner` links to, as its "footnotes" say. The package's own name is empty."""
        ending = f"/{kind}".replace("-", "").lower()
        links = (link for link in self._links(owner) if link.get("Type", "").replace("-", "").lower().endswith(ending))
        return next((name for link in links if _key(name := target_of(owner, link)) in self._stored), None)

    def add(self, owner: str, kind: str, name: str, content_type: str, root: Element) -> str:
        """A new part, with the link to it. Returns its name, which has a number if `name` is taken."""
        stem = name.removesuffix(".xml")
        name = next(
            own for number in count(1) if _key(own := f"{stem}{number if number > 1 else ''}.xml") not in self._stored
        )
        self._create(name, root)
        types = self.edit(CONTENT_TYPES)
        for stale in [entry for entry in types if _key(entry.get("PartName", "")) == _key(name)]:
            types.remove(stale)
        etree.SubElement(
            types, f"{{{etree.QName(types).namespace}}}Override", PartName=f"/{name}", ContentType=content_type
        )

        if _key(links_of(owner)) not in self._stored:
            self._create(
                links_of(owner), etree.Element(f"{{{RELATIONSHIPS}}}Relationships", nsmap={None: RELATIONSHIPS})
            )
        links = self.edit(links_of(owner))
        taken = {link.get("Id") for link in links}
        identity = next(own for number in count(1) if (own := f"rId{number}") not in taken)
        target = posixpath.relpath(name, posixpath.dirname(owner) or ".")
        etree.SubElement(
            links, f"{{{RELATIONSHIPS}}}Relationship", Id=identity, Type=self._link_types + kind, Target=target
        )
        return name

    @property
    def is_strict(self) -> bool:
        return "purl.oclc.org" in self.namespace

    def save(self, file: BinaryIO) -> None:
        with library_errors(DAMAGED, but=OSError), zipfile.ZipFile(self.path) as old, zipfile.ZipFile(file, "w") as new:
            for key, part in self._stored.items():
                if key in self._edited:
                    tree = self._trees[key].getroottree()
                    content = etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=True)
                    new.writestr(copy(part), content, zipfile.ZIP_DEFLATED)
                else:
                    with old.open(part) as source, new.open(copy(part), "w") as target:
                        shutil.copyfileobj(source, target)

    def _create(self, name: str, root: Element) -> None:
        self._stored[_key(name)], self._trees[_key(name)] = zipfile.ZipInfo(name), root
        self._edited.add(_key(name))

    def _links(self, owner: str) -> list[Element]:
        name = links_of(owner)
        return list(self.read(name).iter(etree.Element))[1:] if _key(name) in self._stored else []


def _key(name: str) -> str:
    """The names of parts ignore case, and some programs write backslashes."""
    return name.replace("\\", "/").lstrip("/").lower()
