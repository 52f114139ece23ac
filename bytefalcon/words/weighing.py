"""Learning a word model's weights from a model's candidates for texts that it has not learned."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from bytefalcon.words.choices import Choice, Draft
from bytefalcon.words.model import Weights

# What is believed before any record, with a language's list and without; and the precision of that Gaussian prior.
WITH_A_LIST = Weights(own=0.8, suggested=0.0, frequency=0.4, unknown=-1.0, strange=-0.2, context=0.3)
WITHOUT = Weights(own=0.9, suggested=-1.0, frequency=0.1, unknown=-1.0, strange=-0.1, context=0.3)
FIRMNESS = np.array(
    Weights(own=30, suggested=1, changed=1, changed_real=1, frequency=30, unknown=2, strange=20, context=20)
)
ROUNDS, LONGEST_STEP = 12, 0.5


class Lesson(NamedTuple):
    evidence: np.ndarray  # As in a `Choice`.
    right: int  # The row of the right candidate.


def prior_weights(language: str) -> Weights:
    return WITH_A_LIST if language else WITHOUT


def lessons(draft: Draft, output: str) -> Iterator[Lesson]:
    """The right candidate is the one that brings the whole text nearest to its output, if the output holds it."""
    written = [step.candidates[0] if isinstance(step, Choice) else step.new for step in draft]
    for at, step in enumerate(draft):
        if isinstance(step, Choice) and len(step.candidates) > 1:
            before, after = "".join(written[:at]), "".join(written[at + 1 :])
            distances = [Levenshtein.distance(before + new + after, output) for new in step.candidates]
            right = distances.index(min(distances))
            if distances.count(distances[right]) == 1 and f" {output} ".count(step.candidates[right]):
                yield Lesson(step.evidence, right)


def fit_weights(taught: Sequence[Lesson], prior: Weights) -> Weights:
    """A conditional logit (McFadden 1974), by Newton's method. Being a word never counts against a candidate."""
    if not taught:
        return prior
    x, sizes = np.concatenate([lesson.evidence for lesson in taught]), [len(lesson.evidence) for lesson in taught]
    starts = np.cumsum([0, *sizes[:-1]])
    wanted, weights = x[starts + [lesson.right for lesson in taught]].sum(0), np.array(prior)
    for _ in range(ROUNDS):
        scores = x @ weights
        chances = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
        weighted = x * (chances / np.add.reduceat(chances, starts).repeat(sizes))[:, None]
        means = np.add.reduceat(weighted, starts)
        curvature = x.T @ weighted - means.T @ means + np.diag(FIRMNESS)
        step = np.linalg.solve(curvature, wanted - means.sum(0) - FIRMNESS * (weights - prior))
        weights += step / max(np.abs(step).max() / LONGEST_STEP, 1)
        if np.abs(step).max() < 0.01:
            break
    found = Weights(*weights.round(3).tolist())
    return found._replace(frequency=max(found.frequency, 0.0), context=max(found.context, 0.0))
