"""Small tables, learned from all the examples at once: of words that are replaced, and of whole values."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Indel

from bytefalcon.learners.rules.program import Piece, Plan
from bytefalcon.learners.rules.space import Example
from bytefalcon.learners.rules.steps import PIECE, Cut, Replace, Step, Translate

MOST_WORDS, MOST_VALUES = 60, 300
USUALLY = 0.85


def word_table(examples: Sequence[Example]) -> Replace | None:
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
    fits = 0 < len(entries) <= min(MOST_WORDS, 4 * repeated) and kept_most
    return Replace(tuple(sorted(entries.items()))) if fits else None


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
    plan = Plan.of(keys)
    for key, values in zip(keys, zip(*(plan.run(example.text)[0] for example in examples), strict=True), strict=True):
        outputs: dict[str, Counter[str]] = defaultdict(Counter)
        for value, example in zip(values, examples, strict=True):
            if value is not None:
                outputs[value.strip().casefold()][example.output] += 1
        agreed = sum(max(counts.values()) for counts in outputs.values())
        if 1 < len(outputs) <= min(MOST_VALUES, 0.7 * agreed) and agreed >= USUALLY * len(examples):
            yield *key, Translate(tuple(sorted((value, each.most_common(1)[0][0]) for value, each in outputs.items())))
