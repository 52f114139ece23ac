"""Small tables, learned from all the examples at once: of words that are replaced, and of whole values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex
from rapidfuzz.distance import Indel

from bytefalcon.learners.rules.program import Evaluator, Piece
from bytefalcon.learners.rules.replacing import Replace, in_case_of
from bytefalcon.learners.rules.space import Example
from bytefalcon.learners.rules.steps import PIECE, Cut, Step, Translate

MOST_WORDS, MOST_VALUES = 60, 300
USUALLY = 0.85
_WORD = regex.compile(r"[\p{L}\p{M}]+|\d+")


def word_tables(examples: Sequence[Example]) -> list[Replace]:
    """One that replaces its words anywhere, and one that heeds their place, if the examples allow that too."""
    anywhere = _replaced_words(examples)
    tables = [Replace(tuple(anywhere.items()))] if anywhere else []
    at_end, rest = _replaced_at(-1, examples)
    at_start, rest = _replaced_at(0, rest)
    if at_start or at_end:
        words = _replaced_words(rest)
        words |= {old: new for old, new in anywhere.items() if old not in at_start | at_end | words}
        ends = [{old: new for old, new in table.items() if words.get(old) != new} for table in (at_start, at_end)]
        placed = Replace(tuple(words.items()), at_start=tuple(ends[0].items()), at_end=tuple(ends[1].items()))
        is_shown = not words or any(anywhere.get(old) != new for table in ends for old, new in table.items())
        tables += [placed] if is_shown and any(ends) else []
    return [replace(table, keeps_case=_keeps_case(table, examples)) for table in tables]


def _replaced_at(end: int, examples: Sequence[Example]) -> tuple[dict[str, str], list[Example]]:
    """The first or last words that are nearly always replaced there, and the examples without those."""
    pairs = [[next(iter(_WORD.findall(side)[end:]), "") for side in example] for example in examples]
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for (old, new), (text, _) in zip(pairs, examples, strict=True):
        is_moved = new.casefold() in _WORD.findall(text.casefold()) and new.casefold() != old.casefold()
        uses[old.casefold()][new if old.isalpha() and new.isalpha() and not is_moved else old] += 1
    table = {}
    for old, counts in sorted(uses.items()):
        new = max(sorted(counts), key=counts.__getitem__)
        agreeing = sum(count for other, count in counts.items() if other.casefold() == new.casefold())
        if new.casefold() != old and agreeing >= USUALLY * counts.total():
            table[old] = new
    if len(table) > min(MOST_WORDS, 4 * sum(uses[old].total() > 1 for old in table)):
        return {}, list(examples)

    def without(side: str) -> str:
        word = list(_WORD.finditer(side))[end]
        return side[: word.start()] + side[word.end() :]

    shorter = zip(pairs, examples, strict=True)
    return table, [
        Example(*map(without, both)) if old.casefold() in table and new else both for (old, new), both in shorter
    ]


def _keeps_case(table: Replace, examples: Sequence[Example]) -> bool:
    """Unless an example shows a replacement in another case than its word's."""
    entries = dict(table.entries + table.at_start + table.at_end)
    for text, output in examples:
        for word in _WORD.findall(text):
            if (new := entries.get(word.casefold())) and new in output and in_case_of(word, new) not in output:
                return False
    return any(map(str.isalpha, entries.values()))


def _replaced_words(examples: Sequence[Example]) -> dict[str, str]:
    """The words and marks that nearly always go, each with what comes in its place."""
    uses: Counter[str] = Counter()
    lost: Counter[str] = Counter()
    replaced: dict[str, Counter[str]] = defaultdict(Counter)  # By what stood exactly in its place,
    beside: dict[str, Counter[str]] = defaultdict(Counter)  # and by what was new anywhere in the output.
    for text, output in examples:
        old, written = PIECE.findall(text.casefold()), PIECE.findall(output)
        new = [word.casefold() for word in written]
        gone, come = Counter(old) - Counter(new), Counter(new) - Counter(old)
        uses.update(set(old))
        lost.update(dict.fromkeys(gone, 1))
        for word in gone:
            beside[word].update(come.keys())
        for before, after in _changes(old, new, written):
            if len(before) > len(after):  # A full stop goes, and the word beside it is replaced.
                before = [word for word in before if word != "."]
            for word, other in zip(before, after, strict=False) if len(before) == len(after) else []:
                replaced[word][other] += 1
    entries = {}
    for word, count in lost.items():
        if count < USUALLY * uses[word] or word.isdecimal():
            continue
        usual = [
            other for other, _ in replaced[word].most_common(3) if beside[word][other.casefold()] >= USUALLY * count
        ]
        if usual or count > 1:
            entries[word] = usual[0] if usual else ""
    repeated = sum(lost[word] > 1 for word in entries)
    kept_most = 2 * sum(lost[word] for word, new in entries.items() if not new) < uses.total()
    fits = len(entries) <= min(MOST_WORDS, 4 * repeated) and kept_most
    return dict(sorted(entries.items())) if fits else {}


def _changes(old: list[str], new: list[str], written: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The stretches between those that the two sides share."""
    start = other = 0
    for block in Indel.opcodes(old, new).as_matching_blocks():
        yield old[start : block.a], written[other : block.b]
        start, other = block.a + block.size, block.b + block.size


def value_tables(examples: Sequence[Example]) -> Iterator[Piece]:
    """Outputs that follow from the text, or from one word or column of it, where enough of those recur to show it."""
    cuts = [Cut("at", mark, False, index) for mark in ("word", "run of letters") for index in (0, -1)]
    cuts += [Cut("between", mark, True, index) for mark in "\t,@" for index in (0, 1, -1)]
    keys: list[tuple[Step, ...]] = [(), *((cut,) for cut in cuts)]
    evaluator = Evaluator.of(keys)
    for key, values in zip(
        keys, zip(*(evaluator.run(example.text)[0] for example in examples), strict=True), strict=True
    ):
        outputs: dict[str, Counter[str]] = defaultdict(Counter)
        for value, example in zip(values, examples, strict=True):
            if value is not None:
                outputs[value.strip().casefold()][example.output] += 1
        agreed = sum(max(counts.values()) for counts in outputs.values())
        if 1 < len(outputs) <= min(MOST_VALUES, 0.7 * agreed) and agreed >= USUALLY * len(examples):
            yield (
                *key,
                Translate(tuple(sorted((value, counts.most_common(1)[0][0]) for value, counts in outputs.items()))),
            )
