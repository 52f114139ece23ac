"""How far a model trusts its word model, from records that it has not learned.

Each of those records is itself predicted with the weights that the other folds give, so the score is not flattered.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bytefalcon.corpus.splits import fold_of
from bytefalcon.evaluation.doubts import Trial
from bytefalcon.evaluation.held_out import Predictions
from bytefalcon.evaluation.metrics import count, selection_metric
from bytefalcon.learners.base import Model
from bytefalcon.learners.ranking import DraftsWords, RanksWords
from bytefalcon.runtime.records import Record, sample
from bytefalcon.words.choices import decide
from bytefalcon.words.model import Weights
from bytefalcon.words.weighing import Lesson, fit_weights, lessons, prior_weights

FITTED_ON, TRIED_ON = (1000, 100_000), (300, 50_000)  # Records and characters of a trial, at most.
CONTEXT_WEIGHTS = 0.25, 0.0, 0.5  # The first stands unless another is better.


def weigh_words(model: Model, trials: Sequence[Trial]) -> None:
    """The trials' own models take the weights too."""
    if not isinstance(model, RanksWords):
        return
    prior = prior_weights(model.words.language)
    weights = _fitted(trials, prior) if isinstance(model, DraftsWords) else _best_tried(*trials[0], prior)
    for own in model, *(predictions.model for predictions, _ in trials):
        assert isinstance(own, RanksWords)
        own.words.weights = weights


def _fitted(trials: Sequence[Trial], prior: Weights) -> Weights:
    taught: dict[int, list[Lesson]] = defaultdict(list)
    drafted = []
    for predictions, records in trials:
        model = predictions.model
        assert isinstance(model, DraftsWords)
        whole = (record for record in records if len(predictions.rewriter.layout(record.text)) == 1)
        tried = list(sample(whole, *FITTED_ON))
        for record, draft in zip(tried, model.drafts(model.words, [record.prompt for record in tried]), strict=True):
            taught[fold_of(record)] += lessons(draft, record.output)
            drafted.append((predictions, record, draft))

    def without(left_out: int | None) -> Weights:
        return fit_weights([lesson for fold, own in taught.items() if fold != left_out for lesson in own], prior)

    by_fold = {fold: without(fold) for fold in taught}
    for predictions, record, draft in drafted:
        predictions.take(record, decide(draft, by_fold[fold_of(record)]))
    return without(None)


def _best_tried(predictions: Predictions, records: Sequence[Record], prior: Weights) -> Weights:
    """For a model that has the word model inside its search, where nothing can be ranked again."""
    model = predictions.model
    assert isinstance(model, RanksWords)
    records, tried = list(sample(records, *TRIED_ON)), [prior._replace(context=own) for own in CONTEXT_WEIGHTS]
    made = []
    for weights in tried:
        model.words.weights = weights
        made.append(predictions.rewriter.propose([record.prompt for record in records]))
    counts = [count(records, [proposal.at(0).text for proposal in proposals]) for proposals in made]
    folds = np.array(list(map(fold_of, records)))

    def without(left_out: int | None) -> int:
        others = folds != left_out
        return int(np.argmax([selection_metric(own[others]) for own in counts])) if others.any() else 0

    by_fold = {fold: without(fold) for fold in set(folds.tolist())}
    for row, record in enumerate(records):
        predictions.take(record, made[by_fold[fold_of(record)]][row])
    return tried[without(None)]
