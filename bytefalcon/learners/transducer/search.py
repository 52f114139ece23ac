"""Beam search over a transducer's actions, with the decoder of `network.py` on arrays. Exports carry this file.

Shapes: B rows, T characters, M live hypotheses over all rows, A actions, F channels of the decoder.
"""

from typing import NamedTuple

import numpy as np

from .actions import COPY, STAY, Actions
from .features import history, mix
from .priors import Priors

# A hypothesis that the network puts this many nats behind is dropped. So where all is plain there is only one, and the
# priors can only choose among what the network finds plausible.
BEAM, MARGIN = 4, 4.0


class Decoder(NamedTuple):
    """What the network's `forward` gives."""

    states: np.ndarray  # [B, T, 2 F]
    table: np.ndarray  # [any, 2 F]
    head: np.ndarray  # [A, F]

    def log_probs(self, beam: "Beam") -> np.ndarray:
        """[M, A]."""
        past = self.table[history(beam.done, beam.written) % len(self.table)].sum(1)
        value, gate = np.split(self.states[beam.row, beam.pointer] + past, 2, axis=1)
        logits = (value * np.maximum(gate, 0)) @ self.head.T
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))


class Beam(NamedTuple):
    """[M] of each."""

    row: np.ndarray
    pointer: np.ndarray
    stays: np.ndarray  # Actions since the pointer moved.
    done: np.ndarray  # The last four actions, packed.
    written: np.ndarray  # The last eight symbols, packed.
    word: np.ndarray  # A hash of the word that is being written.
    log_prob: np.ndarray  # By the network alone.
    score: np.ndarray  # With the priors.

    def only(self, which: np.ndarray) -> "Beam":
        return Beam(*(each[which] for each in self))


class Path(NamedTuple):
    actions: list[int]
    log_probs: list[float]  # The network's own.


def search(decoder: Decoder, actions: Actions, priors: Priors, sizes: np.ndarray, forms: np.ndarray) -> list[Path]:
    """The best path through each row, given their `sizes` [B] and `Read.forms`.

    The pointer must move after `most_stays` actions, so the search ends in a time linear in the text.
    """
    rows, staying = len(sizes), actions.how == STAY
    live, best, ends = np.arange(rows), np.full(rows, -np.inf), np.zeros((rows, 2), int)
    beam = Beam(live, *(np.zeros(rows, kind) for kind in (int, int, np.uint64, np.uint64, np.uint64, float, float)))
    trail = []  # For each step: which hypothesis of the step before each one extends, by what, and how surely.
    while len(live):
        log_probs = np.nan_to_num(decoder.log_probs(beam), copy=False, nan=-1e9)
        log_probs[np.ix_(beam.stays >= actions.most_stays, staying)] = -np.inf
        source, action = _choices(log_probs)
        old, own, stays = beam.only(source), log_probs[source, action], staying[action]
        here = forms[old.row, old.pointer]
        text, bits = actions.writes(action, here)
        spelling, word = priors.of_words(old.word, text, bits)
        score = old.score + own + spelling + priors.of_actions(here[:, COPY], action) * ~stays
        done, written = old.done << 16 | (action + 1).astype(np.uint64), old.written << bits | text
        beam = Beam(
            old.row, old.pointer + ~stays, (old.stays + 1) * stays, done, written, word, old.log_prob + own, score
        )
        beam = beam.only(kept := _survivors(beam))
        trail.append((live[source[kept]], action[kept], own[kept]))
        ended = beam.pointer == sizes[beam.row]
        for at in np.flatnonzero(ended).tolist():
            if beam.score[at] > best[row := beam.row[at]]:
                best[row], ends[row] = beam.score[at], (len(trail), at)
        beam = beam.only(live := np.flatnonzero(~ended & (beam.score > best[beam.row])))
    return _traced(trail, *ends.T)


def _choices(log_probs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The hypotheses and actions that are worth scoring. Where many are, as in a new network, only the best few."""
    near = log_probs >= log_probs.max(1, keepdims=True) - MARGIN
    crowded = np.flatnonzero(near.sum(1) > BEAM)
    near[crowded[:, None], np.argsort(-log_probs[crowded], axis=1, kind="stable")[:, BEAM:]] = False
    return near.nonzero()


def _survivors(beam: Beam) -> np.ndarray:
    """Each row's best few. One with the same place and past as a better one can never overtake it."""
    likeliest = np.full(beam.row[-1] + 1, -np.inf)
    np.maximum.at(likeliest, beam.row, beam.log_prob)
    order = np.lexsort((-beam.score, beam.row))
    order = order[(beam.log_prob >= likeliest[beam.row] - MARGIN)[order]]
    state = mix(mix(beam.written, beam.done), (beam.row << 32 | beam.pointer).astype(np.uint64))
    order = order[np.sort(np.unique(state[order], return_index=True)[1])]
    row = beam.row[order]
    return order[np.arange(len(row)) - np.searchsorted(row, row) < BEAM]


def _traced(trail: list[tuple[np.ndarray, np.ndarray, np.ndarray]], steps: np.ndarray, at: np.ndarray) -> list[Path]:
    """Back from each row's best hypothesis, which took `steps` [B] and was then number `at` [B]."""
    chosen, sure = np.zeros((len(at), len(trail)), int), np.zeros((len(at), len(trail)))
    for step, (sources, actions, log_probs) in reversed(list(enumerate(trail))):
        on = np.flatnonzero(steps > step)
        chosen[on, step], sure[on, step], at[on] = actions[at[on]], log_probs[at[on]], sources[at[on]]
    return [Path(chosen[row, :size].tolist(), sure[row, :size].tolist()) for row, size in enumerate(steps)]
