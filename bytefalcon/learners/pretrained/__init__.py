"""A model from the Hugging Face hub or a folder, fine-tuned through low-rank adapters (Hu et al. 2022)."""

from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from bytefalcon.corpus.splits import Dataset
from bytefalcon.errors import UserError
from bytefalcon.learners.base import Assessment, NetworkLearner, Prospect
from bytefalcon.learners.pretrained.config import PretrainedConfig
from bytefalcon.nn.config import ANY_BASE, ModelConfig, Request
from bytefalcon.runtime.records import are_conversations, sample
from bytefalcon.training.settings import Settings

if TYPE_CHECKING:
    from bytefalcon.learners.networks import NetworkModel

SURVEYED, SURVEYED_CHARACTERS = 300, 60_000
MOST_UNSPELLED = 0.5  # The share of the changed sentences whose outputs a base may be unable to write.
FEWEST_WORDS, ENGLISH_SHARE = 5, 0.1
_ENGLISH = frozenset(["the", "of", "and", "to", "is", "that", "it", "for", "you", "with", "what", "this", "was", "i"])


class PretrainedLearner(NetworkLearner):
    kind, config, sizes = "pretrained", PretrainedConfig, ()

    def assess(self, data: Dataset) -> Assessment:
        if are_conversations(data.train):
            return Assessment(Prospect.NONE, "the corpus holds conversations")
        return Assessment(Prospect.LIKELIEST, "it knows the language already")

    def is_worth_asking_for(self, data: Dataset) -> bool:
        """The usual bases know English prose."""
        texts = [record.output.lower().split() for record in sample(data.records, SURVEYED, SURVEYED_CHARACTERS)]
        english = sum(word in _ENGLISH for text in texts for word in text) > ENGLISH_SHARE * sum(map(len, texts))
        return english and median(map(len, texts)) >= FEWEST_WORDS and not are_conversations(data.train)

    def completed(self, request: Request, settings: Settings) -> Request:
        from bytefalcon.learners.pretrained.bases import usual_base

        return replace(request, base=usual_base(settings)) if request.base == ANY_BASE else request

    def objection(self, data: Dataset, request: Request) -> str | None:
        from bytefalcon.learners.pretrained.bases import Base
        from bytefalcon.learners.pretrained.examples import lessons
        from bytefalcon.learners.pretrained.spelling import Speller

        name = _named(request)
        speller, records = Speller(Base.find(name).tokenizer()), sample(data.train, SURVEYED, SURVEYED_CHARACTERS)
        taught = [lesson for record in records if record.text != record.output for lesson in lessons(record, speller)]
        if (unspelled := taught.count(None) / max(len(taught), 1)) <= MOST_UNSPELLED:
            return None
        return f"{name} does not suit this corpus: its tokenizer cannot spell {unspelled:.0%} of the changed examples"

    def configure(self, request: Request, vocab_size: int, context_length: int) -> ModelConfig:
        from bytefalcon.learners.pretrained.bases import Base

        if request.target or (request.shape and "base" not in request.shape):
            raise UserError("A pretrained model has its base's size and shape; leave out those flags.")
        if request.shape:
            return PretrainedConfig.of(self.kind, {"vocab_size": vocab_size} | request.shape)
        base = Base.find(_named(request))
        return PretrainedConfig.like(self.kind, base.name, base.revision, base.config(), context_length)

    def model_class(self) -> type["NetworkModel"]:
        from bytefalcon.learners.pretrained.model import PretrainedModel

        return PretrainedModel

    def run_name(self, size: int) -> str:
        return self.kind


def _named(request: Request) -> str:
    if name := request.base or request.shape.get("base"):
        return name
    raise UserError("A pretrained model must be downloaded, or read from a folder; add --base, or --base NAME.")


LEARNER = PretrainedLearner()
