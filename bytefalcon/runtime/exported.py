"""The rewriter inside an export, from the `bytefalcon` entry of its config.json."""

from dataclasses import dataclass
from typing import Any

from .examples import Examples
from .habits import Habits
from .novelty import Novelty
from .precedents import Precedents
from .proposals import InferenceConfig, Pair, Proposal, Propose
from .rewriter import BaseRewriter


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


def exported_rewriter(facts: dict[str, Any], propose: Propose) -> BaseRewriter:
    precedents = Precedents.from_json(facts["precedents"]) if facts["precedents"] else None
    novelty = Novelty.from_json(facts["novelty"]) if facts["novelty"] else None
    habits = Habits.from_json(facts["habits"]) if facts["habits"] else None
    model = ExportedModel(InferenceConfig(**facts["usage"]), precedents, habits, novelty, facts["any_length"], propose)
    return BaseRewriter(model, memory=Examples(facts["examples"]))
