"""The report on a model's rewrites of some records."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from bytefalcon.console import counted, progress
from bytefalcon.corpus.alignment import word_diff
from bytefalcon.corpus.records import Record
from bytefalcon.evaluation.metrics import (
    Scorer,
    edit_scores,
    intervals,
    no_worse,
    percent,
    scores,
    selection_metric,
    surely_better,
)
from bytefalcon.files import Report
from bytefalcon.inference.proposals import Proposal
from bytefalcon.inference.rewriter import Rewriter

CHUNK = 512
SHOWN = 5
TIMED_TEXTS, TIMED_SECONDS = 15, 2.0
MOST_INSTRUCTIONS = 20
FEWEST_TO_TUNE = 50  # Records of one instruction.
THRESHOLDS = 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1.0  # Few, so that tuning flatters little.


def propose_all(rewriter: Rewriter, records: Sequence[Record]) -> list[Proposal]:
    proposals: list[Proposal] = []
    with progress("Scoring") as update:
        for start in range(0, len(records), CHUNK):
            update(start / len(records), counted(len(records), "record"))
            proposals += rewriter.propose([record[:2] for record in records[start : start + CHUNK]])
    return proposals


def latency(rewriter: Rewriter, records: Sequence[Record]) -> float:
    """The median milliseconds for one text alone, over the first few."""
    seconds: list[float] = []
    for record in records[:TIMED_TEXTS]:
        start = time.perf_counter()
        rewriter.propose([record[:2]])
        seconds.append(time.perf_counter() - start)
        if sum(seconds) > TIMED_SECONDS:
            break
    return round(1000 * median(seconds), 2)


def decide(rewriter: Rewriter, records: Sequence[Record], proposals: Sequence[Proposal]) -> list[str]:
    pairs = zip(records, proposals, strict=True)
    return [proposal.at(rewriter.threshold(record.instruction)).text for record, proposal in pairs]


def tune_thresholds(scorer: Scorer, proposals: Sequence[Proposal]) -> tuple[float, dict[str, float]]:
    """One for each instruction with enough records, and one for the rest: what suits one task can ruin another."""
    tried = np.array([scorer.counts([proposal.at(each).text for proposal in proposals]) for each in THRESHOLDS])
    instructions = [record.instruction for record in scorer.records]
    own, rest = {}, np.ones(len(instructions), bool)
    for name, count in Counter(instructions).items():
        if FEWEST_TO_TUNE <= count < len(instructions):
            rows = np.array([instruction == name for instruction in instructions])
            own[name], rest = _best_threshold(tried[:, rows], scorer.copy[rows]), rest & ~rows
    rest |= not rest.any()
    return _best_threshold(tried[:, rest], scorer.copy[rest]), own


def _best_threshold(tried: np.ndarray, copy: np.ndarray) -> float:
    """The best of those that lose to copying on neither score, as 1 cannot. Of equals, the middle one."""
    values = [selection_metric(counts) if no_worse(counts, copy) else -np.inf for counts in tried]
    best = [threshold for threshold, value in zip(THRESHOLDS, values, strict=True) if value == max(values)]
    return best[(len(best) - 1) // 2]


def evaluate(scorer: Scorer, predictions: Sequence[str]) -> Report:
    records, counts = scorer.records, scorer.counts(predictions)
    correct = [row for row, record in enumerate(records) if record.text == record.output]
    by_instruction = defaultdict(list)
    for row, record in enumerate(records):
        by_instruction[record.instruction].append(row)
    commonest = sorted(by_instruction.items(), key=lambda item: -len(item[1]))[:MOST_INSTRUCTIONS]
    wrong = [row for row, record in enumerate(records) if predictions[row] != record.output]
    wrong.sort(key=lambda row: selection_metric(counts[row : row + 1]))
    to_change = [row for row, record in enumerate(records) if record.text != record.output]
    beats_copy = no_worse(counts, scorer.copy) and selection_metric(counts) > selection_metric(scorer.copy)
    return {
        **summarize(scorer, counts, slice(None)),
        "intervals": intervals(counts),
        "beats_copy": beats_copy,
        "surely_beats_copy": beats_copy and surely_better(counts, scorer.copy),
        "edits": edit_scores(records, predictions),
        "already_correct": len(correct),
        "damaged": percent(sum(predictions[row] != records[row].text for row in correct), len(correct)),
        "by_instruction": {name: summarize(scorer, counts, np.array(rows)) for name, rows in commonest},
        "samples": [_case(records[row], predictions[row]) for row in to_change[:SHOWN]],
        "worst": [_case(records[row], predictions[row]) for row in wrong[:SHOWN]],
    }


def summarize(scorer: Scorer, counts: np.ndarray, rows: np.ndarray | slice) -> Report:
    return {"rows": len(counts[rows]), **scores(counts[rows]), "copy": scores(scorer.copy[rows])}


def _case(record: Record, prediction: str) -> Report:
    diffs = {"diff": word_diff(record.text, prediction), "expected_diff": word_diff(record.text, record.output)}
    return {**record._asdict(), "prediction": prediction, **diffs}
