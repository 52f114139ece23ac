"""A model as the bytes of its files, for a process that cannot see its folder, and may have another device."""

import tempfile
from pathlib import Path
from typing import NamedTuple, Self

from bytefalcon.learners.base import Model, load_model
from bytefalcon.learners.decoding import Decoding
from bytefalcon.learners.language import WritesTokens


class PackedModel(NamedTuple):
    files: dict[str, bytes]
    decoding: Decoding | None  # It is chosen for one use, and never saved.

    @classmethod
    def of(cls, model: Model) -> Self:
        with tempfile.TemporaryDirectory() as scratch:
            model.save(folder := Path(scratch, "model"))
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        return cls(files, model.decoding if isinstance(model, WritesTokens) else None)

    def unpacked(self, device: str) -> Model:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self.files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            model = load_model(Path(folder))
        if self.decoding and isinstance(model, WritesTokens):
            model.decoding = self.decoding
        model.move_to(device)
        return model
