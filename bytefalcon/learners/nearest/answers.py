"""The known answers of a column, and which of them a text is meant for. Exports carry this file.

A text is compared by its key: its words without case, accents, marks or the words that say nothing, run together.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import regex
from rapidfuzz.distance import OSA, Indel

from ...runtime.proposals import (
    LIKELY_TYPO,
    UNTAUGHT,
    Part,
    Proposal,
    Propose,
    RunNetwork,
    propose_by_instruction,
)
from .index import Index

NO_ANSWER, OWN_ANSWER = "it is like no known answer", "no example has this answer"
SURE, DOUBTFUL = 0.95, 0.55
LONGEST_TEXT, MOST_WORDS = 300, 24
LETTERS_FOR_AN_EDIT = 4  # A shorter key must match exactly.
MOST_KEPT = 0.6  # Of a lone word's letters, in a short form. `Niger` is not short for `Nigeria`.
SMALL_WORD = 3  # Letters.
BEYOND_REACH = 0.88  # How alike two keys must be, if they are further apart than any typo in the examples.
MOST_SHORTENED = 2000  # Answers. Among more, nearly any text is short for one.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[+#]+(?![\p{L}\p{N}])|[.,]\d+)?|(?<!\w)-(?=\d)")
_ACCENT, _NOT_A_DIGIT = regex.compile(r"(?<=[a-z])\p{Mn}+|['’]"), regex.compile(r"[^\d+#-]")
_SETS = "noise", "likely_noise", "untaught"


class Match(NamedTuple):
    answer: str
    doubt: str = ""


@lru_cache(1 << 17)
def words_of(text: str) -> tuple[str, ...]:
    """`C++`, `1.5` and the sign of `-5` keep the marks that make them what they are."""
    return tuple(_WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))))


def has_digits(word: str) -> bool:
    return any(map(str.isdecimal, word))


def is_typo(key: str, known: str, reach: int) -> bool:
    """Numbers that differ are other numbers."""
    edits = min(reach, max(len(key), len(known)) // LETTERS_FOR_AN_EDIT)
    return OSA.distance(key, known, score_cutoff=edits) <= edits and _digits(key) == _digits(known)


def is_short_for(key: str, words: Sequence[str]) -> bool:
    """Whether it has the first letter of each word, and some of the others in order. A small word may be left out."""
    reached = {0}
    for word in words:
        within = {at + 1 for at in reached if key[at : at + 1] == word[0]}
        for letter in word[1:]:
            within |= {at + 1 for at in within if key[at : at + 1] == letter}
        if not (reached := within | reached if len(word) <= SMALL_WORD and len(words) > 2 else within):
            return False
    return len(key) > 1 and len(key) in reached


def _main_words(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted(word for word in words if len(word) > SMALL_WORD or has_digits(word)))


def _digits(key: str) -> str:
    return _NOT_A_DIGIT.sub("", key)


@dataclass
class Answers:
    """For one instruction."""

    spellings: dict[str, Match | None] = field(default_factory=dict)  # By key. None is a value with no known answer.
    listed: Sequence[str] = ()  # The user's right values.
    noise: frozenset[str] = frozenset()  # Words that say nothing, such as "inc".
    likely_noise: frozenset[str] = frozenset()  # The same, where only the column shows it.
    ignores_numbers: bool = False
    reach: int = 1  # The most edits in a typo of the examples.
    ignores_other_words: bool = False  # Whether the examples often have words of their own around an answer.
    shortens: bool = False  # Whether any example is short for its answer,
    trusts_short_forms: bool = False  # and whether several are, and for no other answer.
    untaught: frozenset[str] = frozenset()  # The keys of values that many rows have, and no example.
    telltales: dict[str, Match] = field(default_factory=dict)  # Words that came with only one answer.

    def propose(self, text: str) -> Proposal:
        if not text.strip():
            return Proposal([Part(text, text, 1.0)])
        if match := self.match(text) if len(text) <= LONGEST_TEXT else None:
            return Proposal([Part(text, match.answer, DOUBTFUL if match.doubt else SURE)], match.doubt)
        return Proposal([Part(text, text, 0.0)], UNTAUGHT if "".join(self.core(text)) in self.untaught else NO_ANSWER)

    def match(self, text: str) -> Match | None:
        if text.strip() in self._right_values:
            return Match(text.strip())
        core = self.core(text)
        if (key := "".join(core)) in self._known:
            return self._known[key]
        return self.resembling(key) or self.guess(core)

    def core(self, text: str) -> list[str]:
        words = words_of(text)
        return [word for word in words if word not in self.noise and not (self.ignores_numbers and has_digits(word))]

    def resembling(self, key: str) -> Match | None:
        """The one answer that is fewest edits away."""
        if not (near := self._typos_of(key, 1) or self._typos_of(key, self.reach + 1)):
            return None
        fewest, known = near[0]
        first, *others = dict.fromkeys(self._known[other] for edits, other in near if edits == fewest)
        if not first:
            return None
        if rival := next((other for other in others if other and other.answer != first.answer), None):
            return Match(first.answer, f'it is as near to "{rival.answer}"')
        if first.doubt == OWN_ANSWER:
            return Match(first.answer, LIKELY_TYPO)
        if fewest <= self.reach:
            return first
        is_close = self.listed or Indel.normalized_similarity(key, known) >= BEYOND_REACH
        return Match(first.answer, f"it is {fewest} edits from this answer") if is_close else None

    def _typos_of(self, key: str, reach: int) -> list[tuple[int, str]]:
        """The keys that it may be a typo of, each with its distance, the nearest first."""
        near = {known: edits for index in self._indexes for known, edits in index.within(key, reach).items()}
        return sorted((edits, known) for known, edits in near.items() if is_typo(key, known, reach))

    def guess(self, core: Sequence[str]) -> Match | None:
        """For a text that is no typo of an answer."""
        for found in self._contained(core), self._reordered(core), self._shortened("".join(core)), self._told(core):
            if matches := list(found):
                return min(matches) if len({match.answer for match in matches}) == 1 else None
        return None

    def _contained(self, core: Sequence[str]) -> Iterator[Match]:
        """The longest runs of its words that are an answer, if the words around them can be passed over."""
        for length in range(min(len(core), MOST_WORDS) - 1, 0, -1):
            found = []
            for start in range(len(core) - length + 1):
                key, others = "".join(core[start : start + length]), [*core[:start], *core[start + length :]]
                unknown = [word for word in others if not any(is_typo(word, noise, 1) for noise in self.noise)]
                is_passed_over = self.ignores_other_words or not unknown
                if (is_passed_over or self.likely_noise.issuperset(unknown)) and (match := self._exact_or_near(key)):
                    found.append(match if is_passed_over else Match(match.answer, f'no example had "{unknown[0]}"'))
            if found:
                yield from found
                return

    def _exact_or_near(self, key: str) -> Match | None:
        """Among many other words, one that is nearly an answer is likelier to be another word."""
        return self._known.get(key) or (None if self.ignores_other_words else self.resembling(key))

    def _reordered(self, core: Sequence[str]) -> Iterator[Match]:
        for answer in self._by_main_words.get(_main_words(core), ()):
            yield Match(answer, "it has this answer's main words, but not as an example had them")

    def _shortened(self, key: str) -> Iterator[Match]:
        for answer in self._answers if self.shortens else ():
            words = words_of(answer)
            if is_short_for(key, words) and (len(words) > 1 or len(key) <= MOST_KEPT * len(words[0])):
                is_sure = self.trusts_short_forms and len(key) > 2 and len(words) > 1
                yield Match(answer, "" if is_sure else "it is taken to be short for this answer")

    def _told(self, core: Sequence[str]) -> Iterator[Match]:
        return (self.telltales[word] for word in core if word in self.telltales)

    @cached_property
    def _known(self) -> dict[str, Match | None]:
        return _by_key(tuple(self.listed)) | self.spellings

    @cached_property
    def _indexes(self) -> tuple[Index, Index]:
        return Index(self.spellings), _index(tuple(self.listed))

    @cached_property
    def _right_values(self) -> frozenset[str]:
        return frozenset(self.listed)

    @cached_property
    def _answers(self) -> list[str]:
        """Those that may be guessed from a short form, or from their words."""
        if len(self.listed) > MOST_SHORTENED:
            return []
        answers = sorted({match.answer for match in self._known.values() if match and not match.doubt})
        return answers if len(answers) <= MOST_SHORTENED else []

    @cached_property
    def _by_main_words(self) -> dict[tuple[str, ...], list[str]]:
        found = defaultdict(list)
        for answer in self._answers:
            if len(words := _main_words(words_of(answer))) > 1:
                found[words].append(answer)
        return found

    def to_json(self) -> dict[str, Any]:
        """Without the list, which all instructions share."""
        plain = (
            "spellings",
            "ignores_numbers",
            "reach",
            "ignores_other_words",
            "shortens",
            "trusts_short_forms",
            "telltales",
        )
        sets = {name: sorted(getattr(self, name)) for name in _SETS}
        return {name: getattr(self, name) for name in plain} | sets

    @classmethod
    def from_json(cls, saved: dict[str, Any], listed: Sequence[str]) -> "Answers":
        values: dict[str, Any] = saved | {name: frozenset(saved[name]) for name in _SETS}
        for name in "spellings", "telltales":
            values[name] = {key: match and Match(*match) for key, match in saved[name].items()}
        return cls(**values, listed=listed)


@lru_cache(1)  # Every fold has the same list.
def _by_key(listed: tuple[str, ...]) -> dict[str, Match | None]:
    found: dict[str, Match | None] = {}
    for value in listed:
        if key := "".join(words_of(value)):
            earlier = found.get(key)
            found[key] = Match(earlier.answer, f'the list also has "{value}"') if earlier else Match(value)
    return found


@lru_cache(1)
def _index(listed: tuple[str, ...]) -> Index:
    return Index(_by_key(listed))


def read_answers(saved: dict[str, Any]) -> dict[str, Answers]:
    return {instruction: Answers.from_json(own, saved["listed"]) for instruction, own in saved["answers"].items()}


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    answers = read_answers(facts)
    return lambda pairs: propose_by_instruction(answers, pairs)
