"""The records that a task has now on each side of its split: from its pack if it has one, or else its corpus."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bytefalcon import paths
from bytefalcon.corpus.splits import read_learned
from bytefalcon.learners.language import ContinuesText
from bytefalcon.packing.build import remembered_rule
from bytefalcon.packing.pack import ClassicPack, Pack, open_pack
from bytefalcon.packing.sources import open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.records import Record
from bytefalcon.store import origin_of
from bytefalcon.workspace import Task


@dataclass(frozen=True)
class StoredRecords:
    task: Task
    packed: Path
    rewriter: Rewriter

    @property
    def path(self) -> Path:
        corpus = (origin_of(self.rewriter.folder) or self.task.origin).data
        has_no_pack = self.packed == self.task.place(paths.PACK) and not self.packed.exists()
        if not (has_no_pack and corpus.is_file()):
            return self.packed
        return self.task.origin.data if corpus.resolve() == self.task.origin.data.resolve() else corpus

    def pairs(self, split: str) -> Iterator[Record]:
        if self.path == self.packed:
            return self._unpacked(open_pack(self.packed), split)
        rule = remembered_rule(self.task)
        return (record for record in read_learned(self.path, rule.by_passage) if rule.side(record) == split)

    def documents(self, split: str) -> dict[str, list[Record]]:
        """For each source of plain text."""
        sources = open_sources(self.packed)
        return {name: list(self._unpacked(sources.packs[name], split)) for name in sources.texts}

    def _unpacked(self, pack: Pack | ClassicPack, split: str) -> Iterator[Record]:
        """With the model's own tokenizer or, if it has none, the one that the pack names."""
        model, named = self.rewriter.model, Path(pack.manifest.get("tokenizer", paths.TOKENIZER))
        if isinstance(model, ContinuesText):
            tokenizer = model.tokenizer
        else:
            usual = self.task.place(paths.TOKENIZER)
            tokenizer = ByteTokenizer.load(usual if named.match(str(paths.TOKENIZER)) else named)
        pack.require_tokenizer(tokenizer)
        return pack.records(split, tokenizer) if hasattr(pack, split) else iter(())
