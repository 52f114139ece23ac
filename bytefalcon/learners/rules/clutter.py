"""Steps that clear away what stands around or within the part that is wanted. Exports carry this file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from .steps import Step, quoted

MOST_WORDS, MOST_SHOWN = 400, 8
MOST_OWN = 1 / 3  # The share of the examples that may need a word which no other example has.
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:['’][\p{L}\p{M}]+)*")
_ASIDE = regex.compile(r" ?(\([^()]*\)|\[[^\[\]]*\])")
_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{M}\p{N}]+")

Examples = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Uncluttered(Step):
    """The first stretch of words that has none of these, and no word with a digit."""

    words: tuple[str, ...]
    memorised: int = 0  # Examples that need a word which no other has.

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.words)

    def __call__(self, text: str) -> str | None:
        stretch = []
        for word in _WORD.finditer(text):
            if not (word[0].casefold() in self._known or _has_digits(word[0])):
                stretch.append(word)
            elif stretch:
                break
        return text[stretch[0].start() : stretch[-1].end()] if stretch else None

    def describe(self, value: str) -> str:
        shown = ", ".join(map(quoted, self.words[:MOST_SHOWN])) + (", …" if len(self.words) > MOST_SHOWN else "")
        return f"the first stretch of {value} that has no digits and no word to pass over ({shown})"

    @property
    def cost(self) -> float:
        return 2.5 + 3 * self.memorised


@dataclass(frozen=True)
class WithoutAsides(Step):
    asides: tuple[str, ...]  # With their brackets. If there are none, all that is in brackets goes.

    def __call__(self, text: str) -> str:
        return _ASIDE.sub(lambda aside: aside[0] if self.asides and aside[1] not in self.asides else "", text).strip()

    def describe(self, value: str) -> str:
        return f"{value} without {' or '.join(map(quoted, self.asides)) or 'what is in brackets'}"

    @property
    def cost(self) -> float:
        return 1.5


def learn_clutter(examples: Examples) -> list[Step]:
    return [step for step in (_learn_words(examples), _learn_asides(examples)) if step]


def _learn_words(examples: Examples) -> Uncluttered | None:
    """Any part of a text can be had by listing the rest, so the list must do for examples that did not add to it."""
    dropped = [_words(text) - _words(output) for text, output in examples]
    kept = set().union(*(_words(text) & _words(output) for text, output in examples))
    uses = Counter(word for words in dropped for word in words - kept if not _has_digits(word))
    if not 1 < len(uses) <= MOST_WORDS:
        return None
    step = Uncluttered(tuple(sorted(uses, key=lambda word: (-uses[word], word))))
    common = Uncluttered(tuple(word for word in step.words if uses[word] > 1))
    explained = [(text, made) for text, output in examples if _bare(made := step(text) or "") == _bare(output)]
    memorised = sum(common(text) != made for text, made in explained)
    is_general = 2 * len(explained) > len(examples) and memorised <= MOST_OWN * len(explained)
    return Uncluttered(step.words, memorised) if is_general else None


def _learn_asides(examples: Examples) -> WithoutAsides | None:
    """One is dropped if the output runs on from what was before it to what was after it."""
    dropped, kept = set[str](), set[str]()
    for text, output in examples:
        for aside in _ASIDE.finditer(text):
            before, inside, after = _bare(text[: aside.start()])[-2:], _bare(aside[1]), _bare(text[aside.end() :])[:2]
            if before + inside + after in _bare(output):
                kept.add(aside[1])
            elif before and after and before + after in _bare(output):
                dropped.add(aside[1])
    if not dropped - kept:
        return None
    return WithoutAsides(() if len(dropped) > 1 and not kept else tuple(sorted(dropped - kept)))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _bare(text: str) -> str:
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def _has_digits(word: str) -> bool:
    return not word.isalpha() and any(map(str.isdecimal, word))
