"""The prose of Markdown, by pulldown-cmark, which says where in the source each thing stands."""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from operator import or_
from typing import Any

import regex

from bytefalcon.formats.documents.prose import Kind, Piece

EXTENSIONS = "TABLES", "FOOTNOTES", "STRIKETHROUGH", "TASKLISTS", "HEADING_ATTRIBUTES", "MATH", "GFM", "WIKILINKS"
# As site generators read it. The parser's own option takes front matter that opens with a blank line for a heading.
FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n.*?^(\1|\.\.\.)[ \t]*\r?$|", re.DOTALL | re.MULTILINE)
INLINE = {
    *("Text", "Code", "InlineHtml", "InlineMath", "DisplayMath", "FootnoteReference"),
    *("Emphasis", "Strong", "Strikethrough", "Link", "Image"),
}
CODE_TAG = re.compile(r"<(/?)(code|kbd|samp|var|tt)\b", re.IGNORECASE)


# Lines of the usual extensions, which CommonMark takes for prose. The first kind has an indented body, which is.
CONTAINER = re.compile(r"""^([ \t]*)((?:!!!|\?\?\?\+?) +\S[^\r\n]+|===[+!]* +"[^\r\n]+)""", re.MULTILINE)
DIRECTIVE = re.compile(
    r"^([ \t>]*)(\[\[?_?(?:TOC|toc)_?\]\]?[ \t]*(?=\r?$)|(?:-+8<-+|:::|\*\[[^\]\r\n]+\]:)[^\r\n]*)", re.MULTILINE
)
# In MDX: a block of JavaScript, a line of JSX tags alone, and an expression.
SCRIPT = re.compile(r"^(?:import|export)\s.*?(?=\r?\n[ \t]*\r?\n|\Z)", re.MULTILINE | re.DOTALL)
BRACES = r"(?P<braces>\{(?:[^{}]++|(?&braces))*+\})"
TAGS = regex.compile(
    rf"^[ \t]*+(?:(?:</?(?:[A-Za-z](?:[^<>{{}}]++|{BRACES})*+)?>|(?&braces))[ \t]*+)++(?=\r?$)", regex.M
)


def parse_mdx(text: str) -> Iterator[Piece]:
    masked = TAGS.sub(_as_rules, SCRIPT.sub(_as_rules, text))
    depth = 0  # An expression may have other pieces within it.
    for kind, source in parse_markdown(text, masked):
        if kind is not Kind.PROSE:
            depth = 0 if kind is Kind.GAP else depth
            yield Piece(kind, source)
            continue
        for part in re.split(r"([{}])", source):
            depth += part == "{"
            yield Piece(Kind.MARKUP if depth else Kind.PROSE, part)
            depth = max(depth - (part == "}"), 0)


def parse_markdown(text: str, masked: str | None = None) -> Iterator[Piece]:
    """The parser is given `masked`, which has as many bytes, and rules where it is to see no prose."""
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
    for event, span in _events((masked or text).encode()[len(front[0].encode()) :].decode()):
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


def headings(text: str) -> list[str]:
    """The words of each. One with an anchor of its own has that."""
    titles, is_open = [], False
    for event, _ in _events(FRONT_MATTER.sub("", text, count=1)):
        name, value = _named(event)
        if name in ("Start", "End") and _named(value)[0] == "Heading":
            own = _named(value)[1]["id"] if name == "Start" else None
            is_open = name == "Start" and not own
            titles += [own or ""] if name == "Start" else []
        elif is_open and name in ("Text", "Code"):
            titles[-1] += value
    return titles


def outside_code(text: str, edit: Callable[[str], str]) -> str:
    data, done, parts = text.encode(), 0, list[str]()
    for event, span in _events(text):
        name, value = _named(event)
        if name == "Code" or (name == "Start" and _named(value)[0] == "CodeBlock"):
            parts += edit(data[done : span["start"]].decode()), data[span["start"] : span["end"]].decode()
            done = span["end"]
    return "".join(parts) + edit(data[done:].decode())


def _events(text: str) -> Any:
    """A container becomes a list item that opens with a rule, whose body is indented just as far."""
    from pyromark import Options, events_with_range  # A command that meets no Markdown runs without it.

    text = CONTAINER.sub(lambda line: f"{line[1]}-   {'_' * (len(line[2].encode()) - 4)}", text)
    text = DIRECTIVE.sub(lambda line: line[1] + "_" * len(line[2].encode()), text)
    return events_with_range(text, options=reduce(or_, (Options[f"ENABLE_{name}"] for name in EXTENSIONS)))


def _as_rules(found: Any) -> str:
    """A line that is too short for a rule is left blank."""
    lines = found[0].splitlines(keepends=True)
    sizes = ((len(line.rstrip("\r\n").encode()), line[len(line.rstrip("\r\n")) :]) for line in lines)
    return "".join(("_" if size > 2 else " ") * size + end for size, end in sizes)


def _named(event: Any) -> tuple[str, Any]:
    """A variant of a Rust enum is its name, or a dict from its name to its value."""
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
