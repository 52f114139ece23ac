"""Writing changes into a Word document as tracked ones, with a comment on each that wants a look."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate, count
from typing import NamedTuple

from lxml import etree

from bytefalcon.formats.word.package import Element, Package
from bytefalcon.formats.word.paragraphs import AUTHOR, Paragraph, Span
from bytefalcon.runtime.changes import Change
from bytefalcon.text.edits import shared_start

COMMENTS = "application/vnd.openxmlformats-officedocument.wordprocessingml.comments+xml"
SPACE = "{http://www.w3.org/XML/1998/namespace}space"
NOT_IN_A_RUN = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class _Run(NamedTuple):
    start: int  # In its paragraph's text.
    element: Element
    is_open: bool  # Whether its text may be changed.


class Tracker:
    def __init__(self, package: Package, parts: Sequence[str]) -> None:
        self._package, self._w = package, f"{{{package.namespace}}}"
        comments = package.linked(package.main, "comments")
        elements = (
            own for part in (*parts, *filter(None, [comments])) for own in package.read(part).iter(etree.Element)
        )
        used = {own.get(f"{self._w}id") for own in elements}
        self._numbers = (number for number in map(str, count(1)) if number not in used)
        self._date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def track(self, paragraph: Paragraph, changes: Sequence[Change]) -> None:
        """Those that are made must keep to its prose. One that was held back gets only its comment."""
        self._package.edit(paragraph.part)
        indent = paragraph.indent
        spans = paragraph.standing
        ends = list(accumulate(len(span.text) for span in spans))
        placed = [self._narrowed(change.shifted(indent), spans, ends) for change in changes]
        runs = self._cut(paragraph, sorted({edge for change in placed for edge in (change.start, change.end)}))
        starts = [run.start for run in runs]
        for change in placed:
            first, last = bisect_left(starts, change.start), bisect_left(starts, change.end)
            old = [run.element for run in runs[first:last]]
            if not change.made:
                marked = old or [runs[bisect_right(starts, change.start) - 1].element]
            elif old:
                marked = self._replace(old, change.new)
            else:
                before = runs[first - 1] if change.start > indent else None
                after = runs[first] if change.start < indent + len(paragraph.accepted) else None
                marked = [self._insert(change.new, before, after)]
            if change.review and (reference := self._reference_to_note(marked[0])) is not None:
                self._comment(reference, reference, f'In this note, at "{change.old or change.new}": {_remark(change)}')
            elif change.review:
                self._comment(marked[0], marked[-1], _remark(change))

    def _narrowed(self, change: Change, spans: Sequence[Span], ends: Sequence[int]) -> Change:
        """A word that is formatted in parts is changed only where it differs, so that those parts keep their look."""
        touched = spans[bisect_right(ends, change.start) : bisect_left(ends, change.end) + 1]
        if not change.made or len({self._look(span.element.getparent()) for span in touched}) < 2:
            return change
        head = shared_start(change.old, change.new)
        tail = shared_start(change.old[head:][::-1], change.new[head:][::-1])
        old, new = (side[head : len(side) - tail] for side in (change.old, change.new))
        return change._replace(start=change.start + head, end=change.end - tail, old=old, new=new)

    def _cut(self, paragraph: Paragraph, edges: Sequence[int]) -> list[_Run]:
        """Each stretch of text between the edges in a run of its own."""
        runs, start = [], 0
        for span in paragraph.standing:
            end, element = start + len(span.text), span.element
            is_open = span.is_prose and not span.is_inserted
            inner = edges[bisect_right(edges, start) : bisect_left(edges, end)] if is_open else []
            run = self._isolate(element) if is_open and edges[0] <= end and start <= edges[-1] else element.getparent()
            runs.append(_Run(start, run, is_open))
            if inner:
                _set_text(element, span.text[: inner[0] - start])
            for low, high in zip(inner, [*inner[1:], end], strict=False):
                run.addnext(following := self._run_like(run, span.text[low - start : high - start], keeps_history=True))
                runs.append(_Run(low, run := following, True))
            start = end
        return runs

    def _isolate(self, element: Element) -> Element:
        """Its run, once all else that this holds has moved to runs before and after it."""
        run = element.getparent()
        before = [own for own in element.itersiblings(preceding=True) if own.tag != f"{self._w}rPr"][::-1]
        for others, put in (before, run.addprevious), (list(element.itersiblings()), run.addnext):
            if others:
                put(twin := self._run_like(run, None, keeps_history=True))
                twin.extend(others)
        return run

    def _replace(self, old: list[Element], new: str) -> list[Element]:
        """Returns the tracked changes that it made."""
        made: list[Element] = []
        for run in old:
            if not (made and run.getprevious() is made[-1]):
                run.addprevious(deletion := self._change("del"))
                made.append(deletion)
            made[-1].append(run)
            run.find(f"{self._w}t").tag = f"{self._w}delText"
        if new:
            made[-1].addnext(insertion := self._change("ins"))
            insertion.append(self._run_like(old[0], new))
            made.append(insertion)
        return made

    def _insert(self, new: str, before: _Run | None, after: _Run | None) -> Element:
        """It looks like the prose before it, or else after it. It joins no link that it only stands beside."""
        sides = [side for side in (before, after) if side]
        side = max(sides, key=lambda side: (side.is_open, self._link_around(side.element) is None))
        place, link = side.element, self._link_around(side.element)
        is_within = link is None or [self._link_around(own.element) for own in sides] == [link, link]
        insertion = self._change("ins")
        insertion.append(self._run_like(place if side.is_open and is_within else self._element("r"), new))
        if not side.is_open:  # At an end of the paragraph. Next to that run may be inside a field.
            content = [own for own in self._in_paragraph(place).getparent() if own.tag != f"{self._w}pPr"]
            place = content[-1 if side is before else 0]
        elif not is_within:
            place = link
        elif place.getparent().tag == f"{self._w}del":
            place = place.getparent()
        (place.addnext if side is before else place.addprevious)(insertion)
        return insertion

    def _link_around(self, run: Element) -> Element | None:
        return [None, *run.iterancestors(f"{self._w}hyperlink")][-1]

    def _run_like(self, run: Element, text: str | None, keeps_history: bool = False) -> Element:
        """With its formatting. A tracked change of that stays with the old text, under a number of its own."""
        made = run.makeelement(run.tag, run.attrib if keeps_history else {})
        if (formatting := run.find(f"{self._w}rPr")) is not None:
            made.append(formatting := deepcopy(formatting))
            for history in formatting.findall(f"{self._w}rPrChange"):
                history.set(f"{self._w}id", next(self._numbers))
                if not keeps_history:
                    formatting.remove(history)
        if text is not None:
            _set_text(etree.SubElement(made, f"{self._w}t"), text)
        return made

    def _look(self, run: Element) -> tuple:
        return run.getparent(), *((own.tag, *own.items()) for own in run.iterfind(f"{self._w}rPr/*"))

    def _change(self, name: str) -> Element:
        return self._element(name, id=next(self._numbers), author=AUTHOR, date=self._date)

    def _comment(self, first: Element, last: Element, remark: str) -> None:
        """Its range lies outside every tracked change, so that it outlasts a verdict on those."""
        comment = self._change("comment")
        text = comment
        for name in "p", "r", "t":
            text = etree.SubElement(text, f"{self._w}{name}")
        _set_text(text, NOT_IN_A_RUN.sub(" ", remark))
        self._comments.append(comment)

        number, reference = comment.get(f"{self._w}id"), self._element("r")
        reference.append(self._element("commentReference", id=number))
        self._in_paragraph(first).addprevious(self._element("commentRangeStart", id=number))
        self._in_paragraph(last).addnext(end := self._element("commentRangeEnd", id=number))
        end.addnext(reference)

    def _reference_to_note(self, element: Element) -> Element | None:
        """If it lies in a note. LibreOffice 7.4 cannot open a file with a comment inside an endnote."""
        note = next(element.iterancestors(f"{self._w}footnote", f"{self._w}endnote"), None)
        if note is None:
            return None
        self._package.edit(self._package.main)
        return self._references.get((f"{note.tag}Reference", note.get(f"{self._w}id")))

    @cached_property
    def _references(self) -> dict[tuple[str, str], Element]:
        found = self._package.read(self._package.main).iter(f"{self._w}footnoteReference", f"{self._w}endnoteReference")
        return {(reference.tag, reference.get(f"{self._w}id")): reference for reference in found}

    def _in_paragraph(self, element: Element) -> Element:
        while element.getparent().tag != f"{self._w}p":
            element = element.getparent()
        return element

    @cached_property
    def _comments(self) -> Element:
        package = self._package
        if not (name := package.linked(package.main, "comments")):
            root = etree.Element(f"{self._w}comments", nsmap={"w": package.namespace})
            name = package.add(package.main, "comments", "word/comments.xml", COMMENTS, root)
        return package.edit(name)

    def _element(self, name: str, **attributes: str) -> Element:
        named = {f"{self._w}{key}": value for key, value in attributes.items()}
        return etree.Element(f"{self._w}{name}", named, nsmap={"w": self._package.namespace})


def _set_text(element: Element, text: str) -> None:
    element.text = text
    element.set(SPACE, "preserve")


def _remark(change: Change) -> str:
    reason = change.review[:1].upper() + change.review[1:]
    if change.made:
        return f"{reason} ({change.confidence:.0%} sure)."
    return f'{reason}: "{change.old.strip()}" would have become "{change.new.strip()}".'
