"""What a model's folder says of itself, without loading its weights. This file does not import torch."""

from dataclasses import fields
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, settled, sha256_file, write_json
from bytefalcon.model.config import ModelConfig

VERSION = 1
CONFIG, HASHES = "config.json", "hashes.json"


class DamagedModel(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing; restore it, or use another model with --model.")
        self.path = path


def holds_model(folder: Path) -> bool:
    return (settled(folder) / CONFIG).is_file()


def is_classic_folder(folder: Path) -> bool:
    return (folder / "model.pt").is_file() and not (folder / HASHES).exists()


def read_config(folder: Path) -> ModelConfig:
    path = settled(folder) / CONFIG
    try:
        saved = read_json(path)
    except (UserError, FileNotFoundError):
        raise DamagedModel(path) from None
    require_version(path, saved.get("format_version", 0), VERSION)
    known = {field.name for field in fields(ModelConfig)}
    try:
        return ModelConfig(**{"kind": "classic", **{key: saved[key] for key in known & saved.keys()}})
    except (TypeError, ZeroDivisionError, UserError):
        raise DamagedModel(path) from None


def seal(folder: Path) -> None:
    """Record every file's hash. No weight format notices a flipped bit by itself."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    write_json(folder / HASHES, {path.relative_to(folder).as_posix(): sha256_file(path) for path in files})


def verify(folder: Path) -> None:
    try:
        hashes = read_json(folder / HASHES)
    except (UserError, FileNotFoundError):
        raise DamagedModel(folder / HASHES) from None
    for name, digest in hashes.items():
        if not (folder / name).is_file() or sha256_file(folder / name) != digest:
            raise DamagedModel(folder / name)
