"""A transducer's examples: records cut into windows, with their actions, in batches of a few fixed shapes."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from random import Random
from typing import NamedTuple

import numpy as np

from bytefalcon.learners.transducer.actions import STAY, Actions
from bytefalcon.learners.transducer.alignment import Aligned, Aligner, stretches
from bytefalcon.learners.transducer.augmentation import Recombiner, augmented_share, by_instruction
from bytefalcon.learners.transducer.features import GRAMS, WORDS, Window, cuts, history, mix, preceding, read
from bytefalcon.runtime.records import Record
from bytefalcon.text.symbols import END
from bytefalcon.training.batches import IGNORED, Batch, bucketed, padded_length, stack

HIDDEN_WORDS, HIDDEN_GRAMS, HIDDEN_HISTORY = 0.4, 0.3, 0.2  # The shares of those hashes that training hides.
REMEMBERED_RECORDS, REMEMBERED_WINDOWS = 2000, 100_000
RECOMBINED_CHARACTERS = 100_000


class Example(NamedTuple):
    window: Window
    actions: np.ndarray  # [U]


class ActionExamples:
    """Records of any length, in windows of at most `size` characters. None is left out."""

    left_out = 0

    def __init__(
        self, record: Callable[[int], Record], keys: np.ndarray, aligner: Aligner, actions: Actions, size: int
    ) -> None:
        self._record, self._aligner, self._actions = record, aligner, actions
        spans = ((index, *span) for index in range(len(keys)) for span in cuts(record(index).text + END, size))
        self._spans: np.ndarray = np.fromiter(spans, np.dtype((np.int32, 3)))
        self._sizes = self._spans[:, 2] - self._spans[:, 1]
        self.lengths, self.keys = bucketed(self._sizes), keys[self._spans[:, 0]]
        self._augmented = augmented_share(int(self._sizes.sum()))
        self._aligned = lru_cache(maxsize=REMEMBERED_RECORDS)(self._align)
        self._real = lru_cache(maxsize=REMEMBERED_WINDOWS)(
            lambda example: self._labelled(example, *self._part(example))
        )

    def batch(self, indices: Sequence[int], noise_seed: Sequence[int] | None = None) -> Batch:
        """An example's noise depends on itself alone, so a step is the same however it is split."""
        length = padded_length(self, indices)
        if noise_seed is None:
            return labelled_batch(list(map(self._real, indices)), self._actions, length)
        salts = mix(np.array(indices, np.uint64), np.random.SeedSequence(noise_seed).generate_state(1, np.uint64))
        batch = labelled_batch(list(map(self._varied, indices, salts.tolist())), self._actions, length)
        features, past, places = (batch.arrays[name] for name in ("features", "history", "places"))
        draws = _draws(features, salts[:, None, None])
        features[..., GRAMS] *= draws[..., GRAMS] >= HIDDEN_GRAMS
        features[..., WORDS] *= draws[..., WORDS.start, None] >= HIDDEN_WORDS
        past *= _draws(past + places[:, None] % length, salts[places // length, None]) >= HIDDEN_HISTORY
        return batch

    def _align(self, index: int) -> tuple[str, Aligned]:
        instruction, text, output = self._record(index)
        return instruction, self._aligner.align(stretches(text, output)).ended()

    def _part(self, example: int) -> tuple[str, Aligned]:
        index, start, stop = self._spans[example].tolist()
        instruction, whole = self._aligned(index)
        return instruction, whole.between(start, stop)

    def _labelled(self, example: int, instruction: str, part: Aligned) -> Example:
        window = Window(instruction, part.text, bool(self._spans[example, 1] == 0))
        return Example(window, np.array(self._actions.path(*part), np.int32))

    def _varied(self, example: int, salt: int) -> Example:
        if salt / 2**64 >= self._augmented:
            return self._real(example)
        instruction, part = self._part(example)
        if recombiner := self._recombiners.get(instruction):
            part = recombiner.vary(part, self.lengths[example], Random(salt))
        return self._labelled(example, instruction, part)

    @cached_property
    def _recombiners(self) -> dict[str, Recombiner]:
        return by_instruction(map(self._part, range(np.searchsorted(self._sizes.cumsum(), RECOMBINED_CHARACTERS))))


def labelled_batch(examples: Sequence[Example], actions: Actions, length: int) -> Batch:
    """`features` and `mirror`, as `read` gives them; then `places` among the B * T, `history` and `targets`.

    Those three have a row for each action, and are padded to a number that seldom depends on more than B and T.
    """
    seen = read([example.window for example in examples], length)
    targets = stack([example.actions for example in examples], IGNORED)
    real, numbers = targets != IGNORED, np.maximum(targets, 0)
    moves = actions.how[numbers] != STAY
    places = np.minimum(moves.cumsum(1) - moves, length - 1) + length * np.arange(len(examples))[:, None]
    done = preceding((numbers + 1).astype(np.uint64), np.full(numbers.shape, 16, np.uint64))
    written = preceding(*actions.writes(numbers, seen.forms.reshape(len(examples) * length, -1)[places]))
    count, room = int(real.sum()), len(examples) * length * 9 // 8
    while room < count:
        room *= 2

    def padded(values: np.ndarray, fill: int = 0) -> np.ndarray:
        return np.concatenate([values, np.full((room - count, *values.shape[1:]), fill)])

    arrays = {"features": seen.features, "mirror": seen.mirror, "places": padded(places[real])}
    arrays |= {"history": padded(history(done[real], written[real])), "targets": padded(targets[real], IGNORED)}
    return Batch(arrays, (count, 0), sum(len(example.window.text) for example in examples))


def _draws(hashes: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """Uniform between 0 and 1."""
    return mix(hashes.astype(np.uint64), salts) / 2**64
