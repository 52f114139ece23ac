"""Making Word documents, and settling their tracked changes as Word would, with none of the product's code."""

import re
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

from lxml import etree

NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
W = f"{{{NAMESPACE}}}"
LINKS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'
LINK = (
    '<Relationship Id="{0}" Target="{1}" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{0}"/>'
)
TYPE = (
    '<Override PartName="/word/{0}.xml" '
    'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.{1}+xml"/>'
)
TYPES = (
    '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{}</Types>'
)
STORIES = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")


def run(text, formatting="", tag="t"):
    properties = f"<w:rPr>{formatting}</w:rPr>" if formatting else ""
    return f'<w:r>{properties}<w:{tag} xml:space="preserve">{escape(text)}</w:{tag}></w:r>'


def tracked(name, text, author="An editor"):
    return f'<w:{name} w:id="1" w:author="{author}">{run(text, tag="delText" if name == "del" else "t")}</w:{name}>'


def paragraph(*runs, end=""):
    properties = f'<w:pPr><w:rPr><w:{end} w:id="2" w:author="An editor"/></w:rPr></w:pPr>' if end else ""
    return f"<w:p>{properties}{''.join(runs)}</w:p>"


def edited(marked):
    """From text with [-removed-] and {+added+}."""
    kinds = {"[-": "del", "{+": "ins"}
    parts = filter(None, re.split(r"(\[-.*?-\]|\{\+.*?\+\})", marked))
    return paragraph(*(tracked(kinds[part[:2]], part[2:-2]) if part[:2] in kinds else run(part) for part in parts))


def save_word(path, body, **parts):
    """`parts` are such as footnotes, each with the XML inside its root."""
    Path(path).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        types = [TYPE.format("document", "document.main"), *(TYPE.format(name, name) for name in parts)]
        archive.writestr("[Content_Types].xml", TYPES.format("".join(types)))
        archive.writestr("_rels/.rels", LINKS.format(LINK.format("officeDocument", "word/document.xml")))
        links = "".join(LINK.format(name, f"{name}.xml") for name in parts)
        archive.writestr("word/_rels/document.xml.rels", LINKS.format(links))
        for name, content in ({"document": f"<w:body>{''.join(body)}</w:body>"} | parts).items():
            archive.writestr(f"word/{name}.xml", f'<w:{name} xmlns:w="{NAMESPACE}">{content}</w:{name}>')


def settle(path, target, verdict):
    """`verdict` is given each change of ByteFalcon's and its paragraph's text. It accepts, rejects, or returns None."""
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(target, "w") as new:
        for name, content in parts.items():
            new.writestr(name, _settled(content, verdict) if STORIES.fullmatch(name) else content)


def _settled(content, verdict):
    root = etree.fromstring(content)
    ours = [change for change in root.iter("{*}ins", "{*}del") if "ByteFalcon" in change.values()]
    verdicts = [verdict("".join(next(change.iterancestors("{*}p")).itertext())) for change in ours]
    for change, is_accepted in zip(ours, verdicts, strict=True):
        if is_accepted is not None:
            for kept in list(change) if is_accepted == change.tag.endswith("}ins") else []:
                change.addprevious(kept)
                for text in kept.iter("{*}delText"):
                    text.tag = text.tag.replace("delText", "t")
            change.getparent().remove(change)
    return etree.tostring(root)


def texts(path):
    """Of each paragraph, without what is marked as deleted."""
    with zipfile.ZipFile(path) as archive:
        roots = [etree.fromstring(archive.read(name)) for name in archive.namelist() if STORIES.fullmatch(name)]
    return ["".join(text.text or "" for text in own.iter("{*}t")) for root in roots for own in root.iter("{*}p")]


def comments(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name == "word/comments.xml"]
        return ["".join(comment.itertext()) for name in names for comment in etree.fromstring(archive.read(name))]


def content(path):
    """Every letter and object with its formatting and all that it lies in, however the runs are split.

    The anchors of ByteFalcon's comments are left out.
    """
    with zipfile.ZipFile(path) as archive:
        roots = {name: etree.fromstring(archive.read(name)) for name in archive.namelist() if STORIES.fullmatch(name)}
        remarks = [etree.fromstring(archive.read(name)) for name in archive.namelist() if name == "word/comments.xml"]
    ours = {_number(comment) for root in remarks for comment in root if "ByteFalcon" in comment.values()}
    return {name: list(_flat(root, ours)) for name, root in roots.items()}


def _number(element):
    return element.get(f"{{{etree.QName(element).namespace}}}id")


def _flat(element, ours, formatting=None):
    name = etree.QName(element).localname
    if name.startswith("comment") and _number(element) in ours:
        return
    if name == "r":
        own = [
            (part.tag, [item for item in part.items() if not item[0].endswith("}id")])
            for part in element.iterfind("{*}rPr//*")
        ]
        for child in element.iterchildren(etree.Element):
            if not child.tag.endswith("}rPr"):
                yield from _flat(child, ours, own)
    elif name == "t":
        yield from ((letter, formatting) for letter in element.text or "")
    else:
        yield name, element.items(), (element.text or "").strip(), formatting
        for child in element.iterchildren(etree.Element):
            yield from _flat(child, ours)
        yield "end"
