"""The pieces of text that could help to write a seed's output: parts, slices, loops, padding and case."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

import regex

from bytefalcon.learners.rules.space import Node, Space, fold
from bytefalcon.learners.rules.steps import PIECE, STYLES, TOKENS, Cut, Each, Pad, Side, Slice, Step, Style, spans
from bytefalcon.text.edits import TURKISH

FURTHEST, FURTHEST_INSIDE = 6, 3  # Tokens from either end, for a first cut and for a second.
FURTHEST_PART = 16
WAYS_IN = 3  # First cuts that are cut again, for each value that they give on the seed.
KEPT = 5
LONGEST_SLICED = 40
_DELIMITER = regex.compile(r"[^\p{L}\p{M}\p{N} ]")
_LONG_DELIMITER = regex.compile(r" [^\w\s] |[^\w\s]{2,3}| {2,}")
_GAP = regex.compile(r"(?<=[\p{L}\p{N}])[^\p{L}\p{M}\p{N}]{1,3}(?=[\p{L}\p{N}])")
_PADDING = regex.compile(r"([0 *_.#xX-])\1*")


def first_cuts(space: Space, source: Node) -> list[Node]:
    keywords = _keywords(space, source)
    cuts = _cuts(source.values[0], keywords, FURTHEST)
    return space.grow((source, cut) for cut, value in cuts if cut.side in ("at", "between") or _edge(space, cut, value))


def text_pieces(space: Space, source: Node, cuts: list[Node]) -> list[Node]:
    """`cuts` are the source's `first_cuts`. Case is left to `styled`."""
    parts = _best_few(space, [node for node in cuts if _cut(node).side in ("at", "between")])
    rests = _best_few(space, [node for node in cuts if _cut(node).side not in ("at", "between")])
    fields = [node for node in parts if _cut(node).side == "between"]
    keywords = _keywords(space, source)
    inner = space.grow(
        (node, cut)
        for node in fields + rests
        for cut, value in _cuts(node.values[0], keywords, FURTHEST_INSIDE)
        if value != node.values[0] and _narrows(_cut(node).side, cut) and _wanted(space, node, cut, value)
    )
    run_together = space.grow(
        (source, Each(mark, False, "")) for mark in ("run of digits", "run of letters and digits")
    )
    trimmed = space.grow([(source, Style("trimmed"))])
    words = _best_few(space, [node for node in inner if _cut(node).side == "at" and node.parent in fields])
    sliced = space.grow(
        (node, step) for node in [source, *run_together, *parts, *words] for step in _slices(space, node.values[0])
    )
    looped = space.written((node, step) for node in [source, *fields[:6], *rests[:6]] for step in _loops(space, node))
    found = [node for node in [source, *trimmed, *cuts, *inner, *run_together] if space.shows(node.values[0])]
    padded = space.written((node, pad) for node in found for pad in _pads(space, node.values[0]))
    return found + sliced + looped + padded


def styled(space: Space, nodes: list[Node]) -> list[Node]:
    """Those that stand in the seed's output, in each case that does so and fits more of the examples."""
    output, total = space.seed.output, len(space.examples)
    nodes = _likeliest(space, nodes)
    lettered = [node for node in nodes if node.values[0].lower() != node.values[0].upper()]
    wanting = {node: support for node in lettered if (support := space.support(node)) < total}
    accented = [node for node in wanting if not all((value or "").isascii() for value in node.values)]
    plain = space.grow((node, Style("without accents")) for node in accented)
    names = [name for name in STYLES if name not in ("trimmed", "without accents", "in Title Case")]
    turkish = any(letter in side for example in space.examples for side in example for letter in "İı")
    cases: list[Step] = [space.title, *(Style(name) for name in names if turkish or not name.endswith(TURKISH))]
    recased = space.grow(
        (node, case) for node in [*wanting, *plain] for case in cases if case(node.values[0]) in output
    )
    return [node for node in nodes + plain + recased if node.values[0] in output]


def _likeliest(space: Space, nodes: list[Node]) -> list[Node]:
    """For each value on the seed: the cheapest few, and the few that write the most of the outputs."""

    def support(node: Node) -> int:
        pairs, longest = zip(node.values, space.folded, strict=True), len(node.values[0])
        return sum(min(len(value), longest) for value, output in pairs if value and fold(value) in output)

    alike = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.cost):
        alike[node.values[0]].append(node)
    return [
        node
        for group in alike.values()
        for node in group[:KEPT] + sorted(group[KEPT:], key=support, reverse=True)[:KEPT]
    ]


def _cut(node: Node) -> Cut:
    cut = node.piece[-1]
    assert isinstance(cut, Cut)
    return cut


def _keywords(space: Space, source: Node) -> tuple[str, ...]:
    """Words that most of the texts share can mark a place, as delimiters do."""
    uses = Counter(word for text in source.values for word in dict.fromkeys(PIECE.findall((text or "").casefold())))
    return tuple(
        word for word, count in uses.most_common(12) if word.isalpha() and count > max(len(source.values) / 3, 2)
    )


