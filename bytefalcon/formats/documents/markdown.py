"""The prose of Markdown, by pulldown-cmark, which says where in the source each thing stands."""

import re
from collections.abc import Iterator
from typing import Any

from pyromark import Options, events_with_range

from bytefalcon.formats.documents.prose import Kind, Piece

EXTENSIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
    | Options.ENABLE_WIKILINKS
)
# As site generators read it. The parser's own option takes front matter that opens with a blank line for a heading.
FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n.*?^(\1|\.\.\.)[ \t]*\r?$|", re.DOTALL | re.MULTILINE)
INLINE = {
    *("Text", "Code", "InlineHtml", "InlineMath", "DisplayMath", "FootnoteReference"),
    *("Emphasis", "Strong", "Strikethrough", "Link", "Image"),
}
CODE_TAG = re.compile(r"<(/?)(code|kbd|samp|var|tt)\b", re.IGNORECASE)


def parse_markdown(text: str) -> Iterator[Piece]:
    front = FRONT_MATTER.match(text)
    assert front
    yield Piece(Kind.GAP, front[0])
    data, done = text[front.end() :].encode(), 0  # The parser counts bytes.

    def up_to(end: int, kind: Kind) -> Piece:
        nonlocal done
        start, done = done, max(done, end)
        return Piece(kind, data[start:done].decode())

    between = Kind.GAP  # What the bytes before the next inline event are.
    in_block_of_code = in_tag_of_code = False
    links: list[bool] = []  # For each open link, whether its text is also its target.
    for event, span in events_with_range(text[front.end() :], options=EXTENSIONS):
        name, value = _named(event)
        edge, (name, value) = (name, _named(value)) if name in ("Start", "End") else (None, (name, value))
        if name == "CodeBlock":
            in_block_of_code = edge == "Start"
        if name == "SoftBreak":
            between = Kind.WRAP if between is Kind.MARKUP else between
        elif name not in INLINE or in_block_of_code:
            between, in_tag_of_code = Kind.GAP, False
        else:
            start, end = span["start"], span["end"]
            escaped = name == "Text" and start > done and data[start - 1 : start] == b"\\"
            yield up_to(start - escaped, between)
            between = Kind.MARKUP
            if name in ("Link", "Image"):
                links = [*links, value["link_type"] not in ("Inline", "Reference")] if value else links[:-1]
            elif name == "InlineHtml" and (tag := CODE_TAG.match(value)):
                in_tag_of_code = not tag[1]
            if name == "Text" and value.encode() == data[start:end] and not (in_tag_of_code or any(links)):
                yield up_to(start + escaped, Kind.MARKUP)
                yield up_to(end, Kind.PROSE)
            elif edge != "Start":
                yield up_to(end, Kind.MARKUP)
    yield up_to(len(data), Kind.GAP)


def _named(event: Any) -> tuple[str, Any]:
    """A variant of a Rust enum is its name, or a dict from its name to its value."""
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
