"""A causal network as a model: what the writer and the classic model share."""

import codecs
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from bytefalcon.console import counted, warn
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.learners.base import Likelihood
from bytefalcon.learners.decoding import Decoding, Watcher
from bytefalcon.learners.language import ContinuesText
from bytefalcon.learners.networks import NetworkModel
from bytefalcon.learners.writer.causal import CausalLossConfig, CausalNetwork
from bytefalcon.learners.writer.decoding import continue_prompts
from bytefalcon.learners.writer.examples import RowExamples, StreamExamples, prompt_ids
from bytefalcon.learners.writer.prompts import PromptConfig
from bytefalcon.packing.framing import BOS, CONTROL_COUNT, EOS
from bytefalcon.packing.pack import ClassicPack, Pack
from bytefalcon.packing.sources import Sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Part, Proposal
from bytefalcon.runtime.records import Record
from bytefalcon.text.alignment import sentences
from bytefalcon.training.batches import Examples, by_length
from bytefalcon.training.schedule import Stage
from bytefalcon.training.settings import Settings

PROMPT_TOKENS = 16_384  # In one batch.
BY_TOKEN = "token_embedding.", "recall.guess_embedding.", "recall.gram_embedding.", "heads."  # A row for each id.
CACHE_BYTES = 2**28
NEW_TOKENS = 128  # When continuing a text.


