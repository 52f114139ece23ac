"""What held-out records and the column add to a model's doubts: harmless novelties, and the folds' disputes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice

from bytefalcon.evaluation.calibration import NEARLY_ALWAYS
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.runtime.novelty import FEWEST, dispute_keys
from bytefalcon.runtime.records import Prompt, Record

MOST_TRIED = 1500  # Texts of the column that every fold's model is tried on.

Trial = tuple[Predictions, Sequence[Record]]  # A model, and records that it has not learned.


def refine_doubts(final: Predictions, trials: Sequence[Trial], column: Iterable[Prompt]) -> None:
    """The trials' own models take the harmless aspects too, so that their marks are those that a user would get."""
    harmless = harmless_aspects(trials)
    for predictions in final, *(own for own, _ in trials):
        if predictions.model.novelty:
            predictions.model.novelty.harmless = harmless
    right = [record for own, part in trials for record in _right(own, part)]
    share = len(right) / max(sum(len(part) for _, part in trials), 1)
    if not (novelty := final.model.novelty) or share <= 0.5:
        return
    rows = [Record(*prompt, "") for prompt in islice(column, MOST_TRIED)]
    if share >= NEARLY_ALWAYS and any(record.text == record.output for record in right):
        made = zip(rows, final.proposals(rows), strict=True)
        novelty.heed_clean_rows([row.text for row, own in made if not own.is_declined and own.at(0).text == row.text])
    if len(trials) > 1:
        novelty.disputed = _disputed(final, [own for own, _ in trials], rows)


def harmless_aspects(trials: Sequence[Trial]) -> frozenset[str]:
    """Those in which several records were new, and no more often wrong than the records that were new in nothing."""
    right_when_new: dict[str, list[bool]] = defaultdict(list)
    for predictions, records in trials:
        if not (novelty := predictions.model.novelty):
            continue
        proposals = zip(records, predictions.proposals(records), strict=True)
        answered = [record for record, proposal in proposals if not proposal.is_declined]
        for record, result in zip(answered, predictions.texts(answered), strict=True):
            for aspect in {aspect for aspect, _ in novelty.news(record.text, result)} or {""}:
                right_when_new[aspect].append(result == record.output)
    usual = right_when_new.pop("", [True])
    share = sum(usual) / len(usual)
    tried = {aspect: right for aspect, right in right_when_new.items() if len(right) >= FEWEST}
    return frozenset(aspect for aspect, right in tried.items() if sum(right) >= share * len(right))


def _right(predictions: Predictions, records: Sequence[Record]) -> list[Record]:
    return [
        record for record, text in zip(records, predictions.unguarded(records), strict=True) if text == record.output
    ]


def _disputed(final: Predictions, folds: Sequence[Predictions], rows: Sequence[Record]) -> frozenset[int]:
    """The texts for which a fold's model is sure of another result, and the layouts of which most texts are such."""
    ours = {row: made.at(0).text for row, made in zip(rows, final.guarded(rows), strict=True) if not made.doubt}
    disputed = set()
    for fold in folds:
        differing = [row for row, text in zip(ours, fold.unguarded(list(ours)), strict=True) if text != ours[row]]
        disputed |= {row for row, made in zip(differing, fold.guarded(differing), strict=True) if not made.doubt}
    keys = [dispute_keys(row.text) for row in disputed]
    layouts, in_all = Counter(layout for _, layout in keys), Counter(dispute_keys(row.text)[1] for row in ours)
    common = (layout for layout, count in layouts.items() if count >= FEWEST and 2 * count > in_all[layout])
    return frozenset([*(text for text, _ in keys), *common])
