"""The pieces that a search may join, each with its value on every example of a sample.

Pieces with the same values are extended only once (observational equivalence; Udupa et al. 2013).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from bytefalcon.learners.rules.names import NameCase
from bytefalcon.learners.rules.program import Piece
from bytefalcon.learners.rules.steps import Step, Unsettled, without_accents

MOST_NODES = 1200  # From one call of `grow`.
MOST_RESULTS = 10_000  # That are remembered of one step.


class Example(NamedTuple):
    text: str
    output: str


@dataclass(eq=False, slots=True)
class Node:
    values: tuple[Any, ...]  # The first is the seed's.
    piece: Piece = ()
    parent: "Node | None" = None
    own_cost: float = 0.0
    cost: float = 0.0
    twins: list["Node"] = field(default_factory=list)  # Dearer ways to the same values.

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node and node.parent:
            yield node
            node = node.parent


def attempt(step: Step, value: Any) -> Any:
    try:
        return None if value is None else step(value)
    except Unsettled:
        return None


def _applied(step: Step, values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not isinstance(values[0], str):  # Numbers that are equal may be written otherwise, so they are no keys.
        return tuple([attempt(step, value) for value in values])
    return tuple(map(_results_of(step).__getitem__, values))


class _Results(dict[str | None, Any]):
    """Of one step. Each fold and each seed tries the same steps on nearly the same texts."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def __missing__(self, text: str | None) -> Any:
        if len(self) > MOST_RESULTS:
            self.clear()
        result = self[text] = attempt(self._step, text)
        return result


_results_of = lru_cache(2048)(_Results)


@lru_cache(8192)
def fold(text: str) -> str:
    return without_accents(text).casefold().replace("ı", "i")


class Space:
    """Only what helps to write the output of the first example, the seed, is tried on the others."""

    def __init__(self, examples: Sequence[Example], title: NameCase) -> None:
        self.examples, self.seed, self.title = examples, examples[0], title
        self.folded = [fold(example.output) for example in examples]
        self.root = Node(tuple(example.text for example in examples))
        self.size = 0  # Pieces tried so far.

    def grow(self, steps: Iterable[tuple[Node, Step]]) -> list[Node]:
        """One node for each new set of values, cheapest first."""
        made: dict[tuple[Any, ...], Node] = {}
        priced = [(parent.cost + (cost := step.cost), cost, parent, step) for parent, step in steps]
        for total, cost, parent, step in sorted(priced, key=lambda pair: pair[0])[:MOST_NODES]:
            values = _applied(step, parent.values)
            self.size += 1
            if values[0] is not None:
                node = Node(values, (*parent.piece, step), parent, cost, total)
                if (first := made.setdefault(values, node)) is not node:
                    first.twins.append(node)
        return list(made.values())

    def written(self, steps: Iterable[tuple[Node, Step]]) -> list[Node]:
        """As `grow`, for the steps whose result stands in the seed's output, but for case and accents."""
        return self.grow((node, step) for node, step in steps if self.shows(attempt(step, node.values[0])))

    def shows(self, text: str | None) -> bool:
        return bool(text) and fold(text or "") in self.folded[0]

    def support(self, node: Node) -> int:
        """On how many examples its value stands in the output as it is."""
        pairs = zip(node.values, self.examples, strict=True)
        return sum(value is not None and value in example.output for value, example in pairs)
