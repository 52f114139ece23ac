"""Where a run stands: all that a resume needs besides tensors. This file does not import torch."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bytefalcon.errors import UserError
from bytefalcon.files import read_json, require_version, settled, write_json
from bytefalcon.model.folder import DamagedModel, is_classic_folder
from bytefalcon.training.guard import Guard
from bytefalcon.training.schedule import Plan

FILE, VERSION = "training_state.json", 1


@dataclass
class State:
    global_step: int = 0
    tokens_seen: int = 0
    best_validation_loss: float | None = None
    nonfinite_events: int = 0

    pack: str = ""  # The fingerprint of the pack that `data_step` counts in.
    data_step: int = 0
    cycle: bool = False  # Whether `cycle` made the plan, and so must judge its result.
    chosen: dict[str, Any] = field(default_factory=dict)  # The settings that the user gave.
    plan: Plan = field(default_factory=lambda: Plan(0, 0, 0))

    guard: Guard = field(default_factory=Guard)
    recoveries: int = 0
    rate_scale: float = 1.0
    lowest_loss: float | None = None  # On validation, in this plan.
    stale_evaluations: int = 0
    halvings: int = 0
    scaler: dict[str, Any] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return self.global_step >= self.plan.last_step

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, {"format_version": VERSION, **asdict(self)})

    @classmethod
    def load(cls, folder: Path) -> "State | None":
        path = settled(folder) / FILE
        if not path.is_file():
            return None
        try:
            saved = read_json(path)
        except UserError:
            raise DamagedModel(path) from None
        if is_classic_folder(folder):
            step = int(saved.get("global_step", 0))
            tokens, events = (int(saved.get(key) or 0) for key in ("tokens_seen", "nonfinite_events"))
            return cls(step, tokens, nonfinite_events=events, data_step=step)
        require_version(path, saved.pop("format_version"), VERSION)
        return cls(**{**saved, "plan": Plan(**saved["plan"]), "guard": Guard(**saved["guard"])})
