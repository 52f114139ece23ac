"""Which source each step is taken from, and which of its examples."""

from functools import cache

import numpy as np

from bytefalcon.errors import UserError
from bytefalcon.packing.sources import PAIRS, Sources
from bytefalcon.training.batches import Examples, Order
from bytefalcon.training.schedule import Stage, parse_stages
from bytefalcon.training.settings import Settings
from bytefalcon.training.trainable import Trainable

FRESH_SHARE, MOST_REPEATS = 0.3, 3  # The share of an epoch that a cycle would give to its new records.
# The usual step is too little work to fill a GPU. But a small corpus needs the updates more than the speed.
GPU_STEP, FEWEST_STEPS_AN_EPOCH = 8, 32
PERIOD = 1000  # Steps, after which the sources' turns repeat.


class MixtureSampler:
    """A step is of one source, so that its rows are alike. The sources take turns, as often as they weigh."""

    def __init__(self, model: Trainable, sources: Sources, settings: Settings, fresh: np.ndarray, on_gpu: bool) -> None:
        self._model, self._sources, self._settings, self._fresh = model, sources, settings, fresh
        self._turns, self._on_gpu = interleave(sources.weights), on_gpu
        self.examples, self._order = cache(self._examples), cache(self._ordered)
        self.left_out = sum(self.examples(name, 0).left_out for name in sources.by_name)
        self._require_examples()

    @property
    def steps_per_epoch(self) -> int:
        """Until every source has been read once."""
        epochs = {name: self._order(name, 0, 1.0)[1].steps_per_epoch for name in self._sources.by_name}
        return max(round(steps * len(self._turns) / self._turns.count(name)) for name, steps in epochs.items())

    def step(self, data_step: int, stage: Stage) -> tuple[Examples, list[int]]:
        rounds, turn = divmod(data_step, len(self._turns))
        name = self._turns[turn]
        pool, order = self._order(name, stage.context, stage.batch)
        own_step = rounds * self._turns.count(name) + self._turns[:turn].count(name)
        return self.examples(name, stage.context), pool[order[own_step]].tolist()

    def _examples(self, name: str, context: int) -> Examples:
        return self._model.examples(self._sources, name, "train", context)

    def _ordered(self, name: str, context: int, batch: float) -> tuple[np.ndarray, Order]:
        """The examples of an epoch, and the order that indexes them."""
        examples, settings = self.examples(name, context), self._settings
        pool, scale = _pool(examples, self._fresh), batch * settings.gradient_accumulation
        rows = settings.batch_size and max(1, round(settings.batch_size * scale))
        lengths, tokens = examples.lengths[pool], self._model.step_tokens()
        if self._on_gpu:
            tokens = min(GPU_STEP * tokens, max(tokens, int(lengths.sum()) // FEWEST_STEPS_AN_EPOCH))
        return pool, Order(lengths, settings.seed, round(tokens * scale), rows)

    def _require_examples(self) -> None:
        reason, remedy = self._model.unlearnable
        for context in {0, *(stage.context for stage in parse_stages(self._settings.stages))}:
            if self._sources.pairs and not len(self.examples(PAIRS, context).lengths):
                remedy = "raise the context in --stages" if context else remedy
                raise UserError(f"Every training record is {reason}; {remedy}.")


def interleave(weights: dict[str, float]) -> list[str]:
    """Each source's turns are evenly spaced, and it has at least one."""
    turns = {name: max(1, round(PERIOD * weight / sum(weights.values()))) for name, weight in weights.items()}
    return [
        name for _, name in sorted(((at + 0.5) / count, name) for name, count in turns.items() for at in range(count))
    ]


def _pool(train: Examples, fresh_keys: np.ndarray) -> np.ndarray:
    """Repeats the side that is short of its share: a few new records would be missed, and a flood displaces the old."""
    is_fresh = np.isin(train.keys, fresh_keys)
    pool = [np.arange(len(is_fresh))]
    for side, share in (is_fresh, FRESH_SHARE), (~is_fresh, 1 - FRESH_SHARE):
        own = np.flatnonzero(side)
        wanted = share / (1 - share) * (len(side) - len(own))
        pool += [own] * (min(round(wanted / max(len(own), 1)), MOST_REPEATS) - 1)
    return np.concatenate(pool)
