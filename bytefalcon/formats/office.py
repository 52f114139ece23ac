"""What Word documents and workbooks share: each is a zip of XML parts that link to each other by name."""

import posixpath
from typing import Any

CONTENT_TYPES = "[Content_Types].xml"


def links_of(owner: str) -> str:
    """The name of the part that lists the links of `owner`."""
    return posixpath.join(posixpath.dirname(owner), "_rels", f"{posixpath.basename(owner)}.rels")


def target_of(owner: str, link: Any) -> str:
    """The name of the part that a link of `owner` leads to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(owner), link.get("Target", ""))).lstrip("/")
