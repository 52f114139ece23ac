"""What a person should know after a cycle, beyond its scores: what was learned, what may be harmed, what to label."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise

import regex

from bytefalcon.console import silenced
from bytefalcon.corpus.splits import Dataset, Seen
from bytefalcon.evaluation.metrics import percent
from bytefalcon.files import Report
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import UNSURE
from bytefalcon.runtime.records import Prompt, Record, sample
from bytefalcon.runtime.results import Reviewed

MOST_ROWS, MOST_CHARACTERS = 100, 10_000  # For each trial, so that a slow model adds little to a cycle.
POOL_ROWS, POOL_CHARACTERS = 2000, 100_000
FEWER_WHEN_SLOW = 3  # Times, and its square for the pool.
SUGGESTED, EXPLAINED = 30, 20
NOTHING: Report = {"new_examples": None, "correct_texts": None, "changes_nothing": None, "to_label": []}
_TOKEN = regex.compile(r"\p{L}[\p{L}\p{M}]*+|\d++|\S")


def review(rewriter: Rewriter, before: Seen, data: Dataset, unlabelled: Iterable[Prompt]) -> Report:
    """Of the model that is now in use, without its memory. `before` is what its predecessor had met."""
    fewer = FEWER_WHEN_SLOW if rewriter.model.is_slow else 1

    def few(records: Iterable[Record]) -> list[Record]:
        return list(sample(records, MOST_ROWS, MOST_CHARACTERS // fewer))

    new = few(compress(data.records, ~before.has_met(data.records)))
    correct = few(Record(record.instruction, record.output, record.output) for record in data.held_out)
    wanting = few(record for record in data.records if record.text != record.output)[:EXPLAINED]
    pool = list(sample((Record(*prompt, "") for prompt in unlabelled), POOL_ROWS, POOL_CHARACTERS // fewer**2))
    alone = replace(rewriter, memory=None)

    def results(records: Sequence[Record]) -> list[Reviewed]:
        pairs = [(record.instruction or None, record.text) for record in records]
        if all(alone.threshold(instruction) == 1 for instruction, _ in pairs):  # It need not be asked.
            return [Reviewed(text, 0.0, UNSURE) for _, text in pairs]
        with silenced():  # What it says of texts that the user never gave is no news.
            return alone.review_pairs(pairs)

    def right(records: Sequence[Record]) -> int:
        return sum(result.text == record.output for result, record in zip(results(records), records, strict=True))

    idle = wanting and [result.text for result in results(wanting)] == [record.text for record in wanting]
    return {
        "new_examples": {"rows": len(new), "right": right(new)},
        "correct_texts": {"rows": len(correct), "damaged": percent(len(correct) - right(correct), len(correct))},
        "changes_nothing": alone.why_unchanged([record.prompt for record in wanting]) if idle else None,
        "to_label": worth_labelling(pool, results(pool), data.records),
    }


def worth_labelling(pool: Sequence[Record], results: Sequence[Reviewed], labelled: Iterable[Record]) -> list[Report]:
    """Unsure, and with features that are common in the pool and rare among the examples (Settles and Craven 2008).

    Each choice counts as an example for the next, so they differ from each other.
    """
    if not pool:
        return []
    features = [_features(record.text) for record in pool]
    common = Counter(feature for own in features for feature in own)
    known = Counter(feature for record in sample(labelled, POOL_ROWS) for feature in _features(record.text))
    doubt = [1.05 - result.confidence + (0.25 if result.review else 0) for result in results]

    def worth(at: int) -> float:
        return doubt[at] * sum((common[feature] - 1) * 0.3 ** known[feature] for feature in sorted(features[at]))

    left, chosen = list(range(len(pool))), list[int]()
    while left and len(chosen) < SUGGESTED:
        chosen.append(max(left, key=worth))
        left.remove(chosen[-1])
        known.update(features[chosen[-1]])
    return [
        {"instruction": pool[at].instruction, "text": pool[at].text, "prediction": text, "review": reason}
        for at, (text, _, reason) in ((at, results[at]) for at in chosen)
    ]


def _features(text: str) -> set[str]:
    """Its words and marks, and the shapes of each two in a row."""
    tokens = _TOKEN.findall(text)
    shapes = [regex.sub(r"\p{Ll}+", "a", regex.sub(r"\p{Lu}+", "A", regex.sub(r"\d", "9", token))) for token in tokens]
    return {token.casefold() for token in tokens if not token.isdecimal()} | set(map(" ".join, pairwise(["", *shapes])))
