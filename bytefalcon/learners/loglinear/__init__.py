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
from bytefalcon.learners.ranking import DraftsWords, read_words
from bytefalcon.learners.transducer import LEARNER as NEURAL
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record, sample, size
from bytefalcon.words.choices import Draft
from bytefalcon.words.counting import word_model
from bytefalcon.words.model import WordModel

WEIGHTS, VERSION = "loglinear.json", 1
MOST_RECORDS, MOST_CHARACTERS = 50_000, 600_000  # Of texts and outputs. A larger corpus is a network's.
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
    kind = "loglinear"

    def assess(self, data: Dataset) -> Assessment:
        neural = NEURAL.assess(data)
        return Assessment(min(neural.prospect, Prospect.POSSIBLE), neural.reason)

    def folds(self, records: Sequence[Record]) -> int:
        characters = sum(map(size, records))
        return next((folds for least, folds in FEWER_FOLDS if characters > least), FOLDS)

    def fit(self, records: Sequence[Record], hints: Hints) -> Model:
        transducer = fit_transducer(list(sample(records, MOST_RECORDS, MOST_CHARACTERS)) or [Record("", "", "")])
        words = word_model([record.output for record in sample(records)], hints.words)
        return LogLinearModel(transducer=transducer, words=words)

    def read(self, folder: Path, header: Header) -> Model:
        saved = read_json(folder / WEIGHTS)
        require_version(folder / WEIGHTS, saved["format_version"], VERSION)
        return LogLinearModel(transducer=LogLinear.from_json(saved), words=read_words(folder))


LEARNER = LogLinearLearner()
