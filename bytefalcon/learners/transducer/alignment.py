"""What each character of a text becomes in its output.

Any alignment gives the right output, but only a consistent one can be learned. So the words that stand unchanged are
set aside, and the rest takes the cheapest path under costs that were learned from the corpus.
"""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

from bytefalcon.learners.transducer.costs import Costs, contexts, learn_costs
from bytefalcon.learners.transducer.phrases import by_word, learn_uses
from bytefalcon.text.alignment import Segment, segments
from bytefalcon.text.symbols import END

BAND = 40  # Characters that an alignment may stray from the diagonal, which keeps its time linear.
PHRASE_CELLS = 200  # A larger change, with as many words on each side, is aligned a word at a time.
REMEMBERED = 200_000  # Changes.
TIE = 1e-9

_WORD_END, _SEPARATED = re.compile(r"(?<=\S)(?=\s)"), re.compile(r"\s*\S")


class Aligned(NamedTuple):
    text: str
    written: list[str]  # What each character becomes.
    lead: str = ""  # What comes before the first.

    def ended(self) -> "Aligned":
        return Aligned(self.text + END, [*self.written, END], self.lead)

    def between(self, start: int, stop: int) -> "Aligned":
        return Aligned(self.text[start:stop], self.written[start:stop], "" if start else self.lead)


def stretches(text: str, output: str) -> Iterator[Segment]:
    """Unchanged stretches and short changed ones. Either side, joined, is its text."""
    for old, new in segments(text, output):
        large = old != new and len(old) * len(new) > PHRASE_CELLS
        olds, news = (_WORD_END.split(side) if large else [side] for side in (old, new))
        yield from map(Segment, olds, news) if len(olds) == len(news) else [Segment(old, new)]


def _letters(old: str, new: str) -> list[str]:
    """Those of `new`. Where it parts what was one word, each separator is joined to the letter after it.

    Left to the costs, it would join the letter before in one word and the letter after in the next. Whether a letter
    came before is always known, and whether one will come after is not.
    """
    body = new.strip()
    if len(old.split()) != 1 or not body:
        return list(new)
    before, _, after = new.partition(body)
    return [*before, *_SEPARATED.findall(body), *after]


def _unseparated(letters: list[str]) -> str:
    return "".join(letter[-1] for letter in letters)


class Aligner:
    def __init__(self, costs: Costs) -> None:
        self.costs, self._change = costs, lru_cache(maxsize=REMEMBERED)(self._written)
        self._words = lru_cache(maxsize=REMEMBERED)(partial(by_word, uses=costs.phrases))

    @classmethod
    def of(cls, pairs: Iterable[Iterable[Segment]]) -> "Aligner":
        """With costs that are learned from the `stretches` of these pairs."""
        changes = list(dict.fromkeys(change for pair in pairs for change in pair if change.old != change.new))
        uses = learn_uses(changes)
        words = (word for change in changes for word in by_word(change, uses) if word.old != word.new)
        costs = learn_costs(Segment(old, _unseparated(_letters(old, new))) for old, new in words)
        return cls(replace(costs, phrases=uses))

    def align(self, parts: Iterable[Segment]) -> Aligned:
        """From a pair's `stretches`."""
        text, written = [], [""]
        words = (word for part in parts for word in ([part] if part.old == part.new else self._words(part)))
        for old, new in words:
            lead, *rest = ["", *old] if old == new else self._change(old, new)
            written[-1] += lead
            written += rest
            text.append(old)
        return Aligned("".join(text), written[1:], written[0])

    def _written(self, old: str, new: str) -> list[str]:
        """The lead, then what each character becomes."""
        letters = _letters(old, new)
        written = self._cheapest(old, _unseparated(letters))
        return ["".join(letters[start:stop]) for start, stop in pairwise(accumulate(map(len, written), initial=0))]

    def _cheapest(self, old: str, new: str) -> list[str]:
        """The lead, then what each character becomes, by Viterbi's algorithm. Of equal paths, it writes early."""
        if not (old and new):
            return [new, *[""] * len(old)]
        inserting = self.costs.inserting(new)
        best = dict(enumerate(accumulate(inserting[: len(new) // len(old) + BAND], initial=0.0)))  # By length written.
        origins: list[dict[int, int]] = []  # For each character: from the length after it to the length before it.
        for i, context in enumerate(contexts(old)):
            low, high = max(0, i * len(new) // len(old) - BAND), min(len(new), (i + 1) * len(new) // len(old) + BAND)
            dropping, *replacing = self.costs.editing(context, ["", *new[low:high]])
            before, cost, origin = best, best.get(low, math.inf) + dropping, low
            best, came = {low: cost}, {low: low}
            for j, replaced in enumerate(replacing, low):
                cost += inserting[j]
                if (other := before.get(j, math.inf) + replaced) < cost - TIE:
                    cost, origin = other, j
                if (other := before.get(j + 1, math.inf) + dropping) < cost + TIE:
                    cost, origin = other, j + 1
                best[j + 1], came[j + 1] = cost, origin
            origins.append(came)
        written, j = [], len(new)
        for came in reversed(origins):
            written.append(new[came[j] : j])
            j = came[j]
        return [new[:j], *reversed(written)]
