"""A ByteFalcon model as transformers sees it. Each such export carries this file, and subclasses it for its kind."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor, nn
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.proposals import Propose, Reviewed, RunNetwork


def placeholder() -> nn.Module:
    """In place of a network: transformers cannot load a model that has no weight at all."""
    return nn.PReLU()


class BaseConfig(PretrainedConfig):
    model_type = "bytefalcon"


class BaseModel(PreTrainedModel):
    restore: ClassVar[Callable[[dict[str, Any], RunNetwork], Propose]]
    build: ClassVar[Callable[[dict[str, Any]], Any] | None] = None  # None for a kind with no network.

    def __init__(self, config: BaseConfig) -> None:
        super().__init__(config)
        build = type(self).build
        self.network: Any = build(config.bytefalcon) if build else placeholder()
        self.post_init()

    def forward(self, *inputs: Tensor, **named: Tensor) -> Any:
        return self.network(*inputs, **named)

    def rewrite(self, texts: str | Sequence[str], instruction: str | None = None) -> str | list[str]:
        return self.rewriter.rewrite(texts, instruction)

    def review(self, texts: Sequence[str], instruction: str | None = None) -> list[Reviewed]:
        return self.rewriter.review(texts, instruction)

    @cached_property
    def rewriter(self) -> Rewriter:
        facts = self.config.bytefalcon
        return Rewriter.exported(facts, type(self).restore(facts, lambda inputs: self.network.run(inputs)))


class BaseForCausalLM(BaseModel, GenerationMixin):
    def generate(self, *inputs: Any, token_type_ids: Tensor | None = None, **options: Any) -> Any:
        """There is no cache to use, so each step reads the whole row, whatever is asked for."""
        return super().generate(*inputs, **options | {"use_cache": False})

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **unused: Any) -> CausalLMOutput:  # type: ignore[override]
        if attention_mask is not None and not attention_mask[:, 0].all():
            raise ValueError("This model cannot skip padding on the left; use `rewrite` for a batch.")
        return CausalLMOutput(logits=self.network(input_ids))
