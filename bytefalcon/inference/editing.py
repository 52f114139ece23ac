"""Proposals from an editor, for texts of any length. This file does not import torch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice

import numpy as np

from bytefalcon.corpus.edits import DROP, KEEP, NO_EDIT, Edit, Piece, split
from bytefalcon.data.batches import by_length, stack
from bytefalcon.data.edits.states import KEPT, STATES, WITH_CHANGE, WITH_DROP, WITH_PHRASE
from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.data.edits.windows import inputs, window
from bytefalcon.inference.paths import NOTHING, Writing, best_path, marginals
from bytefalcon.inference.proposals import Part, Proposal

BATCH_PIECES = 4096
BIGRAM_WEIGHT = 0.25
MARGIN = 0.125  # Of a window, at each inner end: read for context, but decided by the neighbouring window.

Run = Callable[[dict[str, np.ndarray]], Sequence[np.ndarray]]  # An editor's `forward`, on arrays.
Chosen = tuple[Edit, float]


def edit(run: Run, vocabulary: Vocabulary, size: int, pairs: Sequence[tuple[str, str]]) -> list[Proposal]:
    """`size` is how many pieces the editor reads at once."""
    texts = [split(text) for _, text in pairs]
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
    return list(map(Proposal, map(_parts, texts, chosen)))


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
        vocabulary.changes[change - 1] if state in WITH_CHANGE else plain,
    ), probability


def _parts(pieces: list[Piece], chosen: list[Chosen]) -> list[Part]:
    """Neighbouring edits make one change, so that a threshold never leaves half of it."""
    parts = []
    for _, group in groupby(zip(pieces, chosen, strict=True), lambda pair: pair[1][0] == NO_EDIT):
        run = list(group)
        old = "".join(piece.space + piece.word for piece, _ in run)
        new = "".join(made.apply(piece) for piece, (made, _) in run)
        parts.append(Part(old, new, min(probability for _, (_, probability) in run)))
    first, *rest = parts
    if not first.new and rest:  # The space that `split` put first now stands before the next part.
        after = rest.pop(0)
        first = Part(first.old + after.old, after.new, first.confidence)
    return [Part(first.old.removeprefix(" "), first.new.removeprefix(" "), first.confidence), *rest]
