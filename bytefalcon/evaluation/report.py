"""The report on a model's rewrites of some records."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from bytefalcon.evaluation.calibration import TOLERATED_CHANGES, calibration_error
from bytefalcon.evaluation.metrics import (
    Scores,
    count,
    count_copying,
    edit_scores,
    intervals,
    percent,
    selection_metric,
    surely_better,
)
from bytefalcon.files import Report
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.differences import Difference, is_wanted
from bytefalcon.runtime.records import Record
from bytefalcon.runtime.results import Reviewed
from bytefalcon.text.alignment import word_diff

SHOWN = 5
TIMED_TEXTS, TIMED_SECONDS = 15, 2.0
MOST_INSTRUCTIONS = 20


def evaluate(records: Sequence[Record], predictions: Sequence[str], lookup: Sequence[str] | None) -> Report:
    """`lookup` is the baseline's predictions, if there is a corpus to make its table from."""
    if not records:
        nothing = dict.fromkeys(Scores._fields)
        return {"rows": 0, **nothing, "copy": nothing, "lookup": None}
    counts, copy = count(records, predictions), count_copying(records)
    ours, copying, table = Scores.of(counts), Scores.of(copy), Scores.of(count(records, lookup)) if lookup else None
    correct = [row for row, record in enumerate(records) if record.text == record.output]
    by_instruction = defaultdict(list)
    for row, record in enumerate(records):
        by_instruction[record.instruction].append(row)
    commonest = sorted(by_instruction.items(), key=lambda item: -len(item[1]))[:MOST_INSTRUCTIONS]
    wrong = [row for row, record in enumerate(records) if predictions[row] != record.output]
    wrong.sort(key=lambda row: selection_metric(counts[row : row + 1]))
    to_change = [row for row, record in enumerate(records) if record.text != record.output]
    beats_copy = ours.shortfall(copying) <= 0 and ours.selection_metric > copying.selection_metric
    return {
        **summarize(counts, copy),
        "lookup": table.report() if table else None,
        "intervals": intervals(counts),
        "beats_copy": beats_copy,
        "surely_beats_copy": beats_copy and surely_better(counts, copy),
        "loses_to_lookup": table is not None and ours.selection_metric < table.selection_metric,
        "edits": edit_scores(records, predictions),
        "already_correct": len(correct),
        "damaged": percent(sum(predictions[row] != records[row].text for row in correct), len(correct)),
        "by_instruction": {name: summarize(counts[rows], copy[rows]) for name, rows in commonest},
        "samples": [_case(records[row], predictions[row]) for row in to_change[:SHOWN]],
        "worst": [_case(records[row], predictions[row]) for row in wrong[:SHOWN]],
    }


def trust(records: Sequence[Record], results: Sequence[Reviewed]) -> Report:
    """Whether its confidence and its marks can be relied on."""
    right = [result.text == record.output for result, record in zip(results, records, strict=True)]
    unmarked = [is_right for is_right, result in zip(right, results, strict=True) if not result.review]
    return {
        "for_review": len(results) - len(unmarked),
        "unmarked_right": percent(sum(unmarked), len(unmarked)),
        "calibration_error": calibration_error([result.confidence for result in results], right) if results else None,
        "changes": _trust_in_changes(records, results),
    }


def _trust_in_changes(records: Sequence[Record], results: Sequence[Reviewed]) -> Report:
    made, right = 0, []
    for record, result in zip(records, results, strict=True):
        own = [change for change in result.changes if change.made]
        made += len(own)
        trusted = (Difference(change.start, change.old, change.new) for change in own if not change.review)
        right += [is_wanted(difference, record.text, record.output) for difference in trusted]
    unmarked = {
        "unmarked": len(right),
        "unmarked_wrong": right.count(False),
        "precision": percent(sum(right), len(right)),
    }
    return {"made": made, "for_review": made - len(right), **unmarked, "tolerated": 100 * TOLERATED_CHANGES}


def summarize(counts: np.ndarray, copy: np.ndarray) -> Report:
    return {"rows": len(counts), **Scores.of(counts).report(), "copy": Scores.of(copy).report()}


def latency(rewriter: Rewriter, records: Sequence[Record]) -> float:
    """The median milliseconds for one text alone, over the first few."""
    seconds: list[float] = []
    for record in records[:TIMED_TEXTS]:
        start = time.perf_counter()
        rewriter.propose([record.prompt])
        seconds.append(time.perf_counter() - start)
        if sum(seconds) > TIMED_SECONDS:
            break
    return round(1000 * median(seconds), 2)


def _case(record: Record, prediction: str) -> Report:
    diffs = {"diff": word_diff(record.text, prediction), "expected_diff": word_diff(record.text, record.output)}
    return {**record._asdict(), "prediction": prediction, **diffs}
