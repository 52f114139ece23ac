"""The shortest way to join pieces and constants into a seed's output that also gives the most other outputs.

A beam search along the seed's output. As in FlashFill (Gulwani 2011) a program is a concatenation, but the examples
need not all agree, so typos and other shapes do no harm. A state is one integer, with a bit for how far each output
has been written, so that a piece advances all examples at once (shift-and; Baeza-Yates and Gonnet 1992).
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from bytefalcon.learners.rules.amounts import Amount
from bytefalcon.learners.rules.names import NameCase
from bytefalcon.learners.rules.program import Piece, Rival
from bytefalcon.learners.rules.space import Example, Node, Space, fold
from bytefalcon.learners.rules.steps import PIECE, Constant, Cut, Step
from bytefalcon.learners.rules.text_pieces import first_cuts, styled, text_pieces
from bytefalcon.learners.rules.value_pieces import Calendar, date_pieces, number_pieces

BEAM, RESULTS = 10, 3
WORTH, WORTH_AGAIN = 4.0, 1.5  # What an example is worth in cost; and one that another program already gives.
JOIN = 0.3  # The cost of one more piece.
IN_THE_TEXT = 1.5  # What a constant costs more, for each word of it that the text has.
LEVEL, NEAR = 0.03, 0.55  # How much dearer a rival may be, to count as equally good and to count at all.

Moves = tuple[tuple[int, int], ...]  # For each length of value, the places in the outputs where it stands.


class Concatenation(NamedTuple):
    pieces: tuple[Piece, ...]
    cost: float
    rivals: tuple[Rival, ...] = ()  # The nearest first.


class Path(NamedTuple):
    cost: float
    items: tuple[Node | str, ...]
    paid: frozenset[Node]  # A step that pieces share is paid for once.


def search(space: Space, fresh: int, sources: Sequence[Step], calendar: Calendar) -> list[Concatenation]:
    """The first example is the seed, and the first `fresh` have no program yet.

    Pieces are taken from the text, and from what each of the `sources` makes of it.
    """
    examples, nodes = space.examples, _pieces(space, sources, calendar)
    outputs = Outputs([example.output for example in examples])
    moves: dict[int, dict[Moves, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in nodes:
        found = outputs.moves(node.values)
        for at in _places(node.values[0], space.seed.output):
            moves[at][found].append(node)
    wanted = (1 << outputs.starts[fresh]) - 1

    def best(paths: dict[int, Path], most: int) -> list[tuple[int, Path]]:
        def loss(state: int) -> float:
            return (
                paths[state].cost
                - WORTH_AGAIN * state.bit_count()
                - (WORTH - WORTH_AGAIN) * (state & wanted).bit_count()
            )

        return [(state, paths[state]) for state in sorted(paths, key=loss)[:most]]

    beams: list[dict[int, Path]] = [{} for _ in range(len(space.seed.output) + 1)]
    beams[0][outputs.beginnings] = Path(0.0, (), frozenset())
    for at, (character, price) in enumerate(zip(space.seed.output, _prices(space.seed), strict=True)):
        constant = outputs.moves((character,) * len(examples))
        for state, path in best(beams[at], BEAM):
            joined = JOIN if not path.items or isinstance(path.items[-1], Node) else 0
            _offer(beams[at + 1], _advance(state, constant), path, price + joined, character)
            for found, group in moves[at].items():
                node = min(group, key=lambda option: _marginal(option, path.paid)) if len(group) > 1 else group[0]
                beam = beams[at + len(node.values[0])]
                _offer(beam, _advance(state, found), path, JOIN + _marginal(node, path.paid), node)
    finished: dict[int, Path] = {}
    for state, path in sorted(beams[-1].items(), key=lambda pair: pair[1].cost):
        finished.setdefault(state & outputs.ends, path)
    return [_finish(path, outputs.members(state), nodes) for state, path in best(finished, RESULTS)]


def _prices(seed: Example) -> list[float]:
    """Of writing each character of the output as a constant. A word that the text has is better taken from there."""
    prices, own = [Constant(character).cost for character in seed.output], set(PIECE.findall(fold(seed.text)))
    for word in PIECE.finditer(seed.output):
        if word[0].isalnum() and fold(word[0]) in own:
            prices[word.start()] += IN_THE_TEXT
    return prices


def _pieces(space: Space, sources: Sequence[Step], calendar: Calendar) -> list[Node]:
    cuts = first_cuts(space, space.root)
    fields = [
        node for node in cuts if isinstance(cut := node.piece[-1], Cut) and cut.literal and cut.mark not in "/.-:"
    ]
    found = number_pieces(space, space.root) + date_pieces(space, [space.root, *fields[:12]], calendar)
    found = styled(space, found + text_pieces(space, space.root, cuts))
    for source in space.grow((space.root, step) for step in sources):
        numbers = number_pieces(space, source) if isinstance(source.piece[0], Amount) else []
        found += styled(space, numbers + text_pieces(space, source, first_cuts(space, source)))
    return found


class Outputs:
    """The examples' outputs end to end, as bits: one for each place in each, its end included."""

    def __init__(self, outputs: list[str]) -> None:
        self.outputs = outputs
        self.starts = list(accumulate((len(output) + 1 for output in outputs), initial=0))
        self.beginnings = sum(1 << start for start in self.starts[:-1])
        self.ends = sum(1 << (start - 1) for start in self.starts[1:])
        self._found: list[dict[str, int]] = [{} for _ in outputs]

    def moves(self, values: Sequence[str | None]) -> Moves:
        by_length: dict[int, int] = {}
        for value, output, start, found in zip(values, self.outputs, self.starts, self._found, strict=False):
            if value is not None and value in output:
                if value not in found:
                    found[value] = sum(1 << at for at in _places(value, output)) << start
                by_length[len(value)] = by_length.get(len(value), 0) | found[value]
        return tuple(by_length.items())

    def members(self, state: int) -> list[int]:
        return [at for at, start in enumerate(self.starts[1:]) if state >> (start - 1) & 1]


