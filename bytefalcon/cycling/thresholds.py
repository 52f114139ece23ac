"""How sure a model must be to make a change. Each threshold is an entry for `choose`, and so is copying."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bytefalcon.cycling.choice import Entry, choose
from bytefalcon.evaluation.doubts import harmless_aspects
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import Scores, count
from bytefalcon.runtime.records import Record

# The first stands unless another is better. At the last, a model copies every text.
THRESHOLDS = 0.1, 0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1.0
FEWEST_TO_TUNE = 50  # Records of one instruction, for it to get a threshold of its own.


def tune(predictions: Predictions, records: Sequence[Record]) -> None:
    """Set the model's thresholds, and then calibrate the results that those give."""
    usage = predictions.model.usage
    if not records:
        usage.min_confidence = usage.min_confidence or THRESHOLDS[0]
        return
    instructions = [record.instruction for record in records]
    usage.min_confidence, usage.thresholds = best_thresholds(instructions, counts_by_threshold(predictions, records))
    if (novelty := predictions.model.novelty) and not predictions.kept:
        novelty.harmless = harmless_aspects([(predictions, records)])
    predictions.calibrate(records)
    predictions.calibrate_changes(records)


def counts_by_threshold(predictions: Predictions, records: Sequence[Record]) -> np.ndarray:
    """[T, N, 22], of the results as they would be returned."""
    return np.array([count(records, predictions.texts(records, threshold)) for threshold in THRESHOLDS])


def best_thresholds(instructions: Sequence[str], tried: np.ndarray) -> tuple[float, dict[str, float]]:
    """One for the rest, and one for each instruction with enough records: what suits one change can ruin another."""
    own = {}
    for instruction, uses in Counter(instructions).items():
        if FEWEST_TO_TUNE <= uses < len(instructions):
            own[instruction] = best_threshold(tried[:, [other == instruction for other in instructions]])
    rest = [instruction not in own for instruction in instructions]
    return best_threshold(tried[:, rest] if any(rest) else tried), own


def best_threshold(tried: np.ndarray) -> float:
    """One that is behind copying on either score is no entry: a gain in exact match may not be paid for in garble."""
    rows, copying = range(tried.shape[1]), Scores.of(tried[-1])
    entries = {
        Entry(str(threshold), rows, counts): threshold
        for threshold, counts in zip(THRESHOLDS, tried, strict=True)
        if Scores.of(counts).shortfall(copying) <= 0
    }
    return entries[choose(list(entries)).winner]
