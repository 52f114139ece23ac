"""An editor as the rest of the program sees it."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from bytefalcon import migrations
from bytefalcon.corpus.pairs import Pairs
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Export, Likelihood
from bytefalcon.learners.editor.config import EditorConfig
from bytefalcon.learners.editor.decoding import edit, restore
from bytefalcon.learners.editor.examples import EditExamples
from bytefalcon.learners.editor.features import FEATURES
from bytefalcon.learners.editor.network import Editor, build_exported
from bytefalcon.learners.editor.vocabulary import Vocabulary
from bytefalcon.learners.networks import ExportedNetwork, NetworkModel
from bytefalcon.learners.ranking import RanksWords, read_words
from bytefalcon.nn.config import ModelConfig
from bytefalcon.nn.layers import SummedRows
from bytefalcon.packing.sources import Sources
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record, sample
from bytefalcon.training.batches import Examples
from bytefalcon.training.settings import Settings

EDITS, VERSION = "edits.json", 2


@dataclass(kw_only=True)
class EditorModel(RanksWords, NetworkModel):
    kind, config_class = "editor", EditorConfig
    defaults = Settings.of(weight_decay=0.2, adversarial=0.03, adversarial_after=7)

    network: Editor

    @classmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Editor:
        return Editor(config, Vocabulary.from_json(_read_edits(folder)) if folder else Vocabulary())

    @classmethod
    def create(cls, config: ModelConfig, seed: int = 0, folder: Path | None = None, **parts: Any) -> Self:
        model = super().create(config, seed, folder, **parts)
        if folder:
            model.words = migrations.words_of_editor(_read_edits(folder)) or read_words(folder)
        return model

    def write(self, folder: Path) -> None:
        write_json(folder / EDITS, {"format_version": VERSION, **self.network.vocabulary.to_json()})
        self.write_words(folder)

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return edit(self.network.run, self.network.vocabulary, self.config.window_size, self.words, pairs)

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        """Only a loss, for each piece: an editor gives no probabilities to bytes."""
        return self.likelihood_of(self._examples_of(records, self.config.window_size))

    def adapt_to_pairs(self, pairs: Pairs, surveyed: list[Record], listed: tuple[str, ...]) -> None:
        self.learn_words(list(sample(pairs.train)), listed)
        self.network.learn_edits(Vocabulary(pairs.edits.phrases, pairs.edits.changes))

    def warm_start(self, source: NetworkModel, folder: Path) -> Report:
        if isinstance(source, EditorModel):
            self.network.learn_edits(source.network.vocabulary)
            self.words = source.words
        return super().warm_start(source, folder)

    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        records, keys = sources.records.side(split)
        return EditExamples(records.__getitem__, keys, self.network.vocabulary, self.config.window_size)

    def random_examples(self, rows: int, context: int) -> Examples:
        rng, size = np.random.default_rng(0), min(context, self.config.window_size)
        words = rng.integers(10_000, size=(rows, size - 1)).astype(str)
        records = [Record("", " ".join(row), " ".join(row[rng.random(len(row)) > 0.1])) for row in words]
        return self._examples_of(records, size)

    def step_tokens(self) -> int:
        return super().step_tokens() // 2

    def first_loss_range(self) -> tuple[float, float]:
        return 1.0, 20.0  # Among six states; then, if every piece has them, among phrases and changes.

    def export(self) -> Export:
        masks = {name: torch.ones(2, 9, dtype=torch.bool) for name in ("real", "editable")}
        inputs = {"features": torch.ones(2, 9, FEATURES, dtype=torch.long), **masks}
        outputs = ["scores", "label_odds", "phrases", "changes"]
        network = ExportedNetwork(self.network, build_exported, self._traceable, inputs, outputs, {})
        facts = {"shape": asdict(self.config), "edits": self.network.vocabulary.to_json()}
        return Export(restore, facts, network, "`config.json` lists words and phrases from them")

    def _traceable(self) -> nn.Module:
        network = copy.deepcopy(self.network)
        network.add_module("feature_embedding", SummedRows.from_pretrained(network.feature_embedding.weight))
        return network

    def _examples_of(self, records: Sequence[Record], size: int) -> Examples:
        return EditExamples(records.__getitem__, np.arange(len(records)), self.network.vocabulary, size)


def _read_edits(folder: Path) -> Report:
    saved = read_json(folder / EDITS)
    require_version(folder / EDITS, saved.get("format_version", 1), VERSION)
    return saved
