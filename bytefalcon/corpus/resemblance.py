"""How alike texts and their outputs are, which shows what belongs together."""

import unicodedata
from collections.abc import Sequence
from statistics import fmean

from rapidfuzz.distance import Indel

MOST_CHARACTERS = 2000  # Of each text, so that long ones cost no more.


def similarity(one: str, other: str) -> float:
    """From 0 to 1, whatever the case. Unrelated prose of one language gets about 0.4."""
    return Indel.normalized_similarity(_folded(one), _folded(other))


def kinship(texts: Sequence[str], outputs: Sequence[str]) -> float:
    """How much more a text resembles its own output than another row's. Unrelated columns get about 0."""
    ours, theirs = list(map(_trigrams, texts)), list(map(_trigrams, outputs))
    by_chance = fmean(map(_overlap, ours, theirs[1:] + theirs[:1])) if len(ours) > 1 else 0
    return fmean(map(_overlap, ours, theirs)) - by_chance


def _folded(text: str) -> str:
    """Of a long text, both ends. An accent is set apart from its letter, so that the letter still matches."""
    half = MOST_CHARACTERS // 2
    return unicodedata.normalize("NFD", text[:half] + text[half:][-half:]).casefold()


def _trigrams(text: str) -> set[str]:
    start = text[:MOST_CHARACTERS].lower()
    return {start[at : at + 3] for at in range(len(start))}


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)
