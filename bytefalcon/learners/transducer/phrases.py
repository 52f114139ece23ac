"""What each word of a phrase becomes, where several words become a few characters.

Letters say nothing of how "nineteen ninety six" makes 1996, so whole words are paired with runs of the output first,
by expectation-maximisation. A phrase's own pairings are no evidence for it, or each would be learned by heart.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from bytefalcon.text.alignment import Segment

MOST_WORDS, LONGEST, SHRUNK = 14, 40, 0.8  # Of a phrase: its words, its output, and that over its own length.
LONGEST_NEW = 5  # Characters that a word can become, unless it stays the same word.
SAMPLED, ROUNDS, NEGLIGIBLE = 400, 30, 0.1
# What is believed before any example, in uses: that a word stays or goes, and that it writes a given character.
STAYS, GOES, WRITES = 0.3, 0.1, 0.05
WITHIN_A_WORD = 0.02  # How likely the output is cut between two letters, beside anywhere else.

_WORD = re.compile(r"\s*\S+")

Uses = dict[str, dict[str, float]]  # How often each word becomes each run, both in lower case and without spaces.


class _Arc(NamedTuple):
    """A word's way to write the output from `start` to `stop`."""

    start: int
    stop: int
    pairing: tuple[str, str]
    prior: float
    cut: float


def is_phrase(change: Segment) -> bool:
    old, new = change
    fits = 0 < len(new) <= min(LONGEST, SHRUNK * len(old)) and 1 < len(old.split()) <= MOST_WORDS
    return fits and not (old[-1].isspace() or new[-1].isspace())


def by_word(change: Segment, uses: Uses) -> list[Segment]:
    """The likeliest way, by Viterbi's algorithm. Any other change stays whole."""
    if not is_phrase(change):
        return [change]
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (1.0, (0,))}  # By the length written: a weight and its cuts.
    for arcs in _lattice(change):
        before, best, known = best, {}, uses.get(arcs[0].pairing[0], {})
        for start, stop, (_, run), prior, cut in arcs:
            if start in before:
                weight = before[start][0] * cut * (known.get(run, 0) + prior)
                if stop not in best or weight > best[stop][0]:
                    best[stop] = weight, (*before[start][1], stop)
    if len(change.new) not in best:
        return [change]
    cuts = _spaced_early(best[len(change.new)][1], change.new)
    return [Segment(word, change.new[cuts[at] : cuts[at + 1]]) for at, word in enumerate(_WORD.findall(change.old))]


def _spaced_early(cuts: Sequence[int], new: str) -> list[int]:
    """Of the spaces around words that go, the first is the one that stays. Then a model need not look ahead."""
    after_nothing = [False, *(start == stop for start, stop in pairwise(cuts))]
    return [cut + (is_early and new.startswith(" ", cut)) for cut, is_early in zip(cuts, after_nothing, strict=True)]


def learn_uses(changes: Iterable[Segment]) -> Uses:
    distinct = list(dict.fromkeys(changes))
    if not (phrases := list(filter(is_phrase, distinct))[:SAMPLED]):
        return {}
    alone = Counter((old.strip().lower(), new.strip().lower()) for old, new in distinct if len(old.split()) == 1)
    uses: Uses = defaultdict(dict)
    for (word, run), count in (Counter(_expected(phrases, alone)) + alone).items():
        if count > NEGLIGIBLE:
            uses[word][run] = round(count, 2)
    return dict(uses)


def _expected(phrases: Sequence[Segment], alone: Counter[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Forward-backward over all their arcs at once. A node is a phrase, a number of its words and a length written."""
    lattices, numbers = list(map(_lattice, phrases)), dict[tuple[str, str], int]()
    widths = [len(phrase.new) + 1 for phrase in phrases]
    firsts = list(accumulate((width * (len(own) + 1) for width, own in zip(widths, lattices, strict=True)), initial=0))
    rows = []
    for phrase, (lattice, width) in enumerate(zip(lattices, widths, strict=True)):
        for words, arcs in enumerate(lattice):
            node = firsts[phrase] + words * width
            for start, stop, key, *weights in arcs:
                number = numbers.setdefault(key, len(numbers))
                rows.append((phrase, words, node + start, node + width + stop, number, *weights))
    *whole, prior, cut = np.array(rows).T
    owner, depth, source, target, pairing = np.array(whole, int)
    layers = [np.flatnonzero(depth == layer) for layer in range(depth.max() + 1)]
    own = np.unique(owner * len(numbers) + pairing, return_inverse=True)[1]
    begins, ends = np.array(firsts[:-1]), np.array(firsts[1:]) - 1
    prior, chances = prior + np.array([alone.get(key, 0) for key in numbers])[pairing], np.zeros(len(rows))
    for _ in range(ROUNDS):
        others = np.bincount(pairing, chances)[pairing] - np.bincount(own, chances)[own]
        weight, (forward, backward) = cut * (prior + others.clip(0)), np.zeros((2, firsts[-1]))
        forward[begins] = backward[ends] = 1
        for layer in layers:
            np.add.at(forward, target[layer], forward[source[layer]] * weight[layer])
        for layer in reversed(layers):
            np.add.at(backward, source[layer], backward[target[layer]] * weight[layer])
        chances = forward[source] * weight * backward[target] / forward[ends].clip(1e-300)[owner]
    return dict(zip(numbers, np.bincount(pairing, chances).tolist(), strict=True))


@lru_cache(SAMPLED)  # The folds of a small corpus have the same phrases.
def _lattice(phrase: Segment) -> list[list[_Arc]]:
    """For each word. A run takes the space before it."""
    old, new = phrase
    runs = []
    for start in range(len(new)):
        cut = WITHIN_A_WORD if start and new[start - 1 : start + 1].isalpha() else 1.0
        stops = (stop for stop in range(start + 1, len(new) + 1) if not new[stop - 1].isspace())
        runs += [(start, stop, new[start:stop].strip().lower(), cut) for stop in stops]
    lattice = []
    for word in old.lower().split():
        arcs = [_Arc(at, at, (word, ""), GOES, 1.0) for at in range(len(new) + 1)]
        for start, stop, run, cut in runs:
            if run == word:
                arcs.append(_Arc(start, stop, (word, run), STAYS, 1.0))
            elif len(run) <= LONGEST_NEW:
                arcs.append(_Arc(start, stop, (word, run), WRITES ** len(run), cut))
        lattice.append(arcs)
    return lattice
