"""Drafts from a neural transducer, for texts of any length. Exports carry this file, so it does not import torch.

Shapes: B rows, T characters, M live hypotheses over all rows, A actions, F channels of the decoder.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...runtime.proposals import Pair, Propose, RunNetwork
from ...text.symbols import END
from ...training.batches import by_length
from ...words.choices import Draft, propose_from_drafts
from ...words.model import WordModel
from .actions import Actions
from .config import LABEL_SMOOTHING
from .drafting import draft
from .features import Window, cuts, history, read
from .priors import Priors
from .search import Search

WINDOW, BATCH_CHARACTERS = 512, 32_768  # An LSTM reads longer rows than it was trained on, and they need fewer cuts.


class Decoder:
    """That of `network.py`, on arrays."""

    certain = math.log(1 - LABEL_SMOOTHING)

    def __init__(self, states: np.ndarray, table: np.ndarray, head: np.ndarray) -> None:
        """[B, T, 2 F], [any, 2 F] and [A, F], as the network's `forward` gives them."""
        self._states, self._table, self._head = states.reshape(-1, states.shape[-1]), table, head

    def log_probs(self, pointer: np.ndarray, done: np.ndarray, written: np.ndarray, margin: float) -> np.ndarray:
        past = self._table[history(done, written) % len(self._table)].sum(1)
        value, gate = np.split(self._states[pointer] + past, 2, axis=1)
        logits = np.nan_to_num((value * np.maximum(gate, 0)) @ self._head.T, copy=False, posinf=0, neginf=0)
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def transduce(
    run: RunNetwork, actions: Actions, priors: Priors, words: WordModel, pairs: Sequence[Pair]
) -> list[Draft]:
    texts = [list(_windows(instruction, text + END)) for instruction, text in pairs]
    distinct = list(dict.fromkeys(window for windows in texts for window in windows))
    drafts: dict[Window, Draft] = {}
    for group in by_length([len(window.text) for window in distinct], BATCH_CHARACTERS):
        batch = [distinct[at] for at in group]
        length = max(len(window.text) for window in batch)
        seen = read(batch, length)
        decoder = Decoder(*run({"features": seen.features, "mirror": seen.mirror}))
        search = Search(decoder, actions, seen.forms.reshape(len(batch) * length, -1), priors)
        rows = [range(row * length, row * length + len(window.text)) for row, window in enumerate(batch)]
        padded = "".join(window.text.ljust(length) for window in batch)
        drafts.update(zip(batch, draft(search, words, padded, rows), strict=True))
    return [[step for window in windows for step in drafts[window]] for windows in texts]


def _windows(instruction: str, text: str) -> Iterator[Window]:
    return (Window(instruction, text[start:stop], start == 0) for start, stop in cuts(text, WINDOW))


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    drafts = partial(transduce, run, Actions.from_json(facts["actions"]), Priors.from_json(facts["priors"]))
    return partial(propose_from_drafts, drafts, WordModel.from_json(facts["words"]))
