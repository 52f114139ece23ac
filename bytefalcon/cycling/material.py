"""What the learners of one cycle are given: the corpus, split once, as records or as a pack of ids."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice

from bytefalcon import paths
from bytefalcon.corpus.hints import NO_HINTS, Hints
from bytefalcon.corpus.pairs import Pairs
from bytefalcon.corpus.splits import MOST_HELD_OUT, Dataset, SplitRule, in_memory, read_learned
from bytefalcon.cycling.options import CycleOptions
from bytefalcon.errors import UserError
from bytefalcon.evaluation.doubts import Trial
from bytefalcon.evaluation.held_out import Predictions, fit
from bytefalcon.files import Report
from bytefalcon.learners import BASELINE
from bytefalcon.learners.base import Learner, QuickLearner, learner
from bytefalcon.packing.build import PackOptions, edits_report, pack, pack_texts, remembered_rule
from bytefalcon.packing.pack import MANIFEST, ClassicPack, open_pack, read_manifest, split_rule
from bytefalcon.packing.sources import Sources, open_sources, sources_of
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runtime.records import Record


@dataclass
class Material:
    options: CycleOptions
    data_sha256: str
    rule: SplitRule
    hints: Hints
    pack_report: Report | None = None  # None while there is no pack.
    distilled: tuple[Record, ...] = ()  # A teacher's outputs and made pairs, for networks.
    _fitted: dict[str, Predictions] = field(default_factory=dict)
    _by_fold: dict[str, list[Trial]] = field(default_factory=dict)

    @classmethod
    def gather(cls, options: CycleOptions, data_sha256: str, only: str | None, hints: Hints = NO_HINTS) -> "Material":
        """A pack is made only for a kind that reads ids. One that is there, or was named, is kept up to date."""
        train = options.train
        material = cls(options, data_sha256, remembered_rule(train.task), hints)
        pack_format = learner(only).pack_format if only else None
        if pack_format or (train.packed / MANIFEST).exists() or train.packed != train.task.place(paths.PACK):
            material._pack(replace(material._pack_options, format=pack_format or "records"))
        else:
            if not (records := sum(1 for _ in material._read())) and not hints.words:
                raise UserError(f"{options.sync.data} holds no records; put some examples in the inbox.")
            material.rule = material.rule.revised(records, options.validation_ratio, options.test_ratio)
        if not (only and learner(only).reads_stream) and material.rule != remembered_rule(train.task):
            with train.task.store.editing() as catalog:
                catalog.split = asdict(material.rule)
        return material

    @cached_property
    def data(self) -> Dataset:
        """A classic pack has a split of its own, which only the pack can tell."""
        if self.pack_report and isinstance(stream := open_pack(self.options.train.packed), ClassicPack):
            tokenizer = ByteTokenizer.load(self.options.train.tokenizer)
            train, validation = (stream.records(split, tokenizer) for split in ("train", "validation"))
            return Dataset(in_memory(train), list(islice(validation, MOST_HELD_OUT)))
        data = Dataset.split(self._read, self.rule)
        data = replace(data, hints=self.hints.apart_from(data.records if data.small else data.held_out))
        if data.held_out and not data.train:
            raise UserError(
                f"Validation takes all of {self.options.sync.data}, which leaves nothing to train on; "
                "add examples with other texts, or pass --validation-ratio 0."
            )
        return data

    @property
    def baseline(self) -> Predictions:
        return self.fitted(BASELINE)

    def fitted(self, kind: str) -> Predictions:
        """A quick kind's model of the training records."""
        if kind not in self._fitted:
            self._fitted[kind] = fit(kind, self.data.train, self.data.held_out, self.data.hints)
        return self._fitted[kind]

    def by_fold(self, kind: str) -> list[Trial]:
        """For a small corpus, each fold with a quick kind's model of the others."""
        if kind not in self._by_fold:
            maker = learner(kind)
            assert isinstance(maker, QuickLearner)
            folds = self.data.folds(maker.folds(self.data)) if self.data.small else []
            self._by_fold[kind] = [(fit(kind, rest, fold, self.data.hints), fold) for rest, fold in folds]
        return self._by_fold[kind]

    @cached_property
    def held_out_baseline(self) -> dict[Record, str]:
        """What a table of the other records makes of each that a quick kind is scored on."""
        trials = self.by_fold(BASELINE) or [(self.baseline, self.data.held_out)]
        return {r: text for table, part in trials for r, text in zip(part, table.unguarded(part), strict=True)}

    def made_examples(self, kind: str) -> list[Record]:
        maker = learner(kind)
        return maker.more_examples(self.data.train, self.data.hints) if isinstance(maker, QuickLearner) else []

    def sources_for(self, maker: Learner) -> Sources:
        if not maker.pack_format:
            return replace(
                sources_of(self._pairs, self._pack_options.context_length),
                distilled=self.distilled,
                words=self.data.hints.clean,
            )
        if not self.pack_report:
            self._pack(self._pack_options)
        return replace(open_sources(self.options.train.packed), distilled=self.distilled)

    @property
    def pack_fingerprint(self) -> str | None:
        return open_pack(self.options.train.packed).fingerprint if self.pack_report else None

    @cached_property
    def _pairs(self) -> Pairs:
        fingerprint = hashlib.sha256(json.dumps([self.data_sha256, asdict(self.rule)]).encode()).hexdigest()
        return Pairs.split(self._read(), self.rule, fingerprint)

    def _read(self) -> Iterator[Record]:
        return read_learned(self.options.sync.data, self.rule.by_passage)

    @property
    def _pack_options(self) -> PackOptions:
        options, train, context = self.options, self.options.train, PackOptions.context_length
        with suppress(UserError):
            context = read_manifest(train.packed)["fingerprint"]["context_length"]
        return PackOptions(
            options.sync.data,
            train.tokenizer,
            train.packed,
            options.context_length or context,
            options.validation_ratio,
            test_ratio=options.test_ratio,
            split=self.rule,
        )

    def _pack(self, options: PackOptions) -> None:
        self.pack_report = pack(options) | edits_report(options.output, options.tokenizer)
        self.rule = split_rule(self.pack_report)
        if self.options.train.settings.mix:
            self.pack_report["texts"] = pack_texts(options, self.options.train.task.place(paths.TEXTS))
