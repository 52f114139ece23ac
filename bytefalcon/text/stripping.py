"""Taking the accents, capitals or punctuation out of clean text, so that a model can learn to restore them."""

import unicodedata
from collections.abc import Callable, Collection
from functools import lru_cache

import regex

# Marks that people leave out: accents, and the vowel points of Arabic and Hebrew. Other scripts' marks are letters.
_ACCENT = regex.compile(r"[[\u0300-\u036f\u0591-\u05c7\u064b-\u0652\u0670]&&\p{Mn}]", regex.VERSION1)
_OWN_KEYS = "йЙїЇўЎѓЃќЌ"  # Cyrillic letters that only look accented.
_WITH_A_STROKE = regex.compile(r"DOTLESS | WITH (?:STROKE|MIDDLE DOT)$")
_MARK = r"[\p{Terminal_Punctuation}\p{Quotation_Mark}\p{Ps}\p{Pe}\p{Pd}…¿¡]"
_WORD_CHARACTER = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]"
# What belongs to a word or a number stays: the marks of "don't", "well-known", "3.5" and "-4".
_PUNCTUATION = regex.compile(
    rf"(?<={_WORD_CHARACTER})[-'’.](?={_WORD_CHARACTER})(*SKIP)(*FAIL)|(?<=\d)[,:](?=\d)(*SKIP)(*FAIL)"
    rf"|(?:(?<![^\S\n])[^\S\n]*+(?!-\d){_MARK})++[^\S\n]*+",
    regex.VERSION1,
)
_BETWEEN_WORDS = regex.compile(rf"{_WORD_CHARACTER}{{2}}", regex.VERSION1)


def without_accents(text: str) -> str:
    return "".join(map(_unaccented, text))


def without_capitals(text: str) -> str:
    """By itself, `str.lower` makes two characters of a dotted capital I."""
    return text.replace("İ", "i").lower()


def without_punctuation(text: str) -> str:
    def gap(found: regex.Match[str]) -> str:
        """Words that it parted stay apart."""
        neighbours = text[max(found.start() - 1, 0) : found.start()] + text[found.end() : found.end() + 1]
        return " " if found[0] != "".join(found[0].split()) or _BETWEEN_WORDS.match(neighbours) else ""

    return _PUNCTUATION.sub(gap, text)


STRIPPERS: dict[str, Callable[[str], str]] = {
    "accents": without_accents,
    "case": without_capitals,
    "punctuation": without_punctuation,
}


def stripped(text: str, restored: Collection[str]) -> str:
    """Without each of the `restored`, which are keys of `STRIPPERS`."""
    for name in restored:
        text = STRIPPERS[name](text)
    return text


@lru_cache(maxsize=2**16)
def _unaccented(character: str) -> str:
    if character in _OWN_KEYS:
        return character
    if (name := unicodedata.name(character, "")).startswith("LATIN") and _WITH_A_STROKE.search(name):
        try:
            character = unicodedata.lookup(_WITH_A_STROKE.sub("", name))
        except KeyError:
            return character
    parts = unicodedata.normalize("NFD", character)
    return unicodedata.normalize("NFC", _ACCENT.sub("", parts)) if _ACCENT.search(parts) else character