def _places(value: str, output: str) -> Iterator[int]:
    at = -1
    while (at := output.find(value, at + 1)) >= 0:
        yield at


def _advance(state: int, moves: Moves) -> int:
    moved = 0
    for length, places in moves:
        moved |= (state & places) << length
    return moved


def _marginal(node: Node, paid: frozenset[Node]) -> float:
    cost, parent = node.own_cost, node.parent
    while parent and parent not in paid:
        cost, parent = cost + parent.own_cost, parent.parent
    return cost


def _offer(beam: dict[int, Path], state: int, path: Path, price: float, item: Node | str) -> None:
    if state not in beam or path.cost + price < beam[state].cost:
        paid = path.paid if isinstance(item, str) else path.paid.union(item.lineage())
        beam[state] = Path(path.cost + price, (*path.items, item), paid)


def _finish(path: Path, members: list[int], nodes: list[Node]) -> Concatenation:
    """Choose each piece again, now that its neighbours are known, and note its rivals on the examples that it gave."""
    items: list[Node | str] = []
    for constant, group in groupby(path.items, lambda item: isinstance(item, str)):
        run = list(group)
        items += ["".join(map(str, run))] if constant else run

    options = {at: _alike(item, members, nodes) for at, item in enumerate(items) if isinstance(item, Node)}

    def cheapest(paid: frozenset[Node]) -> dict[int, Node]:
        return {at: min(group, key=lambda node: _marginal(node, paid)) for at, group in options.items()}

    def priced(position: int) -> list[tuple[float, Node]]:
        paid = frozenset(node for at, other in chosen.items() if at != position for node in other.lineage())
        return sorted(((_marginal(node, paid), node) for node in options[position]), key=lambda pair: pair[0])

    stems = Counter(stem for group in options.values() for stem in dict.fromkeys(node.parent for node in group))
    shared = (cheapest(frozenset(stem.lineage())) for stem, uses in stems.most_common(40) if stem and uses > 1)
    found = {at: item for at, item in enumerate(items) if isinstance(item, Node)}
    chosen = min([found, *shared], key=lambda nodes: length([node.piece for node in nodes.values()]))
    for position in options:
        chosen[position] = priced(position)[0][1]
    rivals = []
    for position, node in chosen.items():
        ranked = priced(position)
        for cost, other in ranked:
            for extra, piece in _spellings(other) if cost - ranked[0][0] <= NEAR else []:
                if (margin := cost + extra - ranked[0][0]) <= NEAR and _is_other(piece, node.piece):
                    level = margin <= LEVEL or (margin <= NEAR / 2 and _uncounted(piece) == _uncounted(node.piece))
                    rivals.append((0.0 if level else margin, Rival(position, piece, level)))
    pieces = tuple((Constant(item),) if isinstance(item, str) else chosen[at].piece for at, item in enumerate(items))
    nearest = dict.fromkeys(rival for _, rival in sorted(rivals, key=lambda pair: pair[0]))
    return Concatenation(pieces, length(pieces), tuple(nearest))


def _alike(node: Node, members: list[int], nodes: list[Node]) -> list[Node]:
    same = (other for other in nodes if all(other.values[at] == node.values[at] for at in members))
    return [twin for other in same for twin in (other, *other.twins)]


def _is_other(rival: Piece, piece: Piece) -> bool:
    """Names differ from every plainer case, and on purpose."""
    if piece and isinstance(piece[-1], NameCase):
        return rival[-1:] == piece[-1:] and rival != piece
    return rival != piece


def _uncounted(piece: Piece) -> Piece:
    """The second word and the last are equally good readings of examples that all have two."""
    return tuple(replace(step, index=0) if isinstance(step, Cut) else step for step in piece)


def _spellings(node: Node) -> Iterator[tuple[float, Piece]]:
    """Its piece, and those that differ from it by the twin of an earlier step, each with what it costs more."""
    yield 0.0, node.piece
    for ancestor in islice(node.lineage(), 1, None):
        for twin in ancestor.twins:
            yield twin.cost - ancestor.cost, twin.piece + node.piece[len(ancestor.piece) :]


def length(pieces: Sequence[Piece]) -> float:
    stems = {piece[:stop] for piece in pieces for stop in range(1, len(piece))}
    return sum(piece[-1].cost for piece in [*stems, *pieces] if piece) + JOIN * len(pieces)
