"""The aspects in which a row can be new: the words that are left out, its alphabet, its shapes and its numbers."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

import regex

from .differences import are_alike
from .shapes import digit_layout, layout, marks, shape, word_shapes

_WORD, _ASCII_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+"), re.compile("[A-Za-z]+")
_NUMBER, _PLAIN = re.compile(r"(?<!\d)\d{1,18}(?!\d)"), re.compile("[A-Za-z0-9]+")
_CODE = re.compile(r"\b(?=[A-Za-z\d]*?(?:[A-Za-z]\d++[A-Za-z]|\d[A-Za-z]++\d))[A-Za-z\d]{1,40}+")  # Such as `7GK34NMG`.

Values = dict[str, str]  # Each as it is compared, and as the row has it.


class Aspect(NamedTuple):
    values: Callable[[str, str], Values]  # Of a text and its result.
    none_had: str  # The reason, with a place for the value,
    all_had: str = ""  # and the same where the examples have so few values that they can be listed.
    by_shape: bool = True  # Whether it follows from the shapes of the text and the result.
    of_text: bool = False  # Whether it is of the text alone, and so is no news in one that is like the outputs.
    of_form: bool = False  # Whether it is no news in a result that is written as the column's clean rows are.


def words(text: str) -> list[str]:
    return _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(text)


def numbers(text: str, result: str) -> Iterator[tuple[str, str]]:
    """Those that the result leaves out and those that it works out, each with its role and length."""
    had, has = _NUMBER.findall(text), _NUMBER.findall(result)
    before, after = "".join(had), "".join(has)
    if before == after:
        return
    for number in _NUMBER.findall(_CODE.sub("", text)):
        if number not in after:
            yield f"left out {len(number)}", number
    for number in has:
        if number not in before and not any(_is_made_of(number, own) for own in had):
            yield f"worked out {len(number)}", number


def _is_made_of(number: str, own: str) -> bool:
    return (len(own) > 2 and own in number) or own.lstrip("0") == number.lstrip("0")


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).casefold()


def _ignored_words(text: str, result: str) -> Values:
    """A word that the result only spells anew has been read."""
    kept = _folded(result)
    gone = {folded: word for word in words(text) if (folded := _folded(word)) not in kept}
    if not gone:
        return gone
    if (plain := _CODE.sub(" ", text)) != text:
        return _ignored_words(plain, result)
    written = set(words(kept)).difference(words(_folded(text)))
    return {folded: word for folded, word in gone.items() if not any(are_alike(folded, new) for new in written)}


def _alphabet(text: str, result: str) -> Values:
    """Beyond ASCII's letters and digits."""
    return {character.lower(): character for character in _PLAIN.sub("", result)}


def _marks(text: str, result: str) -> Values:
    return {mark: mark for mark in sorted(marks(shape(text)))}


def _word_at(end: int) -> Callable[[str, str], Values]:
    return lambda text, result: {word.casefold(): word for word in words(result)[end:][:1]}


def _word_shapes(text: str) -> Values:
    return dict(zip(word_shapes(shape(text)), _WORD.findall(text), strict=False))


def _whole(describe: Callable[[str], str], text: str) -> Values:
    return {(value := describe(shape(text))): value.replace("a", "abc")}


IGNORED_WORDS, ALPHABET, MARKS = "ignored words", "alphabet", "marks"
_TEXT_LIKE, _RESULT_LIKE = "no example looks like {}", "no example's output looks like {}"
ASPECTS = {  # The first that has something new gives the reason.
    IGNORED_WORDS: Aspect(
        _ignored_words, "no example had {}, which is left out", "every example had {}; this has {}", by_shape=False
    ),
    ALPHABET: Aspect(_alphabet, "no example's output has {}", by_shape=False),
    "last word": Aspect(
        _word_at(-1), "no example ends in {}", "every example ended in {}; this ends in {}", by_shape=False
    ),
    "first word": Aspect(
        _word_at(0), "no example begins with {}", "every example began with {}; this has {}", by_shape=False
    ),
    MARKS: Aspect(_marks, "no example had {}", of_text=True),
    "word shapes": Aspect(
        lambda text, _: _word_shapes(text), "no example had a word like {}", of_text=True, of_form=True
    ),
    "result's word shapes": Aspect(
        lambda _, result: _word_shapes(result), "no example's output has a word like {}", of_form=True
    ),
    "result's layout": Aspect(lambda _, result: _whole(layout, result), _RESULT_LIKE, of_form=True),
    "result's digits": Aspect(lambda _, result: _whole(digit_layout, result), _RESULT_LIKE, of_form=True),
    "layout": Aspect(lambda text, _: _whole(layout, text), _TEXT_LIKE, of_text=True),
    "digits": Aspect(lambda text, _: _whole(digit_layout, text), _TEXT_LIKE, of_text=True),
}
