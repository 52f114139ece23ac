"""Making a word model, from a corpus's outputs, the user's words, and the list of their language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from bytefalcon.text.edits import words_of
from bytefalcon.words.bigrams import BigramModel
from bytefalcon.words.frequencies import REAL, Frequencies, word_keys
from bytefalcon.words.languages import list_for
from bytefalcon.words.model import WordModel, is_word
from bytefalcon.words.spelling import Spelling
from bytefalcon.words.weighing import prior_weights

TRUSTED = 5000  # Words. So many of the user's own count for half as much as the language's list.
TELLING = 2000  # The commonest words, by which the language is told.
MOST_RUNNING = 200_000  # Words of the user's clean text, to count which follow which.


class _Counted(NamedTuple):
    running: list[list[str]]  # Each text's words and marks, and an empty one for its end.
    uses: Counter[str]  # Of words in lower case.
    keys: np.ndarray  # Of those.
    spelling: Spelling


def word_model(outputs: Sequence[str], listed: tuple[str, ...] = ()) -> WordModel:
    """`listed` are the lines of the user's list, or of their clean text."""
    own, given = _counted(outputs), _counted_list(listed)
    found = list_for(dict((own.uses or given.uses).most_common(TELLING)))
    total = own.uses.total() + given.uses.total() + (TRUSTED if found else 0)
    sources = [(part.keys, (np.fromiter(part.uses.values(), float) / total).clip(REAL)) for part in (own, given)]
    spelling, language = given.spelling.beside(own.spelling), found.language if found else ""
    if found:
        sources.append((found.keys, found.frequencies))
        spelling = found.spelling.beside(spelling)
    bigrams = BigramModel.of(own.running + given.running)
    return WordModel(Frequencies.of(sources), bigrams, spelling, language, prior_weights(language))


def _counted(texts: Iterable[str]) -> _Counted:
    running = [[*words_of(text), ""] for text in texts]
    uses = Counter(word.casefold() for word in chain.from_iterable(running) if is_word(word))
    return _Counted(running, uses, word_keys(list(uses)), Spelling.of(list(uses)))


@lru_cache(maxsize=1)  # Every fold is given the same.
def _counted_list(lines: tuple[str, ...]) -> _Counted:
    """A word on a line of its own says nothing of what follows it."""
    counted = _counted(lines)
    running = [words for words in counted.running if len(words) > 2]
    return counted._replace(running=running[: np.searchsorted(np.cumsum(list(map(len, running))), MOST_RUNNING) + 1])
