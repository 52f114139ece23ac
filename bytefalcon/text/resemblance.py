"""How alike texts and their outputs are, which shows what belongs together."""

import unicodedata
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz import process
from rapidfuzz.distance import Indel

MOST_CHARACTERS = 2000  # Of each text, so that long ones cost no more.
RIVALS = 8  # Other rows that each row is compared with.
CLEAR_FIT, CHANCE_FIT = 0.85, 0.7  # Columns belong together above the first, and show no sign of it below the second.


def similarity(one: str, other: str) -> float:
    """From 0 to 1, whatever the case. Unrelated prose of one language gets about 0.4."""
    return Indel.normalized_similarity(_folded(one), _folded(other))


def best_similarities(texts: Sequence[str], among: Sequence[str]) -> list[float]:
    """For each text, its similarity to the one that it is most like."""
    others = list(map(_folded, among))
    found = (process.extractOne(_folded(text), others, scorer=Indel.normalized_similarity) for text in texts)
    return [best[1] if best else 0.0 for best in found]


def kinship(texts: Sequence[str], outputs: Sequence[str]) -> float:
    """How much more a text resembles its own output than another row's. Unrelated columns get about 0."""
    ours, theirs = list(map(_trigrams, texts)), list(map(_trigrams, outputs))
    by_chance = fmean(map(_overlap, ours, theirs[1:] + theirs[:1])) if len(ours) > 1 else 0
    return fmean(map(_overlap, ours, theirs)) - by_chance


def fit(texts: Sequence[str], outputs: Sequence[str]) -> float:
    """How often an output is more like its own text than like another row's. Unrelated columns get about a half.

    As a rank, it is high even where little is kept, as in initials. Rows with the same output are no rivals.
    """
    ours, theirs, wins = list(map(_folded, texts)), list(map(_folded, outputs)), list[float]()
    strides = range(1, len(ours), max(1, len(ours) // RIVALS))
    for row, output in enumerate(theirs):
        own = Indel.normalized_similarity(ours[row], output)
        for other in ((row + stride) % len(ours) for stride in strides):
            if theirs[other] != output:
                rival = Indel.normalized_similarity(ours[other], output)
                wins.append(0.5 if own == rival else float(own > rival))
    return fmean(wins) if wins else 0.5


def _folded(text: str) -> str:
    """Of a long text, both ends. An accent is set apart from its letter, so that the letter still matches."""
    half = MOST_CHARACTERS // 2
    return unicodedata.normalize("NFD", text[:half] + text[half:][-half:]).casefold()


def _trigrams(text: str) -> set[str]:
    start = text[:MOST_CHARACTERS].lower()
    return {start[at : at + 3] for at in range(len(start))}


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)
