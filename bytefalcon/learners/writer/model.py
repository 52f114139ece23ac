"""A writer as the rest of the program sees it."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np
import torch

from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Export, Likelihood
from bytefalcon.learners.networks import SURVEYED, ExportedNetwork, NetworkModel
from bytefalcon.learners.writer.config import WriterConfig
from bytefalcon.learners.writer.drafts import restore
from bytefalcon.learners.writer.examples import (
    AugmentedExamples,
    FramedExamples,
    SentenceExamples,
    TextExamples,
)
from bytefalcon.learners.writer.experts import shares_by_layer
from bytefalcon.learners.writer.language_model import LanguageModel
from bytefalcon.learners.writer.network import Writer, build_exported
from bytefalcon.learners.writer.prompts import SHORT, PromptConfig
from bytefalcon.nn.config import ModelConfig
from bytefalcon.nn.layers import Cache
from bytefalcon.packing.framing import BOS
from bytefalcon.packing.pack import Pack
from bytefalcon.packing.sources import Sources
from bytefalcon.packing.tokenizer_files import DEFINITION, render
from bytefalcon.runs import Header
from bytefalcon.runtime.records import Record, are_conversations, sample
from bytefalcon.text.alignment import sentences
from bytefalcon.training.batches import Examples

PROMPTS, PROMPTS_VERSION = "prompts.json", 1
LONG_TEXT = 600  # Characters.
SURVEYED_IN_PARTS = 200  # Records.
TIMED_TOKENS = 32
CARD = """The network takes `input_ids` and gives `logits`. Its prompt is id 4, the instruction, id 5, the text and
id 6, and it ends the output with id 2."""


@dataclass(kw_only=True)
class WriterModel(LanguageModel):
    kind, config_class = "writer", WriterConfig
    reads_plain_text = True

    @classmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Writer:
        return Writer(config)

    @classmethod
    def read(cls, folder: Path, header: Header, **parts: Any) -> Self:
        model = super().read(folder, header, **parts)
        if (folder / PROMPTS).exists():
            saved = read_json(folder / PROMPTS)
            require_version(folder / PROMPTS, saved.pop("format_version"), PROMPTS_VERSION)
            model.prompts = PromptConfig(**saved)
        return model

    def write(self, folder: Path) -> None:
        super().write(folder)
        write_json(folder / PROMPTS, {"format_version": PROMPTS_VERSION, **asdict(self.prompts)})

    def warm_start(self, source: NetworkModel, folder: Path) -> Report:
        if isinstance(source, WriterModel):
            self.prompts = source.prompts
        return super().warm_start(source, folder)

    def adapt(self, sources: Sources) -> None:
        """Only a writer that has never read an instruction takes one as implied, so no prompt changes its meaning."""
        if isinstance(pairs := sources.pairs, Pack) and not (self.usage.knows_pairs or self.prompts.implied):
            pairs.require_tokenizer(self.tokenizer)
            shared = {record.instruction for record in sample(pairs.records("train", self.tokenizer), SURVEYED)}
            self.prompts = replace(self.prompts, implied=(shared.pop() or None) if len(shared) == 1 else None)
        super().adapt(sources)

    def adapt_to_pack(self, pack: Pack, surveyed: list[Record]) -> None:
        super().adapt_to_pack(pack, surveyed)
        _, texts, outputs = pack.train.lengths.T
        self.prompts = replace(self.prompts, growth=float((outputs / (texts + SHORT)).max()))
        usage = self.usage
        usage.converses = are_conversations(surveyed)
        usage.by_sentence = usage.usual_text > LONG_TEXT and self._is_mostly_copied(pack)
        if usage.by_sentence:
            usage.longest_output = 0  # A sentence's own length then sets its limit.
            lengths = sorted(len(part.text) for record in surveyed[:SURVEYED_IN_PARTS] for part in sentences(record))
            lengths = lengths[: 1 + len(lengths) * 9 // 10]  # The longest are those that could not be cut.
            usage.usual_text, usage.longest_text = int(median(lengths)), lengths[-1]

    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        pack = sources.packs[name]
        assert isinstance(pack, Pack)
        held, context = getattr(pack, split), self.context_for(pack, most_tokens)
        if name in sources.texts:
            return TextExamples(lambda index: held.ids(index)[1], held.lengths[:, 1], held.keys, context)
        implied = self.prompts.implied
        real = (
            SentenceExamples(
                partial(held.record, tokenizer=self.tokenizer), held.keys, self.tokenizer, context, implied
            )
            if self.usage.by_sentence
            else FramedExamples(held, self.tokenizer, context, False, implied)
        )
        return AugmentedExamples(real) if self._is_mostly_copied(pack) else real

    def log_fields(self, measures: list[float]) -> Report:
        return {"expert_use": shares_by_layer(measures, self.config.experts)} if measures else {}

    def score_documents(self, documents: Sequence[str]) -> tuple[Likelihood, float]:
        encoded = [np.array(self.tokenizer.encode(document), np.uint16) for document in documents]
        sizes, context = np.array(list(map(len, encoded))), self.config.max_position_embeddings
        examples = TextExamples(encoded.__getitem__, sizes, np.arange(len(sizes)), context)
        return self.likelihood_of(
            examples, sum(len(document.encode()) for document in documents)
        ), self._token_latency()

    def export(self) -> Export:
        # Rendered anew, because a classic tokenizer's files treat its atoms as control tokens.
        files = render(self.tokenizer.atoms, self.config.max_position_embeddings)
        inputs = {"input_ids": torch.ones(2, 9, dtype=torch.long)}
        network = ExportedNetwork(self.network, build_exported, lambda: self.network, inputs, ["logits"], files, CARD)
        facts = {"shape": asdict(self.config), "tokenizer": json.dumps(json.loads(files[DEFINITION]))}
        return Export(restore, facts | {"prompts": asdict(self.prompts)}, network)

    def _is_mostly_copied(self, pack: Pack) -> bool:
        return not self.usage.converses and not pack.edits(self.tokenizer).beyond_edits

    @torch.inference_mode()
    def _token_latency(self) -> float:
        """The median milliseconds to add one token to a short text."""
        device, seconds = next(self.network.parameters()).device, []
        cache, token = Cache(1, TIMED_TOKENS, device), torch.tensor([[BOS]], device=device)
        for _ in range(TIMED_TOKENS):
            start = time.perf_counter()
            token = self.network.extend(token, torch.zeros_like(token), cache).argmax(-1)
            cache.accept([1])
            token.item()
            seconds.append(time.perf_counter() - start)
        return round(1000 * median(seconds), 2)
