"""Proposals from an editor, for texts of any length. Exports carry this file, so it does not import torch.

The CRF's scores are laid out as in `network.py`: [B, T, S, S], from state to state.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ...runtime.proposals import Pair, Part, Proposal, Propose, RunNetwork
from ...text.edits import DROP, KEEP, MOVE, NO_EDIT, Edit, Piece, as_read, split, words_of
from ...text.moves import in_new_order
from ...training.batches import by_length
from ...words.bigrams import OTHER, BigramModel
from ...words.model import WordModel
from .features import Window, inputs
from .vocabulary import STATES, WITH_CHANGE, WITH_DROP, WITH_PHRASE, Vocabulary

BATCH_PIECES = 2048
MARGIN = 0.125  # Of a window, at each inner end: read for context, but decided by the neighbouring window.

BEAM = 8
NOTHING = -1


class Writing(NamedTuple):
    """What each state would write at each position, as [B, T, S] numbers of words. NOTHING if it writes none."""

    first: np.ndarray
    last: np.ndarray


def edit(run: RunNetwork, vocabulary: Vocabulary, size: int, words: WordModel, pairs: Sequence[Pair]) -> list[Proposal]:
    """`size` is how many pieces the editor reads at once."""
    gains, ends = words.weights.context * words.bigrams.gains, _phrase_ends(vocabulary.phrases, words.bigrams)
    written = [split(text) for _, text in pairs]
    texts = list(map(vocabulary.read, written))
    spans = [
        (at, *span) for at, pieces in enumerate(texts) if len(pieces) > 1 for span in overlapping(len(pieces), size)
    ]
    edits, sure = [[NO_EDIT] * len(pieces) for pieces in texts], [[1.0] * len(pieces) for pieces in texts]
    decode = cache(partial(_decode, vocabulary))
    for group in by_length([len(read) for _, read, _ in spans], BATCH_PIECES):
        batch = [spans[index] for index in group]
        arrays = inputs(windows := [Window(pairs[at][0], texts[at][read.start : read.stop]) for at, read, _ in batch])
        numbers = np.full(arrays["editable"].shape, NOTHING)
        numbers[arrays["editable"]] = words.bigrams.numbers([word for window in windows for _, word in window.pieces])
        rows = _choose(vocabulary, gains, ends, numbers, *run(arrays))
        for (at, read, decided), seen, (states, labels, probabilities) in zip(batch, windows, rows, strict=True):
            there = slice(decided.start, decided.stop)
            here = slice(first := seen.start + decided.start - read.start, first + len(decided))
            edits[at][there], sure[at][there] = map(decode, states[here], labels[here]), probabilities[here]
    return list(map(Proposal.of_pieces, map(_parts, written, edits, sure)))


@lru_cache(maxsize=4)
def _phrase_ends(phrases: tuple[str, ...], bigrams: BigramModel) -> np.ndarray:
    """[labels, 2] the numbers of each phrase's first and last word."""
    numbers = (bigrams.numbers(words_of(phrase)) or [OTHER] for phrase in phrases)
    return np.array([(OTHER, OTHER), *((words[0], words[-1]) for words in numbers)])


def _choose(
    vocabulary: Vocabulary,
    gains: np.ndarray,
    ends: np.ndarray,
    words: np.ndarray,
    scores: np.ndarray,
    label_log_probs: np.ndarray,
    phrases: np.ndarray,
    changes: np.ndarray,
) -> Iterator[tuple[list, ...]]:
    """For each row: the states of the likeliest edits that can be made, their labels, and their probabilities."""
    writing, within = _writing(words, ends[phrases], gains)
    path = best_path(scores + (label_log_probs + within)[:, :, None, :], writing, gains)
    probabilities = np.take_along_axis(marginals(scores) * np.exp(label_log_probs), path[..., None], axis=2)[..., 0]
    labels = phrases * (1 + len(vocabulary.changes)) + changes
    return zip(path.tolist(), labels.tolist(), probabilities.clip(max=1).tolist(), strict=True)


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


def _decode(vocabulary: Vocabulary, state: int, labels: int) -> Edit:
    phrase, change = divmod(labels, 1 + len(vocabulary.changes))
    plain = DROP if state in WITH_DROP else KEEP
    return Edit(
        vocabulary.phrases[phrase - 1] if state in WITH_PHRASE else "",
        vocabulary.made[change - 1] if state in WITH_CHANGE else plain,
    )


def _parts(pieces: list[Piece], edits: list[Edit], probabilities: list[float]) -> list[Part]:
    """Neighbouring edits make one change, so that a threshold never leaves half of it."""
    parts, texts, start = [], list(map("".join, pieces)), 0
    is_kept = [edit == NO_EDIT for edit in edits]
    for at, edit in enumerate(edits):
        if edit.change.how == MOVE:  # What it passes is part of the change. It stays before the end of the text.
            to = min(max(at + edit.change.tail, 0), len(edits) - 2)
            is_kept[min(at, to) : max(at, to) + 1] = [False] * (abs(to - at) + 1)
    for kept, group in groupby(is_kept):
        run = slice(start, start := start + len(list(group)))
        old = new = "".join(texts[run])
        sure: Sequence[float] = probabilities[run]
        if not kept:
            made, sure = zip(*map(_applied, pieces[run], edits[run], sure), strict=True)
            new = "".join(in_new_order(made, edits[run]))
        parts.append(Part(old, new, min(sure)))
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
    """[B, T, S] probabilities of each state over all paths: forward-backward, scaled at each step (Rabiner 1989)."""
    moves = _rows_last(scores)
    moves = np.exp(moves - moves.max((1, 2), keepdims=True), dtype=np.float64)
    before, after = np.ones((2, *moves[:, 0].shape))
    before[0] = moves[0, 0]
    for t in range(1, len(moves)):
        before[t] = np.einsum("ib,ijb->jb", before[t - 1] / before[t - 1].sum(0), moves[t])
        after[-1 - t] = np.einsum("ijb,jb->ib", moves[-t], after[-t] / after[-t].sum(0))
    through = before * after
    return (through / through.sum(1, keepdims=True)).transpose(2, 0, 1)


def best_path(scores: np.ndarray, writing: Writing, gains: np.ndarray) -> np.ndarray:
    """[B, T] states. A path also earns `gains[a, b]` wherever it writes word b next after word a, beginning from 0.

    That can reach back over any number of dropped pieces, which is beyond a CRF. So a few paths are carried along,
    ranked by the best that the CRF can still make of each. With no gains, the result is exact.
    """
    rows, length, size, _ = scores.shape
    to_come, row = _best_to_come(scores), np.arange(rows)[:, None]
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


def _best_to_come(scores: np.ndarray) -> np.ndarray:
    """[B, T, S] scores of the best way on from each state."""
    moves = _rows_last(scores)
    after = np.zeros(moves[:, 0].shape)
    for t in range(len(moves) - 1, 0, -1):
        after[t - 1] = (moves[t] + after[t]).max(1)
    return after.transpose(2, 0, 1)


def _rows_last(scores: np.ndarray) -> np.ndarray:
    """[T, S, S, B]. NumPy is slow over a short last axis."""
    return np.ascontiguousarray(scores.transpose(1, 2, 3, 0))


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    vocabulary, words = Vocabulary.from_json(facts["edits"]), WordModel.from_json(facts["words"])
    return partial(edit, run, vocabulary, facts["shape"]["window_size"], words)