@dataclass(kw_only=True)
class LanguageModel(NetworkModel, ContinuesText):
    any_length = False
    quoted: ClassVar[bool] = False  # Whether records are in the classic script's form, and not between control ids.

    network: CausalNetwork
    prompts: PromptConfig = field(default_factory=PromptConfig)

    @classmethod
    def read(cls, folder: Path, header: Header, **parts: Any) -> Self:
        return super().read(folder, header, tokenizer=ByteTokenizer.load(folder), **parts)

    def write(self, folder: Path) -> None:
        self.tokenizer.save(folder)

    def report(self) -> Report:
        """With every key of the classic script's."""
        return super().report() | {"config": asdict(self.config) | {"padded_vocab_size": self.config.padded_vocab_size}}

    def unshared_with(self, source: NetworkModel) -> tuple[str, ...]:
        same_ids = isinstance(source, LanguageModel) and source.tokenizer.fingerprint == self.tokenizer.fingerprint
        return () if same_ids else BY_TOKEN

    def divided(self, sources: Sources, boundary: int | None) -> Sources:
        if not isinstance(pack := sources.pairs, Pack):
            return sources
        pack.require_tokenizer(self.tokenizer)
        if boundary is not None:
            pack = pack.holding_out(boundary, self.seen, self.tokenizer)
        return sources.with_pairs(pack.joined(sources.distilled, self.tokenizer) if sources.distilled else pack)

    def adapt(self, sources: Sources) -> None:
        for pack in sources.packs.values():  # The pairs come last, so it is theirs that count as fresh.
            pack.require_tokenizer(self.tokenizer)
            self.meet(pack.seen(self.tokenizer))
        self.usage.knows_text |= bool(sources.texts)
        if isinstance(pairs := sources.pairs, Pack):
            self.adapt_to_pack(pairs, self.survey(pairs.records("train", self.tokenizer), pairs.instruction))
        elif isinstance(pairs, ClassicPack):
            self.adapt_to_stream(pairs)

    def adapt_to_pack(self, pack: Pack, surveyed: list[Record]) -> None:
        self.usage.longest_output = int(pack.train.lengths[:, 2].max())

    def adapt_to_stream(self, pack: ClassicPack) -> None:
        raise UserError(f"Only a classic model trains on {pack.folder}; run `bytefalcon pack --format records`.")

    def prompt(self, instruction: str, text: str) -> list[int]:
        return prompt_ids(self.tokenizer, instruction, text, self.quoted, self.prompts.implied)

    @property
    def closing(self) -> str:
        """What follows an output, before its end token."""
        return '"' if self.quoted else ""

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        """A text that cannot be rewritten whole comes back unchanged, with no confidence."""
        decoding = self.decoding
        context, closing, most = self.config.max_position_embeddings, self.closing, decoding.max_new_tokens
        prompts = [self.prompt(instruction, text) for instruction, text in pairs]
        sources = [[*self.tokenizer.encode(text + closing), EOS] for _, text in pairs]
        lengths = zip(map(len, prompts), (len(source) - 1 for source in sources), strict=True)
        wanted = [most or self.prompts.limit(*pair, self.usage.longest_output) for pair in lengths]
        limits = [min(limit, context - len(prompt)) for limit, prompt in zip(wanted, prompts, strict=True)]
        fitting = [row for row, limit in enumerate(limits) if limit > 0]
        proposals = [Proposal([Part(text, text, 0.0)]) for _, text in pairs]
        stopped = 0
        for group in by_length([self._weight(len(prompts[row]), limits[row]) for row in fitting], PROMPT_TOKENS):
            rows = [fitting[at] for at in group]
            batch = [prompts[row] for row in rows], [limits[row] for row in rows]
            drafts = [sources[row] for row in rows if decoding.drafts]
            with self._watching(decoding) as watch:
                results = continue_prompts(self.network, *batch, decoding.sampling, watch, drafts, give_up=not most)
            for row, result in zip(rows, results, strict=True):
                stopped += not result.ended
                if result.ended or limits[row] == most:
                    output = self.tokenizer.decode(result.ids).removesuffix(closing)
                    proposals[row] = Proposal([Part(pairs[row][1], output, result.confidence)])
        if too_long := len(pairs) - len(fitting):
            texts = counted(too_long, "text")
            warn(f"Left unchanged: {texts} longer than the model's {context:,} tokens; split such texts.")
        if stopped:
            fate = "cut short" if most else "left unchanged"
            warn(f"The length limit stopped {counted(stopped, 'rewrite')}, {fate}; --max-new-tokens sets the limit.")
        return proposals

    def continue_text(self, prompt: str) -> Report:
        decoding = self.decoding
        opening = [BOS] if self.usage.knows_text else []
        ids = opening + self.tokenizer.encode(prompt) or [EOS]
        context, emit = self.config.max_position_embeddings, decoding.emit or str
        if len(ids) >= context:
            raise UserError(f"The prompt has {len(ids):,} tokens, and this model's context is {context:,}; shorten it.")
        limit = min(decoding.max_new_tokens or NEW_TOKENS, context - len(ids))
        emit(prompt)
        with self._watching(decoding) as watch:
            (result,) = continue_prompts(self.network, [ids], [limit], decoding.sampling, watch)
        emit("\n")
        if not result.ended:
            warn(f"Stopped after {limit:,} tokens; --max-new-tokens sets the limit.")
        written = self.tokenizer.spell(result.ids).decode(errors="replace")
        texts = {"prompt": prompt, "continuation": written, "text": prompt + written}
        return {**texts, "ids": result.ids, "ended": result.ended}

    def has_room(self, instruction: str, text: str) -> bool:
        context = self.config.max_position_embeddings
        answer = min(self.usage.longest_output + 1, context // 2)
        return len(self.prompt(instruction, text)) + answer <= context

    def likelihood(self, records: Sequence[Record]) -> Likelihood:
        """The token that ends each output is paid for, and is not counted among its bytes."""
        rows, size = [], 0
        for record in records:
            for instruction, text, output in sentences(record) if self.usage.by_sentence else [record]:
                prompt = self.prompt(instruction, text)
                ids = [*prompt, *self.tokenizer.encode(output + self.closing), EOS]
                if len(ids) <= self.config.max_position_embeddings:
                    rows.append((np.array(ids), len(prompt)))
                    size += len(output.encode())
        return self.likelihood_of(RowExamples(rows), size)

    def context_for(self, pack: Pack | ClassicPack, most_tokens: int) -> int:
        packed_for = pack.manifest["fingerprint"]["context_length"]
        return min(self.config.max_position_embeddings, packed_for, most_tokens or packed_for)

    def random_examples(self, rows: int, context: int) -> Examples:
        ids = np.random.default_rng(0).integers(CONTROL_COUNT, self.config.vocab_size, rows * context)
        return StreamExamples(ids, context)

    def first_loss_range(self) -> tuple[float, float]:
        even = math.log(self.config.vocab_size)
        return even - 1, (even + 1) * (1 + self.config.mtp_loss_weight)

    def require_stages(self, stages: tuple[Stage, ...]) -> None:
        if not self.config.heads_ahead and any(stage.mtp for stage in stages):
            raise UserError("This model has no head for later tokens; start one with --mtp-loss-weight to use mtp.")
        if stages[-1].window:
            raise UserError("The last stage must train the window that the model keeps; give that as --window-size.")

    def loss_config(self, settings: Settings, stage: Stage, share_done: float) -> CausalLossConfig:
        penalties = settings.z_loss, settings.balance_loss, settings.router_z_loss
        return CausalLossConfig(stage.mtp, *penalties, settings.scheduled_sampling * share_done, stage.window)

    def _weight(self, prompt: int, limit: int) -> int:
        """A row's share of a batch, in prompt tokens: by its prompt or by its cache, whichever is dearer."""
        config = self.config
        floats = 2 * config.num_key_value_heads * config.head_size * len(config.attention_layers)
        return max(prompt, 4 * floats * (prompt + limit) * PROMPT_TOKENS // CACHE_BYTES)

    @contextmanager
    def _watching(self, decoding: Decoding) -> Iterator[Watcher | None]:
        """The caller's watcher, and one that gives `emit` each character once all its bytes are written."""
        if not (emit := decoding.emit):
            yield decoding.watch
            return
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        def watch(logits: Tensor, token: int) -> None:
            if decoding.watch:
                decoding.watch(logits, token)
            if token != EOS:
                emit(decoder.decode(self.tokenizer.spell([token])))

        yield watch
        emit(decoder.decode(b"", final=True))
