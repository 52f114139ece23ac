"""A transducer as the rest of the program sees it."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from bytefalcon.corpus.pairs import Pairs
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Export, Likelihood
from bytefalcon.learners.networks import ExportedNetwork, NetworkModel
from bytefalcon.learners.transducer.actions import BASIC, END, STAY, SYMBOLS, Action, Actions, symbols, whole_action
from bytefalcon.learners.transducer.alignment import Aligner, stretches
from bytefalcon.learners.transducer.config import TransducerConfig
from bytefalcon.learners.transducer.costs import Costs, learn_costs
from bytefalcon.learners.transducer.decoding import restore, transduce
from bytefalcon.learners.transducer.examples import ActionExamples
from bytefalcon.learners.transducer.features import FEATURES
from bytefalcon.learners.transducer.network import Transducer, build_exported
from bytefalcon.learners.transducer.priors import Priors
from bytefalcon.learners.transducer.tracing import traceable
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.sources import Sources
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record, sample
from bytefalcon.training.batches import Examples

ACTIONS, VERSION = "actions.json", 1
SURVEYED_CHARACTERS = 500_000


@dataclass(kw_only=True)
class TransducerModel(NetworkModel):
    kind, config_class = "transducer", TransducerConfig

    network: Transducer
    aligner: Aligner = field(default_factory=lambda: Aligner(Costs()))
    priors: Priors = field(default_factory=lambda: Priors.of(np.zeros((SYMBOLS, len(BASIC)), int), []))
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
        return model

    def write(self, folder: Path) -> None:
        learned = {**self._facts(), "costs": vars(self.aligner.costs)}
        write_json(folder / ACTIONS, {"format_version": VERSION, "surveyed": self.surveyed, **learned}, indent=None)

    def describe(self) -> str:
        shape = f"{self.config.num_hidden_layers} two-way LSTMs of width {self.config.hidden_size}"
        return f"{self.kind} model of {self.parameters().total:,} parameters, in {shape}"

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return transduce(self.network.run, self.network.actions, self.priors, pairs)

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        """Only a loss, for each action: other actions than those of the alignment could give the same output."""
        return self.likelihood_of(self._examples_of(records, self.config.window_size))

    def adapt_to_pairs(self, pairs: Pairs, surveyed: list[Record]) -> None:
        if self.surveyed != (digest := hashlib.sha256(pairs.side("train")[1].tobytes()).hexdigest()):
            self.learn_actions(list(sample(surveyed, most_characters=SURVEYED_CHARACTERS)))
            self.surveyed = digest

    def learn_actions(self, records: Sequence[Record]) -> None:
        pairs = [list(stretches(record.text, record.output)) for record in records]
        self.aligner = Aligner(learn_costs(each for pair in pairs for each in pair if each.old != each.new))
        aligned = list(map(self.aligner.align, pairs))
        edits = Counter(edit for each in aligned for edit in zip(each.text + END, [*each.written, END], strict=True))
        wanted = Counter(Action(STAY, each.lead) for each in aligned if each.lead)
        for edit, count in edits.items():
            wanted[whole_action(*edit)] += count
        self.network.learn_actions(actions := self.network.actions.extended(wanted))
        uses = np.zeros((SYMBOLS, len(actions)), int)
        for (character, written), count in edits.items():
            uses[symbols(character), actions.path(character, [written])[0]] += count
        self.priors = Priors.of(uses, (record.output for record in records))

    def warm_start(self, source: NetworkModel, folder: Path) -> Report:
        if isinstance(source, TransducerModel):
            self.network.learn_actions(source.network.actions)
            self.aligner, self.priors = source.aligner, source.priors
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
