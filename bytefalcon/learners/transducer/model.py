"""A transducer as the rest of the program sees it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from bytefalcon import migrations
from bytefalcon.corpus.pairs import Pairs
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Export, Likelihood
from bytefalcon.learners.networks import ExportedNetwork, NetworkModel
from bytefalcon.learners.ranking import DraftsWords, read_words
from bytefalcon.learners.transducer.actions import BASIC, Actions
from bytefalcon.learners.transducer.alignment import Aligner
from bytefalcon.learners.transducer.config import TransducerConfig
from bytefalcon.learners.transducer.costs import Costs
from bytefalcon.learners.transducer.decoding import restore, transduce
from bytefalcon.learners.transducer.examples import ActionExamples
from bytefalcon.learners.transducer.features import FEATURES
from bytefalcon.learners.transducer.network import Transducer, build_exported
from bytefalcon.learners.transducer.priors import Priors
from bytefalcon.learners.transducer.survey import survey
from bytefalcon.learners.transducer.tracing import traceable
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.sources import Sources
from bytefalcon.runtime.proposals import Pair
from bytefalcon.runtime.records import Record, sample
from bytefalcon.text.symbols import SYMBOLS
from bytefalcon.training.batches import Examples
from bytefalcon.words.choices import Draft
from bytefalcon.words.model import WordModel

ACTIONS, VERSION = "actions.json", 2
SURVEYED_CHARACTERS, FEWEST_USES = 500_000, 3


@dataclass(kw_only=True)
class TransducerModel(DraftsWords, NetworkModel):
    kind, config_class = "transducer", TransducerConfig

    network: Transducer
    aligner: Aligner = field(default_factory=lambda: Aligner(Costs()))
    priors: Priors = field(default_factory=lambda: Priors(np.zeros((SYMBOLS, len(BASIC)), int)))
    surveyed: str = ""  # A hash of the records that those two and the latest actions were learned from.

    @classmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Transducer:
        assert isinstance(config, TransducerConfig)
        return Transducer(config, Actions())

    @classmethod
    def create(cls, config: ModelConfig, seed: int = 0, folder: Path | None = None, **parts: Any) -> Self:
        model = super().create(config, seed, **parts)
        if folder:
            require_version(folder / ACTIONS, (saved := read_json(folder / ACTIONS))["format_version"], VERSION)
            model.network.learn_actions(Actions.from_json(saved["actions"]))
            model.aligner, model.priors = Aligner(Costs(**saved["costs"])), Priors.from_json(saved["priors"])
            model.surveyed = saved["surveyed"]
            model.words = migrations.words_of_transducer(saved) or read_words(folder)
        return model

    def write(self, folder: Path) -> None:
        learned = {**self._facts(), "costs": vars(self.aligner.costs)}
        write_json(folder / ACTIONS, {"format_version": VERSION, "surveyed": self.surveyed, **learned}, indent=None)
        self.write_words(folder)

    def describe(self) -> str:
        shape = f"{self.config.num_hidden_layers} two-way LSTMs of width {self.config.hidden_size}"
        return f"{self.kind} model of {self.parameters().total:,} parameters, in {shape}"

    def drafts(self, words: WordModel, pairs: Sequence[Pair]) -> list[Draft]:
        return transduce(self.network.run, self.network.actions, self.priors, words, pairs)

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        """Only a loss, for each action: other actions than those of the alignment could give the same output."""
        return self.likelihood_of(self._examples_of(records, self.config.window_size))

    def adapt_to_pairs(self, pairs: Pairs, surveyed: list[Record], listed: tuple[str, ...]) -> None:
        self.learn_words(list(sample(pairs.train)), listed)
        if self.surveyed != (digest := hashlib.sha256(pairs.side("train")[1].tobytes()).hexdigest()):
            self.learn_actions(list(sample(surveyed, most_characters=SURVEYED_CHARACTERS)))
            self.surveyed = digest

    def learn_actions(self, records: Sequence[Record]) -> None:
        found = survey(records, self.network.actions, FEWEST_USES)
        self.network.learn_actions(found.actions)
        self.aligner, self.priors = found.aligner, found.priors()

    def warm_start(self, source: NetworkModel, folder: Path) -> Report:
        if isinstance(source, TransducerModel):
            self.network.learn_actions(source.network.actions)
            self.aligner, self.priors, self.words = source.aligner, source.priors, source.words
        return super().warm_start(source, folder)

    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        records, keys = sources.records.side(split)
        return ActionExamples(records.__getitem__, keys, self.aligner, self.network.actions, self.config.window_size)

    def random_examples(self, rows: int, context: int) -> Examples:
        size = min(context, self.config.window_size)
        texts = map("".join, np.random.default_rng(0).choice(list("abcdefgh "), (rows, size - 1)))
        return self._examples_of([Record("", text, text.replace("a", "A")) for text in texts], size)

    def step_tokens(self) -> int:
        return 8 * max(64, self.config.hidden_size)

    def first_loss_range(self) -> tuple[float, float]:
        even = math.log(len(self.network.actions))
        return even - 1, even + 1

    def export(self) -> Export:
        inputs = {"features": torch.ones(2, 9, FEATURES, dtype=torch.long), "mirror": torch.arange(9).repeat(2, 1)}
        outputs = ["states", "history_table", "action_head"]
        network = ExportedNetwork(self.network, build_exported, partial(traceable, self.network), inputs, outputs, {})
        facts = {"shape": asdict(self.config), **self._facts()}
        return Export(
            restore,
            facts,
            network,
            "`config.json` lists runs of a few characters from them, and hashes of their outputs' words",
        )

    def _facts(self) -> Report:
        return {"actions": self.network.actions.to_json(), "priors": self.priors.to_json()}

    def _examples_of(self, records: Sequence[Record], size: int) -> Examples:
        return ActionExamples(records.__getitem__, np.arange(len(records)), self.aligner, self.network.actions, size)
