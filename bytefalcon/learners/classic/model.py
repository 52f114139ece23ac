"""A classic model as the rest of the program sees it, and reading the files that the classic script saved."""

import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from bytefalcon.errors import UserError
from bytefalcon.files import read_json
from bytefalcon.learners.base import Likelihood
from bytefalcon.learners.classic import ClassicConfig
from bytefalcon.learners.classic.network import Classic
from bytefalcon.learners.writer.examples import FramedExamples, StreamExamples
from bytefalcon.learners.writer.language_model import LanguageModel
from bytefalcon.nn.config import ModelConfig
from bytefalcon.packing.pack import ClassicPack
from bytefalcon.packing.sources import Sources
from bytefalcon.runs import DamagedModel, is_foreign
from bytefalcon.training.batches import Examples
from bytefalcon.training.checkpoints import State
from bytefalcon.training.settings import Settings

WEIGHTS, STATE = "model.pt", "training_state.json"


@dataclass(kw_only=True)
class ClassicModel(LanguageModel):
    kind, config_class, quoted = "classic", ClassicConfig, True
    defaults = Settings.of(
        optimizer="adamw",
        schedule="cosine",
        batch_size=4,
        gradient_accumulation=4,
        learning_rate=2e-5,
        weight_decay=0.1,
        warmup_ratio=0.02,
        minimum_lr_ratio=0.1,
        lr_decay_steps=100_000,
        eval_every=500,
        keep_checkpoints=5,
    )

    @classmethod
    def build(cls, config: ModelConfig, folder: Path | None) -> Classic:
        return Classic(config)

    @property
    def continues_prompts(self) -> bool:
        return True

    def score_documents(self, documents: Sequence[str]) -> tuple[Likelihood, float]:
        raise UserError("Only a writer can be scored on plain text; name one with --model.")

    def read_weights(self, folder: Path) -> dict[str, Tensor]:
        return _unpickled(folder / WEIGHTS, self.config) if is_foreign(folder) else super().read_weights(folder)

    def state_without_checkpoint(self, folder: Path) -> State:
        """The classic script's counts carry over. Its optimizer's state is a pickle, which is never opened."""
        if not (is_foreign(folder) and (folder / STATE).is_file()):
            return super().state_without_checkpoint(folder)
        try:
            saved = read_json(folder / STATE)
        except UserError:
            raise DamagedModel(folder / STATE) from None
        step, tokens, events = (int(saved.get(key) or 0) for key in ("global_step", "tokens_seen", "nonfinite_events"))
        return State(step, tokens, nonfinite_events=events, data_step=step)

    def adapt_to_stream(self, pack: ClassicPack) -> None:
        self.usage.knows_pairs = True
        self.usage.instruction = pack.manifest.get("instruction", "")

    def examples(self, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
        pack = sources.packs[name]
        held, context = getattr(pack, split), self.context_for(pack, most_tokens)
        if isinstance(pack, ClassicPack):
            return StreamExamples(held, context)
        return FramedExamples(held, self.tokenizer, context, quoted=True)


def _unpickled(path: Path, config: ModelConfig) -> dict[str, Tensor]:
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
