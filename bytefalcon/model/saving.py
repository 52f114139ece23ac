"""A model to and from a folder."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from torch import Tensor

from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.data.seen import Seen
from bytefalcon.errors import UserError
from bytefalcon.files import atomic_folder, read_json, settled, write_json
from bytefalcon.model import classic_files
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model, build_network
from bytefalcon.model.folder import CONFIG, VERSION, DamagedModel, is_classic_folder, read_config, seal, verify
from bytefalcon.model.usage import InferenceConfig
from bytefalcon.packing.tokenizer import ByteTokenizer

WEIGHTS, USAGE, EDITS, SEEN = "model.safetensors", "usage.json", "edits.json", "seen.npz"


def save_model(
    model: Model,
    path: Path,
    add_files: Callable[[Path], None] = lambda folder: None,
    weights: dict[str, Tensor] | None = None,
) -> None:
    """`weights` stands in for those of a network that is spread over several devices."""
    with atomic_folder(path) as folder:
        write_json(folder / CONFIG, {"format_version": VERSION, **asdict(model.config)})
        write_json(folder / USAGE, asdict(model.usage))
        write_tensors(folder / WEIGHTS, weights or model.network.state_dict())
        model.tokenizer.save(folder)
        model.seen.save(folder / SEEN)
        if isinstance(model.network, Editor):
            write_json(folder / EDITS, model.network.vocabulary.to_json())
        add_files(folder)
        seal(folder)


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Python does the writing, so that a full disk is an OSError and the file gets the usual mode."""
    path.write_bytes(safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in tensors.items()}))


def read_tensors(path: Path) -> dict[str, Tensor]:
    return safetensors.torch.load(path.read_bytes())


def load_model(path: Path) -> Model:
    """On the CPU, ready for inference. A folder that is replaced while it is being read is read again."""
    for _ in range(3):
        before = identity(path)
        try:
            model = _load(settled(path))
        except (UserError, OSError):
            if identity(path) == before:
                raise
        else:
            if identity(path) == before:
                return model
    return _load(settled(path))


def identity(path: Path) -> tuple[int, int] | None:
    """Changes whenever the folder is replaced."""
    try:
        status = settled(path).stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_ctime_ns


def _load(folder: Path) -> Model:
    config = read_config(folder)
    if is_classic_folder(folder):
        model = Model(build_network(config), ByteTokenizer.load(folder))
        weights = classic_files.read_weights(folder / classic_files.WEIGHTS, config)
    else:
        verify(folder)
        vocabulary = Vocabulary.from_json(read_json(folder / EDITS)) if config.kind == "editor" else None
        usage = InferenceConfig(**read_json(folder / USAGE))
        model = Model(build_network(config, vocabulary), ByteTokenizer.load(folder), usage, Seen.load(folder / SEEN))
        weights = read_tensors(folder / WEIGHTS)
    try:
        model.network.load_state_dict(weights)
    except RuntimeError as error:
        raise DamagedModel(folder / CONFIG) from error
    model.network.eval()
    return model
