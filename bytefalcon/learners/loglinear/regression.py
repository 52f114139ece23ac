"""Fitting a table by AdaGrad (Duchi et al. 2011), with features dropped at random (Wager et al. 2013).

Shapes are as in `weights.py`.
"""

from collections.abc import Iterator

import numpy as np

from bytefalcon.learners.loglinear.weights import Table

EPOCHS, RATE, DROPPED = 5, 0.15, 0.3
DAMPING = 0.05  # Where the sums of squared gradients begin, so that a small first gradient makes a small step.
# An update touches every weight, so their number in an epoch is bounded. That keeps the time linear in the corpus.
BATCH, FEWEST_UPDATES, MOST_UPDATES = 500, 8, 64
NEGLIGIBLE = 0.02  # A weight.


def fit_table(features: np.ndarray, actions: np.ndarray, size: int) -> Table:
    """From [M, F] hashes and the [M] actions taken, of `size` in all. Action 0 copies."""
    keys, rows = np.unique(features.ravel(), return_inverse=True)
    rows, changed, rng = rows.reshape(features.shape), actions != 0, np.random.default_rng(0)
    met = np.sort((rows[changed] * size + actions[changed, None]).ravel())
    owners, supported = np.divmod(met[np.diff(met, prepend=-1) > 0], size)
    counts = np.bincount(owners, minlength=len(keys) + 1)
    table = Table(keys, np.zeros(len(counts), np.float32), counts, supported, np.zeros(len(owners), np.float32))
    _fit_changes(table, rows, changed, rng)
    _fit_actions(table, rows[changed], actions[changed], size, rng)
    return _pruned(table, owners)


def _fit_changes(table: Table, rows: np.ndarray, changed: np.ndarray, rng: np.random.Generator) -> None:
    """Logistic regression."""
    optimizer = _AdaGrad(table.change)
    for steps, kept in _batches(rows, len(table.keys), rng):
        errors = 0.5 + np.tanh(table.change[kept].sum(1) / (1 - DROPPED) / 2) / 2 - changed[steps]
        optimizer.step(kept.ravel(), errors.repeat(kept.shape[1]))
        table.change[-1] = 0


def _fit_actions(table: Table, rows: np.ndarray, actions: np.ndarray, size: int, rng: np.random.Generator) -> None:
    """Softmax regression."""
    optimizer = _AdaGrad(table.values)
    for steps, kept in _batches(rows, len(table.keys), rng):
        places, cells = table.entries(kept, size)
        scores = np.bincount(cells, table.values[places], len(steps) * size).reshape(-1, size) / (1 - DROPPED)
        errors = np.exp(scores - scores.max(1, keepdims=True), dtype=np.float32)
        errors /= errors.sum(1, keepdims=True)
        errors[np.arange(len(steps)), actions[steps]] -= 1
        optimizer.step(places, errors.ravel()[cells])


def _batches(rows: np.ndarray, blank: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some steps, and their rows with the `blank` one for those that are dropped."""
    updates = min(max(len(rows) // BATCH, FEWEST_UPDATES), MOST_UPDATES, len(rows))
    for _ in range(EPOCHS if updates else 0):
        for steps in np.array_split(rng.permutation(len(rows)), updates):
            kept = rows[steps]
            np.putmask(kept, rng.integers(256, size=kept.shape, dtype=np.uint8) < 256 * DROPPED, blank)
            yield steps, kept


class _AdaGrad:
    def __init__(self, weights: np.ndarray) -> None:
        self._weights, self._squares = weights, np.full_like(weights, DAMPING)

    def step(self, places: np.ndarray, errors: np.ndarray) -> None:
        gradient = np.zeros_like(self._weights)
        np.add.at(gradient, places, errors.astype(np.float32, copy=False))
        self._squares += gradient * gradient
        self._weights -= RATE * gradient / np.sqrt(self._squares)


def _pruned(table: Table, owners: np.ndarray) -> Table:
    """Without negligible weights, and rounded as a saved table is."""
    entries = np.abs(table.values) > NEGLIGIBLE
    counts = np.bincount(owners[entries], minlength=len(table.counts))
    rows = (counts > 0) | (np.abs(table.change) > NEGLIGIBLE)
    rows[[0, -1]] = True
    change, values = (own.astype(np.float16).astype(np.float32) for own in (table.change[rows], table.values[entries]))
    return Table(table.keys[rows[:-1]], change, counts[rows], table.actions[entries], values)
