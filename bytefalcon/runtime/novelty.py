"""Doubt from what is new in a row. A model that was right on twenty examples says nothing of a row unlike all twenty.

A row is looked at in several aspects, such as the words that the result leaves out. Where examples seldom brought a
value of their own, the next row is unlikely to (Good 1953), so a new value there is a reason to look at it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from .aspects import ALPHABET, ASPECTS, IGNORED_WORDS, MARKS, Values, numbers, words
from .records import Record, sample, stable_hash
from .shapes import digit_layout, form, layout, pattern, shape

VERSION = 1
SURVEYED, SURVEYED_CHARACTERS = 2000, 200_000
FEWEST = 3  # Examples, to show that something always holds. A value that fewer have is never spelt out in a file.
MOST_NOVEL = 0.25  # The share of examples with a value of their own, above which a new value is no news.
FEW_VALUES, MOST_LISTED = 12, 4
LONGEST_NAMED = 30  # Characters.
DISPUTED = "no example settles this: leaving one out changes the result"
SHARED, RANGE, UNCHANGED = "shared words", "ranges", "unchanged"  # Three more aspects, which are no sets of values.
_SETS = "clean", "forms", "harmless", "disputed"

Pairs = Sequence[tuple[str, str]]  # Of a text and its output.

_hash = lru_cache(1 << 14)(stable_hash)  # Rows share their words and shapes.


class _Verdict(NamedTuple):
    """What holds for every row whose text and result have the same shapes."""

    aspects: list[str]  # Those in which it may be new.
    is_clean: bool
    has_plain_marks: bool  # If so, only a character beyond ASCII can be new in its result.


@dataclass
class Novelty:
    known: dict[str, frozenset[int]]  # By aspect, hashes of the examples' values. Only where new ones are rare.
    listed: dict[str, list[str]]  # The values themselves, where they are few and each is common.
    shared: dict[str, bool]  # The words that every text has, and whether every output keeps them.
    ranges: dict[str, tuple[int, int]]  # By role and length.
    always_changes: bool
    clean: frozenset[int]  # The patterns of outputs, where no text that was changed is laid out so.
    forms: frozenset[int] = frozenset()  # Of the column's rows that are clean already.
    harmless: frozenset[str] = frozenset()  # The aspects in which held-out records were new, and right all the same.
    disputed: frozenset[int] = frozenset()  # Texts on which the folds' models disagree, and layouts of such texts.
    _by_shapes: dict[tuple[str, str, bool], _Verdict] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(
        cls, records: Iterable[Record], aspects: Collection[str] = ASPECTS, vocabulary: Iterable[str] = ()
    ) -> "Novelty | None":
        """A word of the `vocabulary` is read, even where it does not reach the result."""
        pairs = [(text, output) for _, text, output in sample(records, SURVEYED, SURVEYED_CHARACTERS) if text.strip()]
        if len(pairs) < FEWEST:
            return None
        known, listed = {}, {}
        for name, rows in zip(ASPECTS, zip(*(_survey(*pair) for pair in pairs), strict=True), strict=True):
            uses = Counter(value for row in rows for value in row)
            novel = sum(any(uses[value] == 1 for value in row) for row in rows)
            if name in aspects and novel <= MOST_NOVEL * len(rows) and len(uses) <= max(len(rows), FEW_VALUES):
                known[name] = frozenset(map(stable_hash, uses))
                if ASPECTS[name].all_had and all(rows) and len(uses) <= MOST_LISTED and min(uses.values()) >= FEWEST:
                    listed[name] = sorted({value: shown for row in rows for value, shown in row.items()}.values())
        if IGNORED_WORDS in known:
            known[IGNORED_WORDS] |= set(map(stable_hash, ASPECTS[IGNORED_WORDS].values(" ".join(vocabulary), "")))
        changed = {layout(shape(text)) for text, output in pairs if text != output}
        outputs = {shape(output) for _, output in pairs}
        clean = frozenset(stable_hash(pattern(own)) for own in outputs if layout(own) not in changed)
        always_changes = all(text != output for text, output in pairs)
        return cls(known, listed, _shared_words(pairs), _ranges(pairs), always_changes, clean)

    def heed_clean_rows(self, texts: Sequence[str]) -> None:
        """What several rows of the column are already written like, such as `Ann O'Shea`, is no news in a result."""
        self._by_shapes.clear()
        uses = Counter(form(shape(text)) for text in texts)
        self.forms = frozenset(stable_hash(own) for own, count in uses.items() if count >= FEWEST)
        for name in self.known.keys() & {ALPHABET, MARKS}:
            uses = Counter(value for text in texts for value in ASPECTS[name].values(text, text))
            self.known[name] |= {stable_hash(value) for value, count in uses.items() if count >= FEWEST}

    def doubt(self, text: str, result: str) -> str:
        for aspect, reason in self.news(text, result):
            if aspect not in self.harmless:
                return reason
        if self.disputed and not self.disputed.isdisjoint(dispute_keys(text)):
            return DISPUTED
        return ""

    def news(self, text: str, result: str) -> Iterator[tuple[str, str]]:
        """Each aspect in which a row is new, with the reason."""
        if not text.strip():
            return
        key = shape(text), shape(result), text == result
        if not (verdict := self._by_shapes.get(key)):
            verdict = self._verdict(text, result)
            if len(self._by_shapes) < SURVEYED:
                self._by_shapes[key] = verdict
        for name in verdict.aspects:
            if name != ALPHABET or not (verdict.has_plain_marks and result.isascii()):
                yield from ((name, self._reason(name, shown)) for shown in self._new(name, text, result)[:1])
        if not verdict.is_clean:
            yield from self._other_news(text, result)

    def _verdict(self, text: str, result: str) -> _Verdict:
        own, made = shape(text), shape(result)
        is_usual = _hash(form(made)) in self.forms
        is_clean = text == result and (is_usual or _hash(pattern(own)) in self.clean)
        is_familiar = is_clean or (is_usual and digit_layout(own) == digit_layout(made))
        has_letters = not {"a", "A"}.isdisjoint(own + made)
        open_aspects = []
        for name in self.known:
            aspect = ASPECTS[name]
            if (aspect.of_text and is_familiar) or (aspect.of_form and is_usual):
                continue
            if self._new(name, text, result) if aspect.by_shape else has_letters or name == ALPHABET:
                open_aspects.append(name)
        has_plain_marks = ALPHABET in self.known and not self._new(ALPHABET, text, result)
        return _Verdict(open_aspects, is_clean, has_plain_marks)

    def _new(self, name: str, text: str, result: str) -> list[str]:
        values, known = ASPECTS[name].values(text, result), self.known[name]
        return [shown for value, shown in values.items() if _hash(value) not in known]

    def _other_news(self, text: str, result: str) -> Iterator[tuple[str, str]]:
        for word, is_kept in self.shared.items():
            if not _has(text, word) and (_has(result, word) or not is_kept):
                yield SHARED, f"every example had {_quoted(word)}; this does not"
        for role, number in numbers(text, result) if self.ranges else ():
            low, high = self.ranges.get(role, (0, 10**18))
            if not 2 * low - high <= int(number) <= 2 * high - low:
                usual = str(low).zfill(len(number)) if low == high else f"{low} to {high}"
                yield RANGE, f"every example had {usual} where this has {number}"
        if self.always_changes and text == result:
            yield UNCHANGED, "every example was changed; this is not"

    def _reason(self, name: str, value: str) -> str:
        if name in self.listed:
            return ASPECTS[name].all_had.format(" or ".join(map(_quoted, self.listed[name])), _quoted(value))
        return ASPECTS[name].none_had.format(_quoted(value))

    def to_json(self) -> dict[str, Any]:
        sets = {name: sorted(getattr(self, name)) for name in _SETS}
        plain = {name: getattr(self, name) for name in ("listed", "shared", "ranges", "always_changes")}
        known = {name: sorted(values) for name, values in self.known.items()}
        return {"format_version": VERSION, "known": known, **plain, **sets}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Novelty":
        known = {name: frozenset(saved["known"][name]) for name in ASPECTS if name in saved["known"]}
        ranges = {role: (low, high) for role, (low, high) in saved["ranges"].items()}
        sets: dict[str, Any] = {name: frozenset(saved[name]) for name in _SETS}
        return cls(known, saved["listed"], saved["shared"], ranges, saved["always_changes"], **sets)


def dispute_keys(text: str) -> tuple[int, int]:
    """Of a text, and of its layout."""
    return stable_hash("text", text), _hash("layout", digit_layout(shape(text)))


@lru_cache(1024)  # Every fold surveys the same records.
def _survey(text: str, output: str) -> list[Values]:
    return [aspect.values(text, output) for aspect in ASPECTS.values()]


def _has(text: str, word: str) -> bool:
    return word.casefold() in words(text.casefold())


def _shared_words(pairs: Pairs) -> dict[str, bool]:
    shared = [word for word in dict.fromkeys(words(pairs[0][0])) if all(_has(text, word) for text, _ in pairs)]
    return {word: all(_has(output, word) for _, output in pairs) for word in shared}


def _ranges(pairs: Pairs) -> dict[str, tuple[int, int]]:
    """Only those that some number of that length could fall well outside."""
    found = defaultdict(list)
    for pair in pairs:
        for role, number in numbers(*pair):
            found[role].append(number)
    ranges = {}
    for role, same_length in found.items():
        low, high = min(map(int, same_length)), max(map(int, same_length))
        if len(same_length) >= 2 * FEWEST and (2 * low > high or 2 * high < 10 ** len(same_length[0])):
            ranges[role] = low, high
    return ranges


def _quoted(value: str) -> str:
    return f'"{value[:LONGEST_NAMED]}{"…" if len(value) > LONGEST_NAMED else ""}"'
