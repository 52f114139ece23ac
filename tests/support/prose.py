"""Model-written English sentences, and the slips of a scanner."""

import random

NOUNS = [
    *("government", "country", "people", "question", "market", "river", "window", "teacher", "doctor", "village"),
    *("morning", "letter", "garden", "kitchen", "bridge", "mountain", "company", "student", "island", "history"),
    *("problem", "evening", "station", "library", "council", "machine", "picture", "hospital", "minister", "brother"),
]
ADJECTIVES = "little public modern certain natural simple foreign national quiet serious common recent central".split()  # noqa: SIM905
VERBS = "reached followed covered visited changed noticed entered carried opened watched needed mentioned".split()  # noqa: SIM905


def clean_lines(count, seed=0, nouns=NOUNS):
    rng = random.Random(seed)
    return [
        f"the {rng.choice(ADJECTIVES)} {rng.choice(nouns)} {rng.choice(VERBS)} the {rng.choice(nouns)}"
        for _ in range(count)
    ]


def scanned(count, seed=0, nouns=NOUNS):
    """One inner letter of a long word is lost, so only the words of the language can tell which."""
    rng, rows = random.Random(seed), []
    for line in clean_lines(count, seed, nouns):
        words = line.split()
        at = rng.choice([1, 2, 3, 5])
        lost = rng.randrange(2, len(words[at]) - 1)
        words[at] = words[at][:lost] + words[at][lost + 1 :]
        rows.append({"text": " ".join(words), "output": line})
    return rows
