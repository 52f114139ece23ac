"""What a run can train on: the pairs, and each source of plain text, which has a corpus and a pack of its own."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bytefalcon.corpus.pairs import Pairs
from bytefalcon.errors import UserError
from bytefalcon.files import settled
from bytefalcon.packing.mix import PAIRS, parse_mix
from bytefalcon.packing.pack import MANIFEST, ClassicPack, Pack, open_pack
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.runtime.records import Record

Source = Pairs | Pack | ClassicPack  # Records for a kind that reads text, and a pack for one that reads ids.


@dataclass(frozen=True)
class Sources:
    by_name: dict[str, Source]  # With the pairs last.
    weights: dict[str, float]
    context_length: int
    reopen: Callable[[], "Sources"]  # Gives the same in another process, without sending it a whole pack.
    distilled: tuple[Record, ...] = ()  # A teacher's outputs, which are trained on with the pairs and never held out.
    words: tuple[str, ...] = ()  # The lines of the user's list, or of their clean text.

    @property
    def pairs(self) -> Source | None:
        return self.by_name.get(PAIRS)

    @property
    def texts(self) -> list[str]:
        return [name for name in self.by_name if name != PAIRS]

    @property
    def packs(self) -> dict[str, Pack | ClassicPack]:
        return {name: source for name, source in self.by_name.items() if not isinstance(source, Pairs)}

    @property
    def records(self) -> Pairs:
        assert isinstance(self.pairs, Pairs)
        return self.pairs

    @property
    def fingerprint(self) -> str:
        parts = [source.fingerprint for source in self.by_name.values()]
        if self.distilled:
            parts.append(json.dumps(self.distilled))
        return parts[0] if len(parts) == 1 else hashlib.sha256("".join(parts).encode()).hexdigest()

    def with_pairs(self, pairs: Source) -> "Sources":
        return replace(self, by_name=self.by_name | {PAIRS: pairs})

    def mixed(self, mix: str | None) -> "Sources":
        """Those that `mix` gives a weight, or all."""
        weights = self.weights if mix is None else parse_mix(mix)
        if unknown := weights.keys() - self.by_name.keys():
            known = ", ".join(self.by_name)
            raise UserError(f"--mix names {min(unknown)}, and only {known} can be mixed; pack it first.")
        by_name = {name: source for name, source in self.by_name.items() if weights.get(name)}
        return replace(self, by_name=by_name, weights={name: weights[name] for name in by_name})

    def unpacked(self, tokenizer: Path) -> "Sources":
        """For `train`, which is given a pack whatever its kind reads."""
        if not (pack := self.packs.get(PAIRS)):
            raise UserError("Only a writer trains on plain text; add --kind writer.")
        if isinstance(pack, ClassicPack):
            raise UserError(f"Only a classic model trains on {pack.folder}; run `bytefalcon pack --format records`.")
        pack.require_tokenizer(loaded := ByteTokenizer.load(tokenizer))
        pairs = Pairs(list(pack.records("train", loaded)), list(pack.records("validation", loaded)), pack.fingerprint)
        return sources_of(pairs, self.context_length)


def text_packs(packed: Path) -> Path:
    """Beside the pairs' pack, since that folder is replaced whole."""
    return packed.parent / f"{packed.name}-texts"


def open_sources(packed: Path) -> Sources:
    folders = sorted(manifest.parent for manifest in text_packs(packed).glob(f"[!.]*/{MANIFEST}"))
    packs = {folder.name: open_pack(folder) for folder in folders}
    if not packs or settled(packed).exists():
        packs[PAIRS] = open_pack(packed)
    context_length = max(pack.manifest["fingerprint"]["context_length"] for pack in packs.values())
    return Sources({**packs}, dict.fromkeys(packs, 1.0), context_length, partial(open_sources, packed.resolve()))


def sources_of(pairs: Pairs, context_length: int) -> Sources:
    return Sources({PAIRS: pairs}, {PAIRS: 1.0}, context_length, partial(sources_of, pairs, context_length))
