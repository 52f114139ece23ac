"""What a corpus's examples do one change at a time: which words they drop, whence names come, and beside what.

As in `precedents.py`, a thing that many examples do in a way of their own is no news when a model does it (Good 1953).
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .differences import TOKEN, Difference, are_alike, differences, words_in
from .records import Record, sample, stable_hash

VERSION = 1
SURVEYED, SURVEYED_CHARACTERS = 5000, 500_000
FREE_SHARE = 0.02  # Of the records. If so many lose words in a way of their own, any word may be dropped.
FEWEST_USES, MOST_NOVEL = 10, 0.25  # Of a change, and the share of those with a neighbour of their own.
REACH = 40  # Characters, in which a neighbour is looked for.
SIDES = "after", "before"


@dataclass(frozen=True)
class Habits:
    """Words are kept as hashes, so that an export does not spell them out."""

    drops_freely: bool
    dropped: frozenset[int]  # Words that examples drop, and changes that lose a word in some other way.
    names: frozenset[int]  # The words that the outputs have only with a capital, and not to begin a text.
    sources: frozenset[int]  # Each of those that was brought in, with each word that it replaced.
    settled: frozenset[int]  # Changes, with a side on which the examples have only the usual neighbours.
    neighbours: frozenset[int]  # Those, with each such neighbour.

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Habits":
        pairs = [(text, output) for _, text, output in sample(records, SURVEYED, SURVEYED_CHARACTERS)]
        made = [(text, output, own) for text, output in pairs for own in differences(text, output)]
        losses = [loss for _, output, own in made if (loss := _Loss.of(own, output))]
        dropped = Counter(key for loss in losses for key in loss.shows)
        recurring = {key for key, count in dropped.items() if count > 1}
        novel = sum(bool(loss.unusual(recurring)) for loss in losses)

        tokens = [TOKEN.findall(output) for _, output in pairs]
        names = {token.casefold() for own in tokens for token in own[1:] if token.istitle() and len(token) > 1}
        names -= {token for own in tokens for token in own}
        sources = (
            stable_hash(name, source)
            for text, _, own in made
            for name in _brought(own, text)
            for source in words_in(own.old) or [""]
        )

        beside: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for text, _, own in made:
            for side, neighbour in _neighbours(own, text):
                beside[*_wording(own), side][neighbour] += 1
        settled = {key: uses for key, uses in beside.items() if _is_settled(uses)}
        return cls(
            drops_freely=novel >= max(2, FREE_SHARE * len(pairs)),
            dropped=frozenset(dropped),
            names=frozenset(map(stable_hash, names)),
            sources=frozenset(sources),
            settled=frozenset(stable_hash(*key) for key in settled),
            neighbours=frozenset(stable_hash(*key, word) for key, uses in settled.items() for word in uses),
        )

    def objection(self, difference: Difference, text: str, result: str) -> str:
        """Why a change is to be held back, if it is."""
        loss = None if self.drops_freely else _Loss.of(difference, result)
        if loss and (word := loss.unusual(self.dropped)):
            return f'dropping "{word}" was held back'
        for name in _brought(difference, text):
            sources = words_in(difference.old) or [""]
            if stable_hash(name) in self.names and all(stable_hash(name, own) not in self.sources for own in sources):
                return "a name from another example was held back"
        return ""

    def doubt(self, difference: Difference, text: str) -> str:
        """A word may mean something else here, if it stands beside what it never did in the examples."""
        for side, neighbour in _neighbours(difference, text):
            key = *_wording(difference), side
            if stable_hash(*key) in self.settled and stable_hash(*key, neighbour) not in self.neighbours:
                edge = "at the start" if side == SIDES[0] else "at the end"
                place = f'{side} "{neighbour}"' if neighbour else edge
                return f'no example changes "{difference.old.strip()}" {place}'
        return ""

    def to_json(self) -> dict[str, Any]:
        fields = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in vars(self).items()}
        return {"format_version": VERSION, **fields}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Habits":
        sets = (frozenset(saved[name]) for name in ("dropped", "names", "sources", "settled", "neighbours"))
        return cls(saved["drops_freely"], *sets)


def _wording(difference: Difference) -> tuple[str, str]:
    return " ".join(words_in(difference.old)), " ".join(words_in(difference.new))


class _Loss(NamedTuple):
    """Of a change that leaves fewer words than it found."""

    words: list[str]  # Those that are gone. One that is moved, joined to another or was repeated is not.
    replaced: int  # How many of them may have become the words that it brings in.
    wording: int

    @classmethod
    def of(cls, difference: Difference, result: str) -> "_Loss | None":
        old, new = words_in(difference.old), words_in(difference.new)
        if len(old) <= len(new) or "".join(old) == "".join(new):
            return None
        kept, brought = words_in(result), sum(word not in old for word in new)
        gone = [word for word in dict.fromkeys(old) if word not in kept]
        return cls(gone, brought, stable_hash(*_wording(difference))) if len(gone) > brought else None

    @property
    def shows(self) -> set[int]:
        """What it makes a habit. Where it also writes a word, it does not show which of them went."""
        return {self.wording} if self.replaced else set(map(stable_hash, self.words))

    def unusual(self, dropped: Container[int]) -> str:
        """A word that goes although it is not among the `dropped`, if any."""
        others = [word for word in self.words if stable_hash(word) not in dropped]
        return others[-1] if len(others) > self.replaced and self.wording not in dropped else ""


def _brought(difference: Difference, text: str) -> Iterator[str]:
    """Words with a capital that it writes, and that are neither in the text nor a spelling of what they replace."""
    for token in TOKEN.findall(difference.new):
        if token.istitle() and (name := token.casefold()) not in text.casefold():
            olds = words_in(difference.old)
            if not any(are_alike(name, old) for old in ("".join(olds), *olds)):
                yield name


def _neighbours(difference: Difference, text: str) -> Iterator[tuple[str, str]]:
    """For a change of words, the word on each side, or nothing at an end. Numbers are all alike."""
    old, new = _wording(difference)
    if old and old != new:
        before = words_in(text[max(difference.start - REACH, 0) : difference.start])[-1:]
        after = words_in(text[difference.end : difference.end + REACH])[:1]
        for side, words in zip(SIDES, (before, after), strict=True):
            yield side, "a number" if words and words[0].isdecimal() else "".join(words)


def _is_settled(uses: Counter[str]) -> bool:
    novel = sum(count == 1 for count in uses.values())
    return uses.total() >= FEWEST_USES and novel <= MOST_NOVEL * uses.total()
