"""What a run can train on: the pairs, and each source of plain text, which has a corpus and a pack of its own."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import settled
from bytefalcon.packing.mix import PAIRS, parse_mix
from bytefalcon.packing.pack import MANIFEST, ClassicPack, Pack, open_pack


@dataclass(frozen=True)
class Sources:
    folder: Path  # Where the pairs' pack is, or would be.
    packs: dict[str, Pack | ClassicPack]  # By name, with the pairs last.
    weights: dict[str, float]
    distilled: Pack | None = None  # A teacher's outputs, which are trained on with the pairs and never held out.

    @property
    def pairs(self) -> Pack | ClassicPack | None:
        return self.packs.get(PAIRS)

    @property
    def texts(self) -> dict[str, Pack | ClassicPack]:
        return {name: pack for name, pack in self.packs.items() if name != PAIRS}

    @property
    def context_length(self) -> int:
        return max(pack.manifest["fingerprint"]["context_length"] for pack in self.packs.values())

    @property
    def fingerprint(self) -> str:
        first, *others = (pack.fingerprint for pack in filter(None, [*self.packs.values(), self.distilled]))
        return hashlib.sha256("".join([first, *others]).encode()).hexdigest() if others else first

    def mixed(self, mix: str | None) -> "Sources":
        """Those that `mix` gives a weight, or all."""
        weights = self.weights if mix is None else parse_mix(mix)
        if unknown := weights.keys() - self.packs.keys():
            raise UserError(
                f"--mix names {min(unknown)}, and only {', '.join(self.packs)} can be mixed; pack it first."
            )
        packs = {name: pack for name, pack in self.packs.items() if weights.get(name)}
        return replace(self, packs=packs, weights={name: weights[name] for name in packs})


def text_packs(packed: Path) -> Path:
    """Beside the pairs' pack, since that folder is replaced whole."""
    return packed.parent / f"{packed.name}-texts"


def open_sources(packed: Path, distilled: Path | None = None) -> Sources:
    folders = sorted(manifest.parent for manifest in text_packs(packed).glob(f"[!.]*/{MANIFEST}"))
    packs = {folder.name: open_pack(folder) for folder in folders}
    if not packs or settled(packed).exists():
        packs[PAIRS] = open_pack(packed)
    taught = open_pack(distilled) if distilled else None
    return Sources(packed, packs, dict.fromkeys(packs, 1.0), taught if isinstance(taught, Pack) else None)
