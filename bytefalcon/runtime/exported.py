"""The rewriter inside an export, from the `bytefalcon` entry of its config.json."""

from dataclasses import dataclass
from typing import Any

from .habits import Habits
from .novelty import Novelty
from .precedents import Precedents
from .proposals import InferenceConfig, Pair, Proposal, Propose
from .records import trimmed
from .rewriter import BaseRewriter, Pairs


@dataclass
class ExportedModel:
    usage: InferenceConfig
    precedents: Precedents | None
    habits: Habits | None
    novelty: Novelty | None
    any_length: bool
    restored: Propose
    is_repeatable: bool = True

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return self.restored(pairs)


class Examples:
    """The memory of an export that was given its examples."""

    def __init__(self, examples: list[list[str]]) -> None:
        self._taught = {(instruction, trimmed(text)): output for instruction, text, output in examples}
        self._taught |= {(instruction, text): output for instruction, text, output in examples}

    def __call__(self, pairs: Pairs, usual: str) -> list[str | None]:
        return [self._output([usual, ""] if asked is None else [asked], text) for asked, text in pairs]

    def _output(self, instructions: list[str], text: str) -> str | None:
        prompts = ((instruction, spelling) for spelling in (text, trimmed(text)) for instruction in instructions)
        return next((self._taught[prompt] for prompt in prompts if prompt in self._taught), None)


def exported_rewriter(facts: dict[str, Any], propose: Propose) -> BaseRewriter:
    precedents = Precedents.from_json(facts["precedents"]) if facts["precedents"] else None
    novelty = Novelty.from_json(facts["novelty"]) if facts["novelty"] else None
    habits = Habits.from_json(facts["habits"]) if facts["habits"] else None
    model = ExportedModel(InferenceConfig(**facts["usage"]), precedents, habits, novelty, facts["any_length"], propose)
    return BaseRewriter(model, memory=Examples(facts["examples"]))
