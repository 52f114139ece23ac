"""A ByteFalcon model as transformers sees it. This file is copied into each such export."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.exporting.standalone import Standalone
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.editor import Editor
from bytefalcon.model.writer import Writer


class ByteFalconConfig(PretrainedConfig):
    model_type = "bytefalcon"


class ByteFalconModel(PreTrainedModel):
    config_class = ByteFalconConfig

    def __init__(self, config: ByteFalconConfig) -> None:
        super().__init__(config)
        facts = config.bytefalcon
        shape = ModelConfig(**facts["shape"])
        self.network = Editor(shape, Vocabulary.from_json(facts["edits"])) if "edits" in facts else Writer(shape)
        self.post_init()

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        return self.network(*inputs, **named)

    def rewrite(self, texts: str | Sequence[str], instruction: str | None = None) -> str | list[str]:
        return self.rewriter.rewrite(texts, instruction)

    @cached_property
    def rewriter(self) -> Standalone:
        return Standalone(self.config.bytefalcon, self._run)

    @torch.inference_mode()
    def _run(self, arrays: dict[str, np.ndarray]) -> list[np.ndarray]:
        if isinstance(self.network, Editor):
            return self.network.run(arrays)
        return [self.network(torch.from_numpy(arrays["input_ids"]).to(self.device)).float().cpu().numpy()]


class ByteFalconForCausalLM(ByteFalconModel, GenerationMixin):
    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **unused: Any) -> CausalLMOutput:  # type: ignore[override]
        if attention_mask is not None and not attention_mask[:, 0].all():
            raise ValueError("This model cannot skip padding on the left; use `rewrite` for a batch.")
        return CausalLMOutput(logits=self.network(input_ids))
