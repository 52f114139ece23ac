"""A pretrained model as the rest of the program sees it. Its folder holds the adapters, and names the base."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np

from bytefalcon.corpus.pairs import Pairs
from bytefalcon.errors import UserError
from bytefalcon.files import Report, read_json, require_version, write_json
from bytefalcon.learners.base import Export, Likelihood
from bytefalcon.learners.language import WritesTokens
from bytefalcon.learners.networks import NetworkModel, Parameters
from bytefalcon.learners.pretrained import int8
from bytefalcon.learners.pretrained.bases import Base
from bytefalcon.learners.pretrained.config import PretrainedConfig
from bytefalcon.learners.pretrained.decoding import Decoder, fuse_activations, restore
from bytefalcon.learners.pretrained.examples import PromptedExamples, lessons, parts_of
from bytefalcon.learners.pretrained.network import Adapted
from bytefalcon.learners.pretrained.prompts import BEFORE_OUTPUT, BEFORE_TEXT, Prompter
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.sources import Sources
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal
from bytefalcon.runtime.records import Record, sample
from bytefalcon.training.batches import Examples
from bytefalcon.training.schedule import Passes
from bytefalcon.training.settings import Settings

FACTS, VERSION = "base.json", 1
SURVEYED, SURVEYED_CHARACTERS = 1000, 200_000
TRIED_ROWS, TRIED_CHARACTERS = 24, 3000
MOST_INT8_LOSS = 0.015  # Nats a token.
SHORT = 8  # Tokens. Without these, one short text with a long output would set every limit.
CARD = """This is also a plain transformers folder: `{}` opens it, and its prompt is `{!r}`.
Used so, it has no safeguards or threshold, and loses what its tokenizer cannot spell. The licence of {} applies."""


@dataclass(kw_only=True)
class PretrainedModel(NetworkModel, WritesTokens):
    kind, config_class, any_length = "pretrained", PretrainedConfig, False
    defaults = Settings.of(
        optimizer="adamw",
        learning_rate=8e-4,
        weight_decay=0.0,
        beta2=0.99,
        warmup_steps=4,
        eval_every=150,
        eval_batches=1,
        patience=2,
        keep_checkpoints=2,
        compile=False,
    )
    passes = Passes(usual=8, most=12, fewest_steps=30)
    overflows_in_fp16 = True
    unlearnable = "too long for the base, or changed in a way that it cannot spell", "another --base may take them"

    network: Adapted
    growth: float = 1.0  # See `Decoder`.
    int8: bool = False  # Whether it rewrites in int8 on a CPU.
    _quantized: bool = field(default=False, repr=False)

    @classmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Adapted:
        assert isinstance(config, PretrainedConfig)
        return Adapted(config, fuse_activations(Base(config.base, config.revision).network()))

    @classmethod
    def read(cls, folder: Path, header: Header, **parts: Any) -> Self:
        require_version(folder / FACTS, (saved := read_json(folder / FACTS))["format_version"], VERSION)
        model = super().read(folder, header, **parts)
        if saved["fingerprint"] != model.network.fingerprint:
            raise UserError(f"{model.base.name} is not the model that {folder} was trained on; put that one back.")
        model.growth, model.int8 = saved["growth"], saved["int8"]
        return model

    def write(self, folder: Path) -> None:
        facts = {"fingerprint": self.network.fingerprint, "growth": self.growth, "int8": self.int8}
        write_json(folder / FACTS, {"format_version": VERSION, **facts})

    @property
    def base(self) -> Base:
        return Base(self.network.config.base, self.network.config.revision)

    @cached_property
    def prompter(self) -> Prompter:
        return Prompter(self.base.tokenizer(), self.network.base.config)

    def describe(self) -> str:
        name = self.base.name if self.base.revision else Path(self.base.name).name
        return f"pretrained model {name} of {self.network.base_parameters:,} parameters, with adapters"

    def parameters(self) -> Parameters:
        total, tables = self.network.base_parameters, self.network.table_parameters
        return Parameters(total, super().parameters().total, tables, total - tables)

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        decoder = Decoder(self._for_use(), self.prompter, self.config.max_position_embeddings, self.growth)
        return decoder.propose(pairs, self.decoding)

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        """Only a loss, for each of the base's tokens: what it cannot spell is not scored."""
        self._for_use()
        return self.likelihood_of(self._examples_of(records))

    def speed_up(self, records: Sequence[Record]) -> None:
        """Some bases have activations that int8 cannot hold, so each model is tried in it."""
        if self._quantized or not int8.is_available(self.network.base):
            return
        self.int8 = False
        tried = list(sample(records, TRIED_ROWS, TRIED_CHARACTERS))
        exact, replaced = self.likelihood(tried).loss, int8.quantize(self.network.base)
        rounded = self.likelihood_of(self._examples_of(tried)).loss
        self.int8 = self._quantized = exact is not None and rounded is not None and rounded <= exact + MOST_INT8_LOSS
        for name, layer in {} if self.int8 else replaced.items():
            self.network.base.set_submodule(name, layer)

    def adapt_to_pairs(self, pairs: Pairs, surveyed: list[Record], listed: tuple[str, ...]) -> None:
        few, speller = list(sample(surveyed, SURVEYED, SURVEYED_CHARACTERS)), self.prompter.speller
        if not (taught := [lesson for record in few for lesson in lessons(record, speller) if lesson]):
            raise UserError(f"{self.base.name} can spell none of the examples; give --base another, or --no-base.")
        self.growth = max(1.0, *(len(speller.encode(o)) / (len(speller.encode(t)) + SHORT) for _, t, o in taught))
        if len(lengths := sorted(len(part.text) for record in few for part in parts_of(record))) > len(few):
            self.usage.usual_text, self.usage.longest_text = int(median(lengths)), lengths[len(lengths) * 98 // 100]

    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        records, keys = sources.records.side(split)
        context, augmented = self.config.max_position_embeddings, not sources.records.edits.beyond_edits
        return PromptedExamples(records.__getitem__, keys, self.prompter, context, augmented)

    def random_examples(self, rows: int, context: int) -> Examples:
        texts = map(" ".join, np.random.default_rng(0).choice(list("abcdefgh"), (rows, max(1, min(context, 400) // 4))))
        return self._examples_of([Record("", text, text) for text in texts])

    def step_tokens(self) -> int:
        return 320

    def first_loss_range(self) -> tuple[float, float]:
        return 0.0, math.inf  # It is no new model.

    def export(self) -> Export:
        facts: Report = {"context": self.config.max_position_embeddings, "growth": self.growth, "int8": self.int8}
        two_sided = self.prompter.two_sided
        prompt = "INSTRUCTION TEXT" if two_sided else f"INSTRUCTION{BEFORE_TEXT}TEXT{BEFORE_OUTPUT}"
        origin = self.base.name if self.base.revision else "its base"
        card = CARD.format("AutoModelForSeq2SeqLM" if two_sided else "AutoModelForCausalLM", prompt, origin)
        return Export(restore, facts, write_plain=self._write_plain, card=card)

    def _write_plain(self, folder: Path) -> None:
        """From the base anew, as this one's weights may be in int8."""
        network = self.build(self.config, None)
        network.load_state_dict(self.network.state_dict())
        network.merge()
        network.base.save_pretrained(folder)
        self.prompter.speller.tokenizer.save_pretrained(folder)

    def _for_use(self) -> Any:
        if not self.network.merged:
            self.network.merge()
        if self.int8 and not self._quantized and int8.is_available(self.network.base):
            self._quantized = bool(int8.quantize(self.network.base))
        return self.network.base

    def _examples_of(self, records: Sequence[Record]) -> Examples:
        context = self.config.max_position_embeddings
        return PromptedExamples(records.__getitem__, np.arange(len(records)), self.prompter, context)
