"""Proposals from a transducer, for texts of any length. Exports carry this file, so it does not import torch."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from ...runtime.proposals import Pair, Part, Proposal, Propose, RunNetwork
from ...text.edits import split
from ...training.batches import by_length
from .actions import COPY, END, STAY, Actions, forms, unspelled
from .config import LABEL_SMOOTHING
from .features import Window, cuts, read
from .priors import Priors
from .search import Decoder, Path, search

WINDOW, BATCH_CHARACTERS = 512, 32_768  # An LSTM reads longer rows than it was trained on, and they need fewer cuts.


def transduce(run: RunNetwork, actions: Actions, priors: Priors, pairs: Sequence[Pair]) -> list[Proposal]:
    texts = [list(_windows(instruction, text + END)) for instruction, text in pairs]
    distinct = list(dict.fromkeys(window for windows in texts for window in windows))
    parts: dict[Window, list[Part]] = {}
    for group in by_length([len(each.text) for each in distinct], BATCH_CHARACTERS):
        batch = [distinct[at] for at in group]
        sizes = np.array([len(each.text) for each in batch])
        seen = read(batch, sizes.max())
        decoder = Decoder(*run({"features": seen.features, "mirror": seen.mirror}))
        paths = search(decoder, actions, priors, sizes, seen.forms)
        parts |= {each: parts_of(each.text, actions, path) for each, path in zip(batch, paths, strict=True)}
    return [Proposal([part for window in windows for part in parts[window]]) for windows in texts]


def _windows(instruction: str, text: str) -> Iterator[Window]:
    return (Window(instruction, text[start:stop], start == 0) for start, stop in cuts(text, WINDOW))


def parts_of(text: str, actions: Actions, path: Path) -> list[Part]:
    """A change takes in the whole words that it touches, so that a threshold never leaves half of one.

    Its confidence is the probability of all its actions. That of what is kept is its least sure action's.
    """
    body = text.removesuffix(END)
    if not any(path.actions):
        return [Part(body, body, _unsmoothed(min(path.log_probs)))]
    written, sure, pointer = [""] * len(text), [1.0] * len(text), 0
    for number, log_prob in zip(*path, strict=True):
        how, added = actions.listed[number]
        at = max(pointer - 1, 0) if how == STAY else pointer
        written[at] += text[at] if number == COPY else forms(text[at])[how] + added
        sure[at] *= _unsmoothed(log_prob)
        pointer += how != STAY
    written[-1] = written[-1].replace(END, "")
    sizes = (len(side) for piece in split(body) for side in piece)
    inner = (edge - 1 for edge in accumulate(sizes) if edge <= len(body))  # `split` puts a space first.
    edges = dict.fromkeys([0, *inner, len(text)])
    parts = []
    for kept, spans in groupby(pairwise(edges), lambda span: body[slice(*span)] == "".join(written[slice(*span)])):
        starts, stops = zip(*spans, strict=True)
        run = slice(starts[0], stops[-1])
        old, new = body[run], body[run] if kept else unspelled("".join(written[run]))
        parts.append(
            Part(old, old, 0.0) if new is None else Part(old, new, min(sure[run]) if kept else math.prod(sure[run]))
        )
    return parts


def _unsmoothed(log_prob: float) -> float:
    """Training never let the network be wholly sure."""
    return min(math.exp(log_prob) / (1 - LABEL_SMOOTHING), 1.0)


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    return partial(transduce, run, Actions.from_json(facts["actions"]), Priors.from_json(facts["priors"]))
