"""A transducer's candidates for each word, whatever scores its actions. Exports carry this file.

A narrow search finds the best path through each text. A wider one then goes back over each word that is in doubt.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from ...runtime.proposals import Part
from ...text.edits import words_with_space
from ...text.symbols import END
from ...words.choices import Choice, Draft, Slot, choices
from ...words.model import WordModel
from .actions import unspelled
from .search import Effort, Paths, Search, Spans

THROUGH_TEXT, THROUGH_WORD = Effort(width=4, margin=4.0, paths=1), Effort(width=12, margin=6.0, paths=12)
SETTLED = 0.9  # A real word with this probability has no rivals.


def draft(search: Search, words: WordModel, text: str, windows: Sequence[range]) -> list[Draft]:
    """One for each window on `text`, which has a character for each that the scorer has read."""
    starts, stops = np.array([(window.start, window.stop) for window in windows]).T
    best = search.paths(Spans.with_no_past(starts, stops), THROUGH_TEXT)

    by_window = [words_with_space(text[window.start : window.stop]) for window in windows]
    olds, counts = list(chain.from_iterable(by_window)), list(map(len, by_window))
    edges = (accumulate(map(len, own[:-1]), initial=start) for own, start in zip(by_window, starts, strict=True))
    first_steps = np.searchsorted(best.pointer, np.fromiter(chain.from_iterable(edges), int))
    chances = np.exp(np.add.reduceat(_unsmoothed(search, best), first_steps))
    parts = list(map(_part, olds, written(search, text, best, first_steps), chances.tolist()))

    steps: list[Part | Choice] = list(parts)
    doubted = np.flatnonzero((chances < SETTLED) | ~words.are_real([part.new for part in parts]))
    if len(doubted):
        is_last = np.zeros(len(parts), bool)
        is_last[np.cumsum(counts) - 1] = True
        first, sizes = first_steps[doubted], np.array([len(olds[at]) for at in doubted])
        spans = Spans(best.pointer[first], best.pointer[first] + sizes, best.done[first], best.written[first])
        following = np.where(is_last, -1, np.roll(first_steps, -1))[doubted]
        slots = [
            Slot("" if is_last[at - 1] else parts[at - 1].new, parts[at], "" if is_last[at] else parts[at + 1].new, own)
            for at, own in zip(doubted.tolist(), _spellings(search, text, best, spans, following), strict=True)
        ]
        for at, choice in zip(doubted.tolist(), choices(words, slots), strict=True):
            steps[at] = choice
    return [steps[start:stop] for start, stop in pairwise(accumulate(counts, initial=0))]


def _part(old: str, new: str | None, chance: float) -> Part:
    old = old.removesuffix(END)
    return Part(old, old, 0.0) if new is None else Part(old, new, chance)


def _spellings(search: Search, text: str, best: Paths, spans: Spans, following: np.ndarray) -> list[dict[str, float]]:
    """What each span may become, and how probably. `following` is the best path's next step after each, or -1.

    A spelling pays for making that step less likely, or a dropped space would run into a word that is kept.
    """
    rivals = search.paths(spans, THROUGH_WORD)
    log_probs = np.add.reduceat(_unsmoothed(search, rivals), rivals.first_steps)
    if len(inner := np.flatnonzero(following[rivals.span] >= 0)):
        step = following[rivals.span[inner]]
        log_probs[inner] += (search.going_on(rivals, inner, best.action[step]) - best.log_prob[step]).clip(max=0)
    found: list[dict[str, float]] = [{} for _ in following]
    spelled = written(search, text, rivals, rivals.first_steps)
    for span, new, chance in zip(rivals.span.tolist(), spelled, np.exp(log_probs).tolist(), strict=True):
        if new is not None:
            found[span][new] = found[span].get(new, 0.0) + chance
    return found


def written(search: Search, text: str, paths: Paths, first_steps: np.ndarray) -> list[str | None]:
    """What the steps write, from each of the first ones up to the next."""
    pieces, numbers = search.actions.spell(text, paths.pointer, paths.action)
    whole = "".join(map(pieces.__getitem__, numbers.tolist()))
    ends = np.array(list(map(len, pieces)))[numbers].cumsum()
    edges = np.append(np.concatenate([[0], ends])[first_steps], len(whole))
    return [unspelled(whole[start:stop]) for start, stop in pairwise(edges.tolist())]


def _unsmoothed(search: Search, paths: Paths) -> np.ndarray:
    return (paths.log_prob.astype(float) - search.scorer.certain).clip(max=0)
