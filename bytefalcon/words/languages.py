"""The lists of `wordfreq` (Speer 2022), and which of their languages some words are in. Nothing is downloaded."""

import gzip
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from bytefalcon.words.frequencies import REAL, word_keys
from bytefalcon.words.spelling import Spelling

COMMON, RARE = 400, 720  # Centibels below a frequency of one: the words that tell a language, and the last to be kept.
LEAST_SHARE = 0.6  # Of the words, that a language's list must have.
SHORTEST_MEAN = 2.5  # Characters. Every list has all the letters, so words that short are no sign of a language.


class LanguageList(NamedTuple):
    language: str
    keys: np.ndarray  # Sorted.
    frequencies: np.ndarray
    spelling: Spelling


def credit(language: str) -> str:
    return (
        f"Its word model holds hashes and frequencies of the `{language}` list of wordfreq, by Robyn Speer "
        "(https://github.com/rspeer/wordfreq, which names the list's sources). They stay under CC BY-SA 4.0 "
        "(https://creativecommons.org/licenses/by-sa/4.0/)."
    )


def list_for(uses: Mapping[str, int]) -> LanguageList | None:
    """For words in lower case, with how often each is used."""
    total = sum(uses.values())
    if not total or sum(len(word) * count for word, count in uses.items()) < SHORTEST_MEAN * total:
        return None
    common = _common_words()
    language = max(common, key=lambda language: sum(uses[word] * len(word) for word in common[language] & uses.keys()))
    found = _word_list(language)
    keys = word_keys(list(uses))
    listed = (found.keys[np.searchsorted(found.keys, keys) % len(found.keys)] == keys) @ np.array(list(uses.values()))
    return found if listed >= LEAST_SHARE * total else None


@cache
def _common_words() -> dict[str, set[str]]:
    return {
        language: {word for band in islice(_bands(path), COMMON) for word in band}
        for language, path in sorted(_paths("small").items())
    }


@cache
def _word_list(language: str) -> LanguageList:
    bands = list(islice(_bands(_paths("best")[language]), RARE))
    frequencies = 10 ** (-np.arange(len(bands)) / 100)
    keys = word_keys([word for band in bands for word in band])
    real = [word for band in bands[: np.count_nonzero(frequencies >= REAL)] for word in band]
    order = np.argsort(keys)
    return LanguageList(language, keys[order], frequencies.repeat(list(map(len, bands)))[order], Spelling.of(real))


def _paths(size: str) -> dict[str, str]:
    from wordfreq import available_languages

    return available_languages(size)


def _bands(path: str) -> Iterator[list[str]]:
    """The words of each frequency, a centibel apart, in the format that `wordfreq.read_cBpack` documents.

    That function reads a file to its end, which takes seconds for all the languages.
    """
    from msgpack import Unpacker

    with gzip.open(path) as file:
        unpacker = Unpacker(file, read_size=2**14)
        unpacker.read_array_header()
        unpacker.skip()  # The format's name and version.
        yield from unpacker
