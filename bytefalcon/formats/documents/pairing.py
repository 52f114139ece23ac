"""Which paragraph of one version became which of the other, when some were added, removed or moved.

After Heckel (1978): what occurs once on each side ties two paragraphs together, and ties spread to their neighbours.
Here the ties are pairs of words, since every paragraph may have changed, and the most alike are taken first.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from bytefalcon.runtime.boundaries import PARAGRAPH_END
from bytefalcon.runtime.records import Record
from bytefalcon.text.resemblance import similarity

ALIKE = 0.55  # Unrelated paragraphs of one language are about 0.4 alike.
REACH = 3  # Paragraphs that a tie spreads over, on either side.
LONG_RECORD = 2000  # Characters of text.
WORD = re.compile(r"\w+")


def pair_up(before: Sequence[str], after: Sequence[str]) -> dict[int, int]:
    """The place in `after` of each paragraph of `before` that has one, in order."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    tried: set[tuple[int, int]] = set()
    queue: list[tuple[float, int, int, int]] = []

    def offer(i: int, j: int, distance: int = 0) -> None:
        if 0 <= i < len(before) and 0 <= j < len(after) and not (i in pairs or j in taken or (i, j) in tried):
            tried.add((i, j))
            if (alike := similarity(before[i], after[j])) >= ALIKE:
                heapq.heappush(queue, (-alike, distance, i, j))

    def spread(i: int, j: int) -> None:
        for way, down, across in product((1, -1), range(1, REACH + 1), range(1, REACH + 1)):
            offer(i + way * down, j + way * across, down + across)

    for i, j in _ties(before, after):
        offer(i, j)
    spread(-1, -1)
    spread(len(before), len(after))
    while queue:
        *_, i, j = heapq.heappop(queue)
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
            spread(i, j)

    def is_whole(i: int, j: int) -> bool:
        """Half of a paragraph that was split or joined would teach a model to drop or invent the rest."""
        return not (_is_part(before, i, pairs, after[j]) or _is_part(after, j, taken, before[i]))

    return {i: j for i, j in sorted(pairs.items()) if is_whole(i, j)}


def passages(record: Record) -> list[Record]:
    """A long record, cut wherever both sides start the same paragraph after the same gap.

    Nothing but those gaps is left out: a paragraph that was added or removed stays with the one before it.
    """
    if len(record.text) < LONG_RECORD:
        return [record]
    text, output = PARAGRAPH_END.split(record.text), PARAGRAPH_END.split(record.output)
    pairs = pair_up(text[::2], output[::2]) if min(len(text), len(output)) > 1 else {}
    if 2 * len(pairs) <= len(text[::2]) or list(pairs.values()) != sorted(pairs.values()):
        return [record]
    cuts = [
        (2 * i, 2 * j) for i, j in pairs.items() if i and j and text[2 * i] and text[2 * i - 1] == output[2 * j - 1]
    ]
    return [
        Record(record.instruction, "".join(text[a : b - 1]), "".join(output[c : d - 1]))
        for (a, c), (b, d) in pairwise([(0, 0), *cuts, (len(text) + 1, len(output) + 1)])
    ]


def _ties(before: Sequence[str], after: Sequence[str]) -> Iterator[tuple[int, int]]:
    """For each paragraph, the one that shares most of what is found nowhere else."""
    ours, theirs = _only_places(before), _only_places(after)
    votes = Counter((i, theirs[key]) for key, i in ours.items() if i >= 0 and theirs.get(key, -1) >= 0)
    yield from {i: j for (i, j), _ in reversed(votes.most_common())}.items()


def _only_places(paragraphs: Sequence[str]) -> dict[str, int]:
    """For each pair of words, the paragraph that has it, or -1 if several do."""
    places: dict[str, int] = {}
    for at, paragraph in enumerate(paragraphs):
        for key in map(" ".join, pairwise(["", *WORD.findall(paragraph.casefold())])):
            places[key] = at if places.get(key, at) == at else -1
    return places


def _is_part(side: Sequence[str], at: int, paired: set[int] | dict[int, int], partner: str) -> bool:
    spare = [n for n in (at - 1, at + 1) if 0 <= n < len(side) and n not in paired]
    joined = (" ".join(side[min(at, n) : max(at, n) + 1]) for n in spare)
    return any(similarity(whole, partner) > similarity(side[at], partner) for whole in joined)
