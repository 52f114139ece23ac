"""Proposals from an editor, for texts of any length. Exports carry this file, so it does not import torch.

The CRF's scores are laid out as in `network.py`: [B, T, S, S], from state to state.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from bytefalcon.corpus.edits import DROP, KEEP, NO_EDIT, Edit, Piece, as_read, split
from bytefalcon.learners.editor.features import inputs, window
from bytefalcon.learners.editor.vocabulary import KEPT, STATES, WITH_CHANGE, WITH_DROP, WITH_PHRASE, Vocabulary
from bytefalcon.learners.proposals import Part, Proposal, Propose, RunNetwork
from bytefalcon.training.batches import by_length, stack

BATCH_PIECES = 4096
BIGRAM_WEIGHT = 0.25
MARGIN = 0.125  # Of a window, at each inner end: read for context, but decided by the neighbouring window.

Chosen = tuple[Edit, float]

BEAM = 8
NOTHING = -1


class Writing(NamedTuple):
    """What each state would write at each position, as [B, T, S] numbers of words. NOTHING if it writes none."""

    first: np.ndarray
    last: np.ndarray


def edit(run: RunNetwork, vocabulary: Vocabulary, size: int, pairs: Sequence[tuple[str, str]]) -> list[Proposal]:
    """`size` is how many pieces the editor reads at once."""
    written = [split(text) for _, text in pairs]
    texts = list(map(vocabulary.read, written))
    spans = [
        (at, *span) for at, pieces in enumerate(texts) if len(pieces) > 1 for span in overlapping(len(pieces), size)
    ]
    chosen = [[(NO_EDIT, 1.0)] * len(pieces) for pieces in texts]
    for group in by_length([len(read) for _, read, _ in spans], BATCH_PIECES):
        batch = [spans[index] for index in group]
        windows = [window(pairs[at][0], texts[at][read.start : read.stop]) for at, read, _ in batch]
        words = [
            [NOTHING] * seen.start
            + vocabulary.bigrams.numbers(piece.word for piece in texts[at][read.start : read.stop])
            for (at, read, _), seen in zip(batch, windows, strict=True)
        ]
        rows = _choose(vocabulary, stack(words, NOTHING), *run(inputs(windows)))
        for (at, read, decided), seen, row in zip(batch, windows, rows, strict=True):
            first = seen.start + decided.start - read.start
            labels = islice(zip(*row, strict=True), first, first + len(decided))
            chosen[at][decided.start : decided.stop] = [_decode(vocabulary, *label) for label in labels]
    return list(map(Proposal.of_pieces, map(_parts, written, chosen)))


def _choose(
    vocabulary: Vocabulary,
    words: np.ndarray,
    scores: np.ndarray,
    label_log_probs: np.ndarray,
    phrases: np.ndarray,
    changes: np.ndarray,
) -> Iterator[tuple[list, ...]]:
    """For each row: the states of the likeliest edits that can be made, their labels, and their probabilities."""
    gains = BIGRAM_WEIGHT * vocabulary.bigrams.gains
    writing, within = _writing(words, vocabulary.phrase_ends[phrases], gains)
    path = best_path(scores + (label_log_probs + within)[:, :, None, :], writing, gains)
    probabilities = np.take_along_axis(marginals(scores) * np.exp(label_log_probs), path[..., None], axis=2)[..., 0]
    return zip(*(column.tolist() for column in (path, phrases, changes, probabilities.clip(max=1))), strict=True)


def _writing(words: np.ndarray, ends: np.ndarray, gains: np.ndarray) -> tuple[Writing, np.ndarray]:
    """From [B, T] numbers of each piece and [B, T, 2] of its phrase's ends. Also the gain from phrase to piece."""
    opening, closing = ends[..., 0], ends[..., 1]
    phrased, dropped = (np.isin(range(STATES), some) for some in (WITH_PHRASE, WITH_DROP))
    own = np.where(dropped, NOTHING, words[..., None])
    phrased = phrased & (words != NOTHING)[..., None]
    last = np.where(phrased & dropped, closing[..., None], own)
    within = gains[closing, words][..., None] * (phrased & ~dropped)
    return Writing(np.where(phrased, opening[..., None], own), last), within


