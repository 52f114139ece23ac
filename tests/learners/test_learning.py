"""Each kind learns a change of the sort that it is for, and makes it to texts that it has not seen.

The pretrained kind's task needs a real base, and is in `test_pretrained.py`.
"""

import random

import pytest
from support.commands import write_jsonl
from support.sheets import days
from support.toys import WORDS, cycle_of, respelling, row, sentences

from bytefalcon import Rewriter


def shorthand(count, seed):
    """Each word has one replacement, wherever it stands."""
    return [row([word[:-1] for word in words], words) for words in sentences(count, seed)]


def dates(count, seed):
    return [row([f"{day.day} {day:%b %Y}"], [day.isoformat()]) for day in days(count, seed)]


def repairs(count, seed):
    """A word is taken back: what goes depends on its neighbour."""
    rng = random.Random(seed)
    spots = ((words, rng.randrange(len(words))) for words in sentences(count, seed))
    return [row([*words[:at], rng.choice(WORDS), "no", *words[at:]], words) for words, at in spots]


def swaps(count, seed):
    """Two words change places, which no edit does."""
    rng = random.Random(seed)
    pairs = (["".join(rng.sample("bcdfgklmpt", 3)) for _ in range(2)] for _ in range(count))
    return [row([f"{last},", first], [first, last]) for first, last in pairs]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "task", "examples", "steps"),
    [
        ("lookup", shorthand, 30, 0),
        ("rules", dates, 10, 0),
        ("transducer", respelling, 600, 60),
        ("editor", repairs, 600, 60),
        ("writer", swaps, 600, 150),
    ],
)
def test_a_kind_learns_its_own_sort_of_change(kind, task, examples, steps):
    write_jsonl("new/a.jsonl", taught := task(examples, seed=0))
    scores = cycle_of(kind, steps)["evaluation"]
    known = {each["text"] for each in taught}
    new = [each for each in task(60, seed=1) if each["text"] not in known]
    made = Rewriter.load().rewrite([each["text"] for each in new])
    assert sum(text == each["output"] for text, each in zip(made, new, strict=True)) >= 0.8 * len(new) > 40
    assert kind == "lookup" or scores["lookup"]["exact_match"] < 50
