"""A transducer whose actions are scored by softmax regression on hashed features, in place of an LSTM.

It learns in about a second, and on a few hundred examples it is mostly the better of the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bytefalcon.console import counted
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.splits import FOLDS, Dataset
from bytefalcon.files import read_json, require_version, write_json
from bytefalcon.learners.base import Assessment, Export, Model, Prospect, QuickLearner
from bytefalcon.learners.loglinear.decoding import LogLinear, restore
from bytefalcon.learners.loglinear.fitting import fit_transducer
from bytefalcon.learners.loglinear.reversing import MADE, made_pairs
from bytefalcon.learners.ranking import DraftsWords, read_words
from bytefalcon.learners.transducer import LEARNER as NEURAL
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record, are_conversations, sample, size
from bytefalcon.words.choices import Draft
from bytefalcon.words.counting import word_model
from bytefalcon.words.model import WordModel

WEIGHTS, VERSION = "loglinear.json", 1
MOST_RECORDS, MOST_CHARACTERS = 50_000, 200_000  # Of texts and outputs.
OUTGROWN = 2 * MOST_CHARACTERS
REAL_USES = 3  # Times that a real pair is learned from, beside pairs that were made.
FEWER_FOLDS = (40_000, 3), (4000, 5)  # Above so many characters, so many folds.


@dataclass(kw_only=True)
class LogLinearModel(DraftsWords):
    kind = "loglinear"
    transducer: LogLinear

    def drafts(self, words: WordModel, pairs: Sequence[Pair]) -> list[Draft]:
        return self.transducer.drafts(words, pairs)

    def describe(self) -> str:
        return f"log-linear model of {counted(len(self.transducer.table.keys), 'feature')}"

    def write(self, folder: Path) -> None:
        write_json(folder / WEIGHTS, {"format_version": VERSION, **self.transducer.to_json()}, indent=None)
        self.write_words(folder)

    def export(self) -> Export:
        disclosure = "`config.json` lists runs of a few characters from them, and hashes of their words"
        return Export(restore, {"loglinear": self.transducer.to_json()}, disclosure=disclosure)


class LogLinearLearner(QuickLearner):
    kind, learns_gradually = "loglinear", True

    def assess(self, data: Dataset) -> Assessment:
        """Long outputs that have little to do with their texts would take minutes to align, for nothing."""
        if are_conversations(data.train):
            return Assessment(Prospect.NONE, "the corpus holds conversations")
        if sum(map(size, data.train)) > OUTGROWN:
            return Assessment(Prospect.NONE, "the corpus is large, and the time is better spent on a network")
        if not data.has_short_texts and (reason := data.edits.beyond_edits) and not _spells_anew(data):
            return Assessment(Prospect.NONE, reason)
        return Assessment(Prospect.POSSIBLE, "the outputs follow their texts letter by letter")

    def folds(self, data: Dataset) -> int:
        characters = sum(map(size, data.records)) + min(sum(map(len, data.hints.clean)), MADE)
        return next((folds for least, folds in FEWER_FOLDS if characters > least), FOLDS)

    def fit(self, records: Sequence[Record], hints: Hints) -> Model:
        learned = list(sample(records, MOST_RECORDS, MOST_CHARACTERS)) or [Record("", "", "")]
        if made := self.more_examples(records, hints):
            learned = learned * REAL_USES + made
        words = word_model([record.output for record in sample(records)], hints.clean)
        return LogLinearModel(transducer=fit_transducer(learned), words=words)

    def more_examples(self, records: Sequence[Record], hints: Hints) -> list[Record]:
        return made_pairs(records, hints.clean)

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / WEIGHTS)
        require_version(folder / WEIGHTS, saved["format_version"], VERSION)
        return LogLinearModel(transducer=LogLinear.from_json(saved), words=read_words(folder))


def _spells_anew(data: Dataset) -> bool:
    return NEURAL.assess(data).prospect >= Prospect.LIKELY


LEARNER = LogLinearLearner()