def overlapping(length: int, size: int) -> Iterator[tuple[range, range]]:
    """The pieces that each window reads, and those that it decides. Each piece is decided once."""
    margin, done = int(size * MARGIN), 0
    while done < length:
        start = max(0, min(done - margin, length - size))
        stop = min(start + size, length)
        decided = range(done, stop if stop == length else stop - margin)
        yield range(start, stop), decided
        done = decided.stop


def _decode(vocabulary: Vocabulary, state: int, phrase: int, change: int, probability: float) -> Chosen:
    if state <= KEPT:
        return NO_EDIT, probability
    plain = DROP if state in WITH_DROP else KEEP
    return Edit(
        vocabulary.phrases[phrase - 1] if state in WITH_PHRASE else "",
        vocabulary.made[change - 1] if state in WITH_CHANGE else plain,
    ), probability


def _parts(pieces: list[Piece], chosen: list[Chosen]) -> list[Part]:
    """Neighbouring edits make one change, so that a threshold never leaves half of it."""
    parts = []
    for _, group in groupby(zip(pieces, chosen, strict=True), lambda pair: pair[1][0] == NO_EDIT):
        run = list(group)
        old = "".join(piece.space + piece.word for piece, _ in run)
        made = [_applied(piece, *choice) for piece, choice in run]
        parts.append(Part(old, "".join(new for new, _ in made), min(probability for _, probability in made)))
    return parts


def _applied(piece: Piece, edit: Edit, probability: float) -> tuple[str, float]:
    """A respelling that does not fit its word shows that the word needs a change which the editor cannot make."""
    if not edit.change.old:
        return edit.apply(piece), probability
    for spelling in piece, Piece(piece.space, as_read(piece.word)):
        if edit.change._replace(space=None).apply(spelling) != "".join(spelling):
            return edit.apply(spelling), probability
    return edit.apply(piece), min(probability, 1 - probability)


def marginals(scores: np.ndarray) -> np.ndarray:
    """[B, T, S] probabilities of each state, over all paths."""
    before = np.zeros(scores.shape[:3])
    before[:, 0] = scores[:, 0, 0]
    for t in range(1, scores.shape[1]):
        before[:, t] = _log_sum(before[:, t - 1, :, None] + scores[:, t], 1)
    through = before + _still_to_come(scores, _log_sum)
    return np.exp(through - _log_sum(through, 2)[..., None])


def best_path(scores: np.ndarray, writing: Writing, gains: np.ndarray) -> np.ndarray:
    """[B, T] states. A path also earns `gains[a, b]` wherever it writes word b next after word a, beginning from 0.

    That can reach back over any number of dropped pieces, which is beyond a CRF. So a few paths are carried along,
    ranked by the best that the CRF can still make of each. With no gains, the result is exact.
    """
    rows, length, size, _ = scores.shape
    to_come, row = _still_to_come(scores, np.max), np.arange(rows)[:, None]
    so_far, state, word = np.zeros((rows, 1)), np.zeros((rows, 1), int), np.zeros((rows, 1), int)
    choices = []
    for t in range(length):
        first = writing.first[:, t, None]
        longer = so_far[..., None] + scores[row, t, state] + gains[word[..., None], first] * (first != NOTHING)
        ranked = np.argsort(-(longer + to_come[:, t, None]).reshape(rows, -1), axis=1, kind="stable")[:, :BEAM]
        source, state = np.divmod(ranked, size)
        so_far, last = longer[row, source, state], writing.last[row, t, state]
        word = np.where(last == NOTHING, word[row, source], last)
        key = word * size + state
        so_far[np.tril(key[:, :, None] == key[:, None, :], -1).any(2)] = -np.inf  # It can never overtake its twin.
        choices.append((source, state))
    path, at = [], np.zeros((rows, 1), int)
    for source, state in reversed(choices):
        path.append(state[row, at])
        at = source[row, at]
    return np.concatenate(path[::-1], axis=1)


def _still_to_come(scores: np.ndarray, combine: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
    """[B, T, S] scores of the ways on from each state."""
    after = np.zeros(scores.shape[:3])
    for t in range(scores.shape[1] - 1, 0, -1):
        after[:, t - 1] = combine(scores[:, t] + after[:, t, None, :], 2)
    return after


def _log_sum(values: np.ndarray, axis: int) -> np.ndarray:
    top = values.max(axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis)) + top.squeeze(axis)


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    return partial(edit, run, Vocabulary.from_json(facts["edits"]), facts["shape"]["window_size"])
