"""What the kinds share that have several candidates for a word, and rank them by a word model."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bytefalcon.corpus.hints import Hints
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Model
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.words.choices import Draft, propose_from_drafts
from bytefalcon.words.counting import word_model
from bytefalcon.words.languages import credit
from bytefalcon.words.model import VERSION, WordModel

WORD_MODEL = "word_model.json"


@dataclass(kw_only=True)
class RanksWords(Model):
    words: WordModel = field(default_factory=WordModel)

    def learn_words(self, records: Sequence[Record], listed: tuple[str, ...]) -> None:
        """Weights that held-out records gave are kept, for the last fit on all."""
        earlier, self.words = self.words, word_model([record.output for record in records], listed)
        if len(earlier.frequencies.keys) and earlier.language == self.words.language:
            self.words.weights = earlier.weights

    def refitted(self, records: Sequence[Record], hints: Hints) -> Model | None:
        model = super().refitted(records, hints)
        if isinstance(model, RanksWords) and model.words.language == self.words.language:
            model.words.weights = self.words.weights
        return model

    def write_words(self, folder: Path) -> None:
        write_json(folder / WORD_MODEL, self.words.to_json(), indent=None)

    def export_facts(self) -> Report:
        return super().export_facts() | {"words": self.words.to_json()}

    def credits(self) -> list[str]:
        return [credit(self.words.language)] if self.words.language else []


@dataclass(kw_only=True)
class DraftsWords(RanksWords):
    """A model whose candidates are ranked once its search is over."""

    @abstractmethod
    def drafts(self, words: WordModel, pairs: Sequence[Pair]) -> list[Draft]:
        """One for each instruction and passage. They do not depend on the word model's weights."""

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return propose_from_drafts(self.drafts, self.words, pairs)


def read_words(folder: Path) -> WordModel:
    saved = read_json(folder / WORD_MODEL)
    require_version(folder / WORD_MODEL, saved["format_version"], VERSION)
    return WordModel.from_json(saved)
