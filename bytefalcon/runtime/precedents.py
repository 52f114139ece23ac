"""What a corpus's examples do to links, digits and words, and so what a model may do.

A pair is reduced to its acts, each a sort and an item: ("link", "https://a.org") for a link that does not survive,
("word", "please") for a word that is brought in. Where many examples have an item of their own, the next text is
likely to need a new one too (Good 1953), and that sort is free. Otherwise only the examples' own items are allowed.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import regex

from .records import Record, sample, stable_hash

VERSION = 1
SURVEYED, SURVEYED_CHARACTERS = 5000, 1_000_000
FREE_SHARE = 0.005  # Of the records. If fewer need an item of their own, forbidding new ones costs less than this.
FEWEST_TO_LIST = 100  # Records. Fewer cannot show that two or more items are all that there are.
FAMILIAR_SHARE, FEWEST_STRANGE = 0.99, 2  # Of the corpus's own texts; and the fewest unknown words that mark a text.

_NUMERAL = "(?i:zero|oh|one|two|three|four|five|six|seven|eight|nine)"
_TO_ITS_END = r"""[^\s<>"]*[^\s<>".,;:!?)\]'’”»]"""
_SPANS = {  # The first that matches is taken. Each starts at a boundary or is bounded, so a search takes linear time.
    "tag": r"</?[A-Za-z!][^<>]{0,300}>|&#?\w{1,30};",
    "placeholder": r"%(?:\(\w{1,80}\)|\d\$)?\d*(?:\.\d+)?[sdifr]\b|\$?\{\{?[^{}\n]{0,80}\}\}?|\$[A-Za-z_]\w*",
    "link": rf"\]\([^\s()]{{1,2000}}\)|\b(?:[A-Za-z][A-Za-z\d+]*+://|www\.){_TO_ITS_END}",
    "address": r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++|(?<!\w)[@#][^\W\d]\w*+",
    "path": rf"(?<![\w/.~])(?:[~.]{{0,2}}/(?=[^\W\d])|[A-Za-z]:\\|\\\\){_TO_ITS_END}"
    r"|(?<![\w/.-])(?:[\w.-]++/)++[\w-]++\.[A-Za-z]\w*+",
    "timestamp": r"(?<![\w:])\d{1,2}(?::\d\d){1,2}(?:[.,]\d++)?(?!\w)",
    "code": r"`[^`\n]{1,300}`|(?<![\w.])(?:(?:\p{L}\.){2,}+(?!\w)|[^\W\d]\w*+(?:\.[^\W\d]\w*+)++|(?=\w*_)\w++)",
    "number": rf"\b(?=\w*\d)\w++(?:[ .,/-]\d\w*+)*+|\b{_NUMERAL}(?:[ -]{_NUMERAL}\b)++",
    "emoji": r"(?:[\p{Emoji_Presentation}\p{Extended_Pictographic}--[©®™]][\u200d\ufe0f]*+)++",
}
_SPAN = regex.compile("|".join(f"(?P<{sort}>{pattern})" for sort, pattern in _SPANS.items()), regex.VERSION1)
_WORD = regex.compile(r"\p{L}++")
# These run on every text, and `re` is several times as quick as `regex`. Any span but a number has a sign.
_SIGN = re.compile(r"[<&%{$\]@#/\\:`_\x80-\U0010ffff]|\.[A-Za-z]")
_NUMBER = re.compile(rf"\d|\b{_NUMERAL}[ -]")
_ASCII_WORD, _DIGITS = re.compile(r"[A-Za-z]+"), re.compile(r"\d+")
_UNSEEN = regex.compile(r"[\p{M}\p{Cf}]++")
SCRIPT, DIGITS_DROPPED, DIGITS_ADDED = "script", "digits dropped", "digits added"
WORD_SORTS = "name", "word", "respelling"  # From the boldest to bring in.


class Act(NamedTuple):
    sort: str
    item: str

    @property
    def key(self) -> int:
        return stable_hash(*self)


@dataclass(frozen=True)
class Precedents:
    """Items and words are kept as hashes, so that an export does not spell them out."""

    free: frozenset[str]  # Sorts of act.
    allowed: frozenset[int]  # The acts of the other sorts that the examples have.
    scripts: frozenset[str]
    words: frozenset[int]  # Of the examples. Empty if unknown words are usual.
    most_unknown: float  # The share of a text's words, above which it is unlike the examples.

    @classmethod
    def of(cls, records: Iterable[Record], vocabulary: Iterable[str] = ()) -> "Precedents":
        """The words of the `vocabulary` may be brought in as the examples' own may."""
        pairs = [(record.text, record.output) for record in sample(records, SURVEYED, SURVEYED_CHARACTERS)]
        scripts = frozenset(map(script, _WORD.findall(" ".join({c for pair in pairs for c in "".join(pair)}))))
        scripts = scripts or frozenset({"LATIN"})  # Among bare numbers, these letters are units and codes.
        made = [acts(*pair) for pair in pairs]
        uses = Counter(act for acts in made for act in acts)
        novel = Counter(sort for acts in made for sort in {act.sort for act in acts if uses[act] == 1})
        chances = Counter(sort for text, _ in pairs for sort in {span.sort for span in _spans(text)})
        free = frozenset(
            sort
            for sort, count in novel.items()
            if count >= max(2, FREE_SHARE * len(pairs)) or 3 * count >= (chances[sort] or len(pairs))
        )
        if len(pairs) < FEWEST_TO_LIST:
            free |= {sort for sort, items in Counter(act.sort for act in uses).items() if items > 1}
        free |= {DIGITS_DROPPED} if DIGITS_ADDED in free else set()  # Its numbers are computed.
        free |= {milder for at, sort in enumerate(WORD_SORTS) if sort in free for milder in WORD_SORTS[at:]}
        # The sort of a word that is brought in depends on the text around it, so one precedent stands for each.
        brought = [*(act.item for act in uses if act.sort in WORD_SORTS), *_words(" ".join(vocabulary))]
        done = {*uses, *(Act(sort, word) for word in brought for sort in WORD_SORTS)}
        return cls(free, frozenset(act.key for act in done if act.sort not in free), scripts, *_vocabulary(pairs))

    def unprecedented(self, text: str, output: str) -> list[Act]:
        found = [act for act in acts(text, output, self.free) if act.key not in self.allowed]
        if foreign := self._foreign(text):
            found += [Act(SCRIPT, word) for word in Counter(foreign) - Counter(self._foreign(output))]
        return sorted(found)

    def is_unreadable(self, text: str) -> bool:
        """Whether it is all emoji that the examples leave alone, or letters of a script that they lack."""
        if text.isascii() and "LATIN" in self.scripts:
            return False
        if words := _WORD.findall(text):
            return all(self.scripts.isdisjoint(map(script, word)) for word in words)
        return "emoji" not in self.free and {span.sort for span in _spans(text)} == {"emoji"}

    def is_unfamiliar(self, text: str) -> bool:
        if self._foreign(text):
            return True
        if not self.words:
            return False
        words = _words(text)
        unknown = sum(stable_hash(word) not in self.words for word in words)
        return unknown >= FEWEST_STRANGE and unknown > self.most_unknown * len(words)

    def to_json(self) -> dict[str, Any]:
        fields = {name: sorted(value) if isinstance(value, frozenset) else value for name, value in vars(self).items()}
        return {"format_version": VERSION, **fields}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Precedents":
        free, allowed, scripts, words = (frozenset(saved[name]) for name in ("free", "allowed", "scripts", "words"))
        return cls(free, allowed, scripts, words, saved["most_unknown"])

    def _foreign(self, text: str) -> list[str]:
        if text.isascii() and "LATIN" in self.scripts:
            return []
        words = regex.findall(r"\p{L}[\p{L}\p{M}]*+", text)
        return [word for word in words if not self.scripts.issuperset(filter(None, map(script, set(word))))]


def acts(text: str, output: str, passed_over: frozenset[str] = frozenset()) -> set[Act]:
    found = _digit_acts(text, output)
    searched = text != output and ("number" not in passed_over or _SIGN.search(text))
    if searched and (spans := [span for span in _spans(text) if span.sort not in passed_over]):
        found += Counter(spans) - Counter(_spans(output))
    if not passed_over.issuperset(WORD_SORTS) and (after := _words(output)):
        found += _word_acts(_words(text), after)
    return {act for act in found if act.sort not in passed_over}


def digits(text: str) -> list[str]:
    return _DIGITS.findall(text)


@lru_cache(4096)
def script(letter: str) -> str:
    """As its Unicode name begins. Marks and modifier letters belong to none."""
    own = unicodedata.category(letter) in ("Lu", "Ll", "Lt", "Lo") and letter not in "ªºµ"
    return unicodedata.name(letter, "").partition(" ")[0] * own


@lru_cache(2048)  # Each fold and each threshold asks about the same texts.
def _spans(text: str) -> tuple[Act, ...]:
    if not (_SIGN.search(text) or _NUMBER.search(text)):
        return ()
    return tuple(Act(str(match.lastgroup), match[0]) for match in _SPAN.finditer(text))


def _digit_acts(text: str, output: str) -> list[Act]:
    """Runs may be moved, regrouped or padded with zeros. What is left over was dropped or added."""
    before, after = digits(text), digits(output)
    if (old := "".join(before)) == (new := "".join(after)):
        return []
    if old.strip("0") == new.strip("0") != "":
        return [Act(DIGITS_DROPPED, "0")]  # Whichever way: scaling and padding do both.
    readings = []
    for sort, whole, part in (DIGITS_DROPPED, old, new), (DIGITS_ADDED, new, old):
        if part and part in whole:
            readings.append([Act(sort, end) for end in whole.split(part, 1) if end])
    if readings and abs(len(old) - len(new)) == 1:
        return readings[0]
    had, has = (Counter(run.lstrip("0") or "0" for run in side) for side in (before, after))
    by_runs = [Act(DIGITS_DROPPED, run) for run in had - has] + [Act(DIGITS_ADDED, run) for run in has - had]
    return min([by_runs, *readings], key=lambda reading: sum(len(act.item) for act in reading))


def _word_acts(before: dict[str, str], after: dict[str, str]) -> list[Act]:
    """A word that is part of the text, whatever its case and accents, is not brought in."""
    letters = "".join(before)
    if not (brought := [word for word in after if word not in before and word not in letters]):
        return []
    dropped = {pair for word in before.keys() - after.keys() for pair in pairwise(f" {word} ")}

    def sort(word: str) -> str:
        if 2 * sum(pair in dropped for pair in pairwise(f" {word} ")) > len(word):
            return "respelling"
        return "name" if after[word][0].isupper() else "word"

    return [Act(sort(word), word) for word in brought]


def _words(text: str) -> dict[str, str]:
    """Each without its case and accents, and as it is written."""
    if text.isascii():
        return {word.lower(): word for word in _ASCII_WORD.findall(text)}
    bare = _UNSEEN.sub("", unicodedata.normalize("NFKD", text))
    return {word.casefold().replace("ı", "i"): word for word in _WORD.findall(bare)}


def _vocabulary(pairs: Sequence[tuple[str, str]]) -> tuple[frozenset[int], float]:
    """A text is measured against the others, as a new one will be against them all."""
    sides = [(_words(text).keys(), _words(output).keys()) for text, output in pairs]
    uses = Counter(word for text, output in sides for word in text | output)
    shares = sorted(sum(uses[word] == 1 for word in text) / len(text) for text, _ in sides if text)
    most = max(shares[int(FAMILIAR_SHARE * len(shares))], 0.25) if len(shares) >= 50 else 1.0
    return frozenset(map(stable_hash, uses) if most < 1 else ()), round(most, 4)
