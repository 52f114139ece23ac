"""Which letters are vowels, in any alphabet: they and the consonants tend to take turns (Sukhotin 1962)."""

from collections.abc import Sequence

import numpy as np

from bytefalcon.learners.transducer.features import characters

MOST_LETTERS = 100


def find_vowels(texts: Sequence[str]) -> list[int]:
    """As hashes of bare letters. The letters are split in two by the spectrum of their graph of neighbours."""
    known = characters(" ".join(texts) + " ")
    letters, numbers = np.unique(known.bare, return_inverse=True)
    if not 2 < len(letters) <= MOST_LETTERS:
        return []
    touch = known.in_word[:-1] & known.in_word[1:] & (numbers[:-1] != numbers[1:])
    beside = np.zeros((len(letters), len(letters)))
    np.add.at(beside, (numbers[:-1][touch], numbers[1:][touch]), 1)
    beside += beside.T
    scale = (beside.sum(1) + beside.sum() / len(letters) + 1) ** -0.5
    side = np.linalg.eigh(beside * scale * scale[:, None])[1][:, 0].round(9)
    return letters[side * side[np.abs(side).argmax()] > 0].tolist()
