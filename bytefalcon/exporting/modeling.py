"""A ByteFalcon model, for the Auto classes of transformers. An export has this file as it stands."""

import shutil
import sys
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor, nn
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput
from transformers.utils.hub import cached_files


def placeholder() -> nn.Module:
    """In place of a network: transformers cannot load a model that has no weight at all."""
    return nn.PReLU()


class ByteFalconConfig(PretrainedConfig):
    model_type = "bytefalcon"


class Code:
    """The export's own package. transformers loads only the modules that stand beside this one, so we load it."""

    def __init__(self, config: ByteFalconConfig) -> None:
        names = config.bytefalcon["code"]
        found = cached_files(config.name_or_path, names, revision=getattr(config, "_commit_hash", None))
        self.folder = Path(found[0]).absolute().parents[names[0].count("/") - 1]
        self._name = "bytefalcon_" + sha256(b"".join(Path(path).read_bytes() for path in found)).hexdigest()[:16]
        sys.modules.setdefault(self._name, ModuleType(self._name)).__path__ = [str(self.folder)]

    def function(self, module: str, name: str) -> Any:
        return getattr(import_module(f"{self._name}.{module}"), name)


class ByteFalconModel(PreTrainedModel):
    config_class = ByteFalconConfig

    def __init__(self, config: ByteFalconConfig) -> None:
        super().__init__(config)
        self.code, facts = Code(config), config.bytefalcon
        build = facts["functions"].get("build")
        self.network: Any = self.code.function(*build)(facts) if build else placeholder()
        self.post_init()

    def save_pretrained(self, save_directory: str | Path, **options: Any) -> None:
        super().save_pretrained(save_directory, **options)
        if (target := Path(save_directory, self.code.folder.name)).resolve() != self.code.folder.resolve():
            shutil.copytree(self.code.folder, target, dirs_exist_ok=True)

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        return self.network(*inputs, **named)

    def rewrite(self, texts: str | Sequence[str], instruction: str | None = None) -> str | list[str]:
        return self.rewriter.rewrite(texts, instruction)

    def review(self, texts: Sequence[str], instruction: str | None = None) -> list[Any]:
        return self.rewriter.review(texts, instruction)

    @cached_property
    def rewriter(self) -> Any:
        facts = self.config.bytefalcon
        propose = self.code.function(*facts["functions"]["restore"])(facts, lambda inputs: self.network.run(inputs))
        return self.code.function("runtime.exported", "exported_rewriter")(facts, propose)


class ByteFalconForCausalLM(ByteFalconModel, GenerationMixin):
    def generate(self, *inputs: Any, token_type_ids: Tensor | None = None, **options: Any) -> Any:
        """There is no cache to use, so each step reads the whole row, whatever is asked for."""
        return super().generate(*inputs, **options | {"use_cache": False})

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **unused: Any) -> CausalLMOutput:  # type: ignore[override]
        if attention_mask is not None and not attention_mask[:, 0].all():
            raise ValueError("This model cannot skip padding on the left; use `rewrite` for a batch.")
        return CausalLMOutput(logits=self.network(input_ids))
