"""A transducer's arrays: hashes of what stands around each character, and of what the decoder has done so far.

There is no alphabet, so any script can be read. Saved transducers depend on every detail here: a change needs a new
model format version. Exports carry this file.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...runtime.records import stable_hash
from ...text.symbols import code_points, symbols
from .actions import DROP, forms

FEATURES, GRAMS, WORDS = 9, slice(4, 7), slice(7, 9)  # The first four say which character it is, and in which task.

_ODD = np.uint64(0x9E3779B97F4A7C15)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)
_LATEST = np.array([0xFFFF << 16 * back for back in range(3)] + [0xFF << 8 * back for back in range(4)], np.uint64)


class Window(NamedTuple):
    instruction: str
    text: str  # With END, if the text ends here.
    first: bool  # Whether the text begins here.


class Read(NamedTuple):
    features: np.ndarray  # [B, T, FEATURES] hashes. Zero on padding.
    mirror: np.ndarray  # [B, T] the order that reverses each row's characters, and leaves its padding last.
    forms: np.ndarray  # [B, T, 4] the symbols that each character can be copied as.


class Characters(NamedTuple):
    """[N] of each. The first four are hashes."""

    itself: np.ndarray
    bare: np.ndarray  # Its small letter, without accents.
    category: np.ndarray
    small: np.ndarray
    in_word: np.ndarray
    is_space: np.ndarray
    forms: np.ndarray  # [N, 4], as in `Read`.


def characters(text: str) -> Characters:
    alphabet, numbers = np.unique(code_points(text), return_inverse=True)
    known = np.array([_character(chr(code)) for code in alphabet.tolist()], np.uint64)
    itself, bare, category, small, in_word, is_space = known.T[:6, numbers].copy()
    return Characters(itself, bare, category, small, in_word > 0, is_space > 0, known[numbers, 6:])


def cuts(text: str, size: int) -> Iterator[tuple[int, int]]:
    """Spans of about equal length and at most `size`, which end after a space where one is near."""
    start, slack = 0, size // 8
    while (left := len(text) - start) > size:
        even = -(-left // -(-left // (size - slack)))
        found = _LAST_SPACE.match(text, start + even // 2, start + even + slack)
        stop = found.end() if found else start + even
        yield start, stop
        start = stop
    yield start, len(text)


def read(windows: Sequence[Window], length: int) -> Read:
    sizes, at = np.array([[len(window.text)] for window in windows]), np.arange(length)
    real = at < sizes
    known = characters("".join(window.text.ljust(length) for window in windows))
    itself, bare, category, small, in_word = (np.where(real, values.reshape(real.shape), 0) for values in known[:5])
    task = np.array(
        [[stable_hash(f"task {window.first}", window.instruction)] for window in windows], np.uint64
    ).repeat(length, 1)

    beside = np.pad(small, ((0, 0), (1, 1)))
    left, right = mix(beside[:, :-2], small), mix(small + 1, beside[:, 2:])
    begins = (in_word == 0) | np.pad(in_word[:, :-1] == 0, ((0, 0), (1, 0)), constant_values=True)
    place = (at - np.maximum.accumulate(at * begins, axis=1)).astype(np.uint64)
    word = np.add.reduceat(mix(small, place).ravel(), np.flatnonzero(begins))[begins.cumsum() - 1].reshape(real.shape)
    columns = itself, bare, category, task, left, right, mix(left, beside[:, 2:]), mix(word, _ODD), mix(word, place)
    features = _signed(np.stack(columns, axis=-1)) * real[..., None]
    return Read(features, np.where(real, sizes - 1 - at, at), known.forms.reshape(*real.shape, -1))


def history(done: np.ndarray, written: np.ndarray) -> np.ndarray:
    """[M, 7] hashes of the last three actions and the last four symbols written, from [M] of each, packed."""
    latest = np.stack([done, written], axis=1).repeat([3, 4], axis=1) & _LATEST
    return _signed(mix(latest, np.arange(len(_LATEST), dtype=np.uint64)))


def preceding(values: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """[..., U]: the 64 bits that would precede each value, were a row's values written out one after another.

    Stretches of doubling length are joined, which takes log U steps at most where the beam search takes U.
    """
    values, bits, reach = values.copy(), bits.copy(), 1
    while reach < values.shape[-1] and bits[..., reach:].min() < 64:
        values[..., reach:] |= values[..., :-reach] << bits[..., reach:]
        bits[..., reach:] += bits[..., :-reach].copy()
        reach *= 2
    return np.concatenate([np.zeros_like(values[..., :1]), values[..., :-1]], axis=-1)


def mix(first: np.ndarray, second: np.ndarray | np.uint64) -> np.ndarray:
    """A hash of two unsigned 64-bit numbers."""
    mixed = (first * _ODD + second + 1) * _ODD
    return mixed ^ mixed >> 29


def _signed(hashes: np.ndarray) -> np.ndarray:
    """As indices, which torch and ONNX want signed."""
    return (hashes & 2**48 - 1).astype(np.int64)


@lru_cache(maxsize=2**16)
def _character(character: str) -> tuple[int, ...]:
    """Its row of `Characters`."""
    category, small = unicodedata.category(character), character.lower()
    bare = unicodedata.normalize("NFKD", small)[:1]
    hashes = (
        stable_hash("character", character),
        stable_hash("bare", bare),
        stable_hash(category, str(bare == small)),
        stable_hash("", small),
    )
    return *hashes, category[0] in "LMN", character.isspace(), *symbols("".join(forms(character)[:DROP])).tolist()
