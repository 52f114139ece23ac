"""Title Case for names, with the exceptions that the examples and the column show. Exports carry this file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import regex

from ...text.edits import TURKISH, recase
from .steps import Step, quoted

WORD = regex.compile(r"(?<![\p{L}\p{M}\p{N}])[\p{L}\p{M}]+(?:['’][\p{L}\p{M}]+)*")
MOST_EXCEPTIONS = 0.25  # Of the outputs' words. With more, the outputs are not in Title Case.
TYPED_VOTE, COLUMN_VOTE = 3, 2
WORDS_FOR_A_PREFIX, SHARE_FOR_A_PREFIX = 5, 0.9
_INNER_CAPITAL = regex.compile(r"(\p{Lu}?\p{Ll}+)(?:\p{Lu}\p{Ll}+)+(?:['’]\p{Ll})?")
_ELISION = regex.compile(r"^(\p{L}['’])(\p{L}{2,}.*)")
_CONSONANTS = regex.compile(r"[b-df-hj-np-tv-xz]{2,}", regex.IGNORECASE)


@lru_cache(8192)
def titled(word: str) -> str:
    """`O'Leary`, but `Baker's`. A dotted capital or a dotless small i shows that the word is Turkish."""
    if elided := _ELISION.match(word):
        return elided[1].capitalize() + titled(elided[2])
    return recase(word, f"title{TURKISH}") if "İ" in word or "ı" in word else word.capitalize()


@dataclass(frozen=True)
class NameCase(Step):
    spellings: tuple[str, ...] = ()  # Such as `McBride`, `van` and `III`.
    prefixes: tuple[str, ...] = ()  # That a capital follows, such as `Mc`.
    keeps_inner_capitals: bool = True

    @cached_property
    def _spelling(self) -> dict[str, str]:
        return {word.casefold(): word for word in self.spellings}

    def __call__(self, text: str) -> str:
        return WORD.sub(lambda word: self._cased(word[0]), text)

    def _cased(self, word: str) -> str:
        if self.keeps_inner_capitals and _INNER_CAPITAL.fullmatch(word):
            return word
        if spelling := self._spelling.get(word.casefold()):
            return spelling
        plain = titled(word)
        for prefix in self.prefixes:
            if plain.startswith(prefix) and len(plain) > len(prefix) + 1:
                return prefix + titled(plain[len(prefix) :])
        return plain

    def __hash__(self) -> int:
        return hash(len(self.spellings))  # The search hashes steps often, and there may be thousands of spellings.

    def describe(self, value: str) -> str:
        shown = [*(f"{prefix}…" for prefix in self.prefixes), *self.spellings][:3]
        return f"{value} in Title Case" + (f" (but for such as {', '.join(map(quoted, shown))})" if shown else "")

    @property
    def cost(self) -> float:
        return 0.34


def learn_name_case(examples: Sequence[tuple[str, str]], column: Iterable[str]) -> tuple[NameCase, NameCase]:
    """Without the spellings that only one output has, and with them. Only the first is fair to a search."""
    refuted = _refuted_sorts(examples)
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for text in (*column, *(text for text, _ in examples)):
        for word in _deliberate_words(text):
            if _sort(word) not in refuted:
                votes[word.casefold()][word] += COLUMN_VOTE
    typed = [word for _, output in examples for word in WORD.findall(output)]
    if sum(word != titled(word) for word in set(typed)) <= MOST_EXCEPTIONS * len(set(typed)):
        for word in typed:
            votes[word.casefold()][word] += TYPED_VOTE
    winners = dict(map(_winner, votes.values()))
    exceptions = sorted((word for word in winners if word != titled(word)), key=lambda word: (-winners[word], word))
    prefixes, keeps = _prefixes(list(winners)), "inner" not in refuted
    attested = tuple(word for word in exceptions if winners[word] != TYPED_VOTE)
    return NameCase(attested, prefixes, keeps), NameCase(tuple(exceptions), prefixes, keeps)


def _winner(votes: Counter[str]) -> tuple[str, int]:
    """A tie goes to plain Title Case."""
    word = max(sorted(votes), key=lambda word: (votes[word], word == titled(word)))
    return word, votes[word]


@lru_cache(32768)
def _sort(word: str) -> str:
    if word == titled(word):
        return "title"
    if _INNER_CAPITAL.fullmatch(word):
        return "inner"
    return "lower" if word.islower() else "upper" if word.isupper() else ""


@lru_cache(32768)  # Every fold reads the same column.
def _deliberate_words(text: str) -> list[str]:
    """A text in one case says nothing of its words. Nor does a small word at either end, where people are careless."""
    if text.islower() or text.isupper():
        return []
    words = WORD.findall(text)
    ends = 0, len(words) - 1
    return [word for at, word in enumerate(words) if _sort(word) and not (word.islower() and at in ends)]


def _refuted_sorts(examples: Sequence[tuple[str, str]]) -> set[str]:
    """The ways of writing a word that the outputs change at least as often as they keep them."""
    balance = Counter[str]()
    for text, output in examples:
        written = {word.casefold(): word for word in WORD.findall(output)}
        for word in _deliberate_words(text):
            if word.casefold() in written:
                balance[_sort(word)] += 1 if written[word.casefold()] == word else -1
    return {sort for sort, kept in balance.items() if kept <= 0 and sort != "title"}


def _prefixes(words: list[str]) -> tuple[str, ...]:
    """One with no vowel can begin no ordinary word, so a single name shows it."""
    uses = Counter(inner[1] for word in words if word[0].isupper() and (inner := _INNER_CAPITAL.fullmatch(word)))
    found = []
    for prefix, count in sorted(uses.items()):
        is_common = count >= WORDS_FOR_A_PREFIX or _CONSONANTS.fullmatch(prefix)
        if is_common and count >= SHARE_FOR_A_PREFIX * sum(word.startswith(prefix) for word in words):
            found.append(prefix)
    return tuple(found)
