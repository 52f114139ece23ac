"""Beam search over a transducer's actions, whatever scores them. Exports carry this file.

Shapes: N characters of all the texts, S spans of them, M live hypotheses over all spans, A actions.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .actions import COPY, STAY, Actions
from .features import mix
from .priors import Priors


class Effort(NamedTuple):
    width: int  # Hypotheses of a span.
    margin: float  # One that the scorer puts this many nats behind is dropped, so where all is plain there is one.
    paths: int  # Returned for a span, at most.


class Scorer(Protocol):
    certain: float  # The highest log-probability that its training lets it give.

    def log_probs(self, pointer: np.ndarray, done: np.ndarray, written: np.ndarray, margin: float) -> np.ndarray:
        """[M, A], from those fields of a `Beam`. An action more than `margin` behind the best may be ruled out."""


class Spans(NamedTuple):
    """[S] of each. The last two say what came before, as in a `Beam`."""

    start: np.ndarray
    stop: np.ndarray
    done: np.ndarray
    written: np.ndarray

    @classmethod
    def with_no_past(cls, start: np.ndarray, stop: np.ndarray) -> "Spans":
        return cls(start, stop, *np.zeros((2, len(start)), np.uint64))


class Beam(NamedTuple):
    """[M] of each."""

    span: np.ndarray
    pointer: np.ndarray
    stays: np.ndarray  # Actions since the pointer moved.
    done: np.ndarray  # The last four actions, packed.
    written: np.ndarray  # The last eight symbols, packed.
    log_prob: np.ndarray  # By the scorer alone.
    score: np.ndarray  # With the priors.

    def only(self, which: np.ndarray) -> "Beam":
        return Beam(*(values[which] for values in self))


class Paths(NamedTuple):
    """By span, and the best of a span first. The steps of all the paths stand end to end."""

    span: np.ndarray  # [P]
    length: np.ndarray  # [P] steps.
    score: np.ndarray  # [P]
    pointer: np.ndarray  # For each step, as are the rest: where it was taken,
    done: np.ndarray  # after what,
    written: np.ndarray
    action: np.ndarray
    log_prob: np.ndarray  # and how surely, by the scorer alone.

    @property
    def first_steps(self) -> np.ndarray:
        """[P] where each path's steps begin."""
        return self.length.cumsum() - self.length


@dataclass(frozen=True)
class Search:
    scorer: Scorer
    actions: Actions
    forms: np.ndarray  # [N, 4] the symbols that each character can be copied as.
    priors: Priors | None = None

    def paths(self, spans: Spans, effort: Effort) -> Paths:
        """The pointer must move after `most_stays` actions, so the search ends in a time linear in the text."""
        count, staying = len(spans.start), self.actions.how == STAY
        beam = Beam(np.arange(count), spans.start, np.zeros(count, int), *spans[2:], np.zeros(count), np.zeros(count))
        numbers, best = np.full(count, -1), np.full(count, -np.inf)  # Of each hypothesis's last step; of ended paths.
        slack, steps, ends, taken = effort.margin if effort.paths > 1 else 0.0, [], [], 0
        while len(beam.span):
            log_probs = self.scorer.log_probs(beam.pointer, beam.done, beam.written, effort.margin)
            if beam.stays.max() >= self.actions.most_stays:
                log_probs[np.ix_(beam.stays >= self.actions.most_stays, staying)] = -np.inf
            source, action = _choices(beam, log_probs, effort)
            old, own = beam.only(source), log_probs[source, action]
            beam = self._advanced(old, action, own)
            beam = beam.only(kept := _survivors(beam, effort))
            step = numbers[source], old.pointer, old.done, old.written, action, own
            steps.append([values[kept] for values in step])
            numbers = np.arange(taken, taken := taken + len(kept))

            has_ended = beam.pointer == spans.stop[beam.span]
            np.maximum.at(best, beam.span[has_ended], beam.score[has_ended])
            ends.append((beam.span[has_ended], beam.score[has_ended], numbers[has_ended], len(steps)))
            live = np.flatnonzero(~has_ended & (beam.score > best[beam.span] - slack))
            beam, numbers = beam.only(live), numbers[live]
        return _traced(steps, ends, effort.paths)

    def going_on(self, paths: Paths, which: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The log-probability of taking each `action` next, after each of those paths."""
        last = paths.length.cumsum()[which] - 1
        zeros = np.zeros(len(last), int)
        before = Beam(zeros, paths.pointer[last], zeros, paths.done[last], paths.written[last], zeros, zeros)
        after = self._advanced(before, paths.action[last], zeros)
        return self.scorer.log_probs(after.pointer, after.done, after.written, np.inf)[np.arange(len(last)), action]

    def _advanced(self, old: Beam, action: np.ndarray, own: np.ndarray) -> Beam:
        here, stays = self.forms[old.pointer], self.actions.how[action] == STAY
        text, bits = self.actions.writes(action, here)
        score = old.score + own
        if self.priors:
            score = score + np.where(stays, 0, self.priors.of_actions(here[:, COPY], action))
        done, written = old.done << 16 | (action + 1).astype(np.uint64), old.written << bits | text
        stayed = np.where(stays, old.stays + 1, 0)
        return Beam(old.span, old.pointer + ~stays, stayed, done, written, old.log_prob + own, score)


def _choices(beam: Beam, log_probs: np.ndarray, effort: Effort) -> tuple[np.ndarray, np.ndarray]:
    """The hypotheses and actions within the margin of their span's likeliest."""
    likeliest = np.full(beam.span[-1] + 1, -np.inf)
    np.maximum.at(likeliest, beam.span, beam.log_prob + log_probs.max(1))
    least = (likeliest[beam.span] - effort.margin - beam.log_prob).astype(log_probs.dtype)
    near = log_probs >= least[:, None]
    crowded = np.flatnonzero(near.sum(1) > effort.width)
    near[crowded[:, None], np.argsort(-log_probs[crowded], axis=1, kind="stable")[:, effort.width :]] = False
    return np.divmod(np.flatnonzero(near), near.shape[1])


def _survivors(beam: Beam, effort: Effort) -> np.ndarray:
    """Each span's best few. One with the same place and past as a better one can never overtake it."""
    order = np.lexsort((-beam.score, beam.span))
    state = mix(mix(beam.written, beam.done), (beam.span << 32 | beam.pointer).astype(np.uint64))
    order = order[np.sort(np.unique(state[order], return_index=True)[1])]
    return order[_ranks(beam.span[order]) < effort.width]


def _ranks(span: np.ndarray) -> np.ndarray:
    """The place of each among those of its span, which are sorted."""
    return np.arange(len(span)) - np.searchsorted(span, span)


def _traced(steps: list[list[np.ndarray]], ends: list[tuple], most: int) -> Paths:
    """Back from the last steps of each span's best paths. A step begins with the number of the one before it."""
    previous, *fields = map(np.concatenate, zip(*steps, strict=True))
    *columns, lengths = zip(*ends, strict=True)
    span, score, last = map(np.concatenate, columns)
    order = np.lexsort((-score, span))
    order = order[_ranks(span[order]) < most]
    length, number = np.repeat(lengths, list(map(len, columns[0])))[order], last[order]
    numbers, place = np.zeros(length.sum(), int), length.cumsum()
    while len(number):
        numbers[place := place - 1] = number
        goes_on = previous[number] >= 0
        number, place = previous[number][goes_on], place[goes_on]
    return Paths(span[order], length, score[order], *(values[numbers] for values in fields))