@lru_cache(512)
def _cuts(text: str, keywords: tuple[str, ...], furthest: int) -> list[tuple[Cut, str]]:
    """Every cut that leaves something, with what it leaves."""
    literals = dict.fromkeys([*_DELIMITER.findall(text), *_LONG_DELIMITER.findall(text), *keywords])
    marks = [(name, False) for name in TOKENS] + [(mark, True) for mark in list(literals)[:16]]
    cuts = []
    for mark, literal in marks:
        count = len(spans(mark, literal, text))
        sides: tuple[Side, ...] = ("after", "before", "from", "through")
        for side in sides if literal else ("at", *sides):
            reach = min(count, furthest)
            cuts += [Cut(side, mark, literal, index) for index in range(-reach, reach)]
        if literal and count and not mark.isalpha():
            reach = min(count + 1, FURTHEST_PART if furthest == FURTHEST else furthest)
            cuts += [Cut("between", mark, True, index) for index in range(-reach, reach)]
    return [(cut, value) for cut in cuts if (value := cut(text))]


def _edge(space: Space, cut: Cut, value: str, example: int = 0) -> bool:
    """Whether the output has the token that the cut was made beside."""
    pieces = _pieces(value)
    return bool(pieces) and pieces[-1 if cut.side in ("before", "through") else 0] in space.folded[example]


@lru_cache(4096)
def _pieces(text: str) -> list[str]:
    return PIECE.findall(fold(text))


def _best_few(space: Space, nodes: list[Node]) -> list[Node]:
    """Of cuts that agree on the seed: the cheapest, and those that lead to the most outputs."""

    def promise(node: Node) -> int:
        return sum(_edge(space, _cut(node), value, at) for at, value in enumerate(node.values) if value)

    alike = defaultdict(list)
    for node in nodes:
        alike[node.values[0]].append(node)
    ranked = ([first, *sorted(rest, key=promise, reverse=True)[: WAYS_IN - 1]] for first, *rest in alike.values())
    return sorted((node for group in ranked for node in group), key=lambda node: node.cost)


def _narrows(first: Side, second: Cut) -> bool:
    """A second cut moves the other end, or takes a token beside the first."""
    if first == "between":
        return True
    if first in ("after", "from"):
        return second.side in ("before", "through") or (second.side == "at" and second.index >= 0)
    return second.side in ("after", "from", "at") and second.index < 0


def _wanted(space: Space, node: Node, cut: Cut, value: str) -> bool:
    """A word of a column may give only its initial."""
    initial = cut.side == "at" and cut.mark == "word" and _cut(node).side == "between"
    return space.shows(value[0] if initial else value)


def _slices(space: Space, text: str) -> Iterator[Slice]:
    """Short ends, the longest matches, and whole tokens of the output."""
    characters, output = [fold(character) for character in regex.findall(r"\X", text.strip())], space.folded[0]
    tokens, size = set(_pieces(space.seed.output)), len(characters)
    for start in range(size if size <= LONGEST_SLICED else 1):
        for stop in range(start + 1, size + 1):
            if (found := "".join(characters[start:stop])) not in output:
                break
            longest = stop == size or found + characters[stop] not in output
            whole = longest and (start == 0 or characters[start - 1] + found not in output)
            if start == 0 and (longest or stop <= 4 or found in tokens):
                yield from [Slice(None, stop), Slice(None, stop - size)][: 1 + (stop < size)]
            if stop == size and (whole or size - start <= 4 or found in tokens):
                yield from [Slice(start - size, None), Slice(start, None)][: 1 + (start > 0)]
            if (found in tokens or (whole and len(found) > 1)) and len(found) < size:
                if start:
                    yield Slice(start, stop)
                if stop < size:
                    yield Slice(start - size, stop - size)
                if start and stop < size and max(start, size - stop) <= 2:
                    yield Slice(start, stop - size)


def _loops(space: Space, node: Node) -> Iterator[Each]:
    text, output = node.values[0], space.seed.output
    joiners = list(dict.fromkeys(["", " ", *_GAP.findall(output)]))[:5]
    marks = [(name, False) for name in TOKENS if name != "symbol" and len(spans(name, False, text)) > 1]
    marks += [(mark, True) for mark in list(dict.fromkeys(_DELIMITER.findall(text)))[:6]]
    widths = {len(digits) for digits in _pieces(output) if digits.startswith("0")}
    steps: list[Step | None] = [None, Slice(None, 1), *(Pad(width, "0", True) for width in sorted(widths))]
    for mark, literal in marks:
        for joiner in joiners:
            yield from (Each(mark, literal, joiner, step) for step in steps)
            if any(map(str.isalpha, text)):  # Numbers in reverse are a date, which is better read as one.
                yield Each(mark, literal, joiner, backwards=True)
    if not output.islower() and not output.isupper():
        yield from (Each(mark, literal, "", Style("in Sentence case")) for mark, literal in marks)


def _pads(space: Space, text: str) -> Iterator[Pad]:
    output = space.seed.output
    if (at := output.find(text)) < 0:
        return
    for left, beside in (True, output[:at][::-1]), (False, output[at + len(text) :]):
        if (run := _PADDING.match(beside)) and (len(run[0]) > 1 or run[1] == "0"):
            yield Pad(len(text) + len(run[0]), run[1], left)
        elif left and text.isdecimal():  # The seed may be the one that is long enough.
            yield Pad(len(text), "0", left)
