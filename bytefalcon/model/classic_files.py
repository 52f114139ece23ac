"""Reading a model that the classic script saved."""

import pickle
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from bytefalcon.errors import UserError
from bytefalcon.model.config import ModelConfig

WEIGHTS = "model.pt"


def read_weights(path: Path, config: ModelConfig) -> dict[str, Tensor]:
    """The state dict under our names and layouts."""
    try:
        _check_archive(path)
        saved = torch.load(path, map_location="cpu", weights_only=True)
        weights = {name.replace("_orig_mod.", ""): value.float() for name, value in saved.items()}
        for layer in range(config.num_hidden_layers):
            _convert_block(weights, f"blocks.{layer}.", layer in config.attention_layers, config.head_size)
    except (pickle.UnpicklingError, zipfile.BadZipFile, RuntimeError, EOFError, KeyError, AttributeError) as error:
        raise UserError(f"{path} is damaged or holds more than plain weights; use another checkpoint.") from error
    return weights


def _check_archive(path: Path) -> None:
    """`torch.load` does not look at the checksums that `torch.save` wrote."""
    with zipfile.ZipFile(path) as archive:
        if name := archive.testzip():
            raise zipfile.BadZipFile(name)


def _convert_block(weights: dict[str, Tensor], block: str, attention: bool, head_size: int) -> None:
    weights[f"{block}depth_residual_gate"] = weights[f"{block}depth_residual_gate"].reshape(1)
    if not attention:
        weights[f"{block}mixer.taps"] = weights.pop(f"{block}mixer.depthwise_weight")[:, 0].T
        return
    q, k, v = (weights.pop(f"{block}mixer.{name}_proj.weight") for name in "qkv")
    # It rotates channels (0, 1), (2, 3), ... and we pair each with the one half a head on, which is quicker.
    # Reordering queries and keys alike leaves every dot product as it was.
    q, k = (w.unflatten(0, (-1, head_size // 2, 2)).transpose(1, 2).flatten(0, 2) for w in (q, k))
    weights[f"{block}mixer.qkv_proj.weight"] = torch.cat([q, k, v])
