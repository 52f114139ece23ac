"""From a model's candidates for each word of a text, to its proposal. Exports carry this file."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.proposals import Pair, Part, Proposal
from .model import Totals, Weights, WordModel

SLIP = 0.002  # How likely a suggested word is, beside the one that it was suggested for.


class Choice(NamedTuple):
    """What a word and the space after it may become."""

    old: str
    candidates: list[str]
    evidence: np.ndarray  # A row for each candidate, and a column for each of the `Weights`.
    mass: float  # The model's own probability that one of them is right.

    def made(self, weights: np.ndarray) -> Part:
        if len(self.candidates) == 1:
            return Part(self.old, self.candidates[0], self.mass)
        scores = self.evidence @ weights
        best = int(scores.argmax())
        return Part(self.old, self.candidates[best], self.mass / float(np.exp(scores - scores[best]).sum()))


Draft = list[Part | Choice]  # Their `old` sides, joined, are the text.


class Slot(NamedTuple):
    """A word in doubt, between what a model would write on either side of it."""

    before: str
    best: Part
    after: str
    rivals: dict[str, float]  # What else the model might write, and how probably.


def choices(words: WordModel, slots: Sequence[Slot]) -> list[Choice]:
    """That another word is commoner is no reason to change a real one, or every "ill" would be a "will"."""
    suggested = _suggestions(words, [slot.best.new for slot in slots])
    chances = list(map(_chances, slots, suggested))
    sizes = np.array(list(map(len, chances)))
    rows = [(slot, near, new) for slot, near, own in zip(slots, suggested, chances, strict=True) for new in own]

    kept = words.totals([slot.before + slot.best.old + slot.after for slot in slots])
    made = words.totals([slot.before + new + slot.after for slot, _, new in rows])
    gains = Totals(*(np.array(made) - np.array(kept).repeat(sizes, axis=1)))
    is_real = words.are_real([slot.best.old for slot in slots]).repeat(sizes)
    gains = gains._replace(frequency=np.where(is_real, gains.frequency.clip(max=0), gains.frequency))
    is_changed = np.array([new != slot.best.old for slot, _, new in rows])
    is_suggested = [new in near for _, near, new in rows]

    starts, flat = sizes.cumsum() - sizes, np.array([chance for own in chances for chance in own.values()])
    # The best knew what follows the word, so no rival is taken to be likelier.
    log_probs = np.log(np.minimum(flat, flat[starts].repeat(sizes)).clip(1e-30))
    evidence = np.column_stack([log_probs, is_suggested, is_changed, is_changed & is_real, *gains])
    masses = np.add.reduceat(flat, starts).clip(max=1).tolist()
    return [
        Choice(slot.best.old, list(own), evidence[start : start + len(own)], mass)
        for slot, own, start, mass in zip(slots, chances, starts.tolist(), masses, strict=True)
    ]


def _suggestions(words: WordModel, texts: Sequence[str]) -> list[set[str]]:
    """For those that are not real words, each with the white space after it."""
    bare = ["" if is_real else text.rstrip() for text, is_real in zip(texts, words.are_real(texts), strict=True)]
    found = words.spelling.near_words(bare, words.frequencies)
    return [{near + _end_space(text) for near in own} for text, own in zip(texts, found, strict=True)]


def _chances(slot: Slot, suggested: set[str]) -> dict[str, float]:
    """The best first. A rival may not join or part words otherwise than it does, as the next word relies on that."""
    _, best, chance = slot.best
    rivals = {new: own for new, own in slot.rivals.items() if _end_space(new) == _end_space(best)}
    chances = {best: chance} | rivals
    chances[best] = max(chances[best], chance)
    for new in sorted(suggested):
        chances[new] = chances.get(new, 0.0) + SLIP * chance
    return chances


def propose_from_drafts(
    drafts: Callable[[WordModel, Sequence[Pair]], list[Draft]], words: WordModel, pairs: Sequence[Pair]
) -> list[Proposal]:
    return [decide(draft, words.weights) for draft in drafts(words, pairs)]


def decide(draft: Draft, weights: Weights) -> Proposal:
    vector = np.array(weights)
    return Proposal(_joined([step.made(vector) if isinstance(step, Choice) else step for step in draft]))


def _joined(words: Sequence[Part]) -> list[Part]:
    """Words that a change runs together are one part, so that a threshold never leaves half of it.

    Its confidence is the probability of them all. That of what is kept is its least sure word's.
    """
    parts: list[Part] = []
    is_open = False  # Whether the last part is a change that took the space after it, or had none.
    for old, new, confidence in words:
        if is_open and old != new:
            last = parts.pop()
            old, new, confidence = last.old + old, last.new + new, last.confidence * confidence
        space = _end_space(old)
        is_open = old != new and not (space and space == _end_space(new))
        if old != new and not is_open:
            parts.append(Part(old.removesuffix(space), new.removesuffix(space), confidence))
            old, new, confidence = space, space, 1.0
        if old == new and parts and parts[-1].old == parts[-1].new:
            last = parts.pop()
            old, new, confidence = last.old + old, last.new + new, min(last.confidence, confidence)
        parts.append(Part(old, new, confidence))
    return parts


def _end_space(text: str) -> str:
    return text[len(text.rstrip()) :]
