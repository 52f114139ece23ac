"""`--base` and `--distill`, which a working folder remembers from one cycle to the next."""

from pathlib import Path
from typing import NamedTuple

from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, write_json

FILE, VERSION = "base.json", 1


class BaseFlags(NamedTuple):
    """None is a flag that was not given. An empty `base` is `--no-base`."""

    base: str | None = None
    distill: bool | None = None

    @classmethod
    def recall(cls, work_dir: Path) -> "BaseFlags":
        saved = read_json(work_dir / FILE) if (work_dir / FILE).exists() else {}
        require_version(work_dir / FILE, saved.get("format_version", VERSION), VERSION)
        return cls(saved.get("base"), saved.get("distill", False))

    def remember(self, work_dir: Path) -> None:
        write_json(work_dir / FILE, {"format_version": VERSION, **self._asdict()})

    def over(self, earlier: "BaseFlags") -> "BaseFlags":
        base = earlier.base if self.base is None else self.base or None
        if self.distill and not base:
            raise UserError("--distill needs a pretrained model to learn from; add --base.")
        return BaseFlags(base, bool(base and (earlier.distill if self.distill is None else self.distill)))
