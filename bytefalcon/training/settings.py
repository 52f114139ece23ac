"""How to train. The names are those of the flags. This file does not import torch."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Settings:
    seed: int = 42
    device: str = "auto"
    dtype: str | None = None
    pin_memory: bool = True
    num_workers: int | None = None  # None: on a GPU, most of the cores.
    fsdp: bool = False
    activation_checkpointing: bool = False

    # The budget. `max_steps` and `epochs` are the classic ones, counted from the start of the run.
    minutes: float | None = None
    additional_steps: int | None = None
    max_steps: int = 0
    epochs: float | None = None
    stop_at: int | None = None
    patience: int = 0

    batch_size: int | None = None  # None: as many rows as make up the model's usual step.
    gradient_accumulation: int = 1

    mix: str | None = None  # None: a cycle takes the pairs alone, and `train` every source alike.
    stages: str | None = None

    optimizer: str = "muon"
    learning_rate: float = 3e-3  # AdamW's. Muon's, SGD's and the embeddings' follow in proportion.
    beta1: float = 0.9
    beta2: float = 0.95
    adam_epsilon: float = 1e-8
    weight_decay: float = 0.05
    cautious_decay: bool = False
    falling_decay: bool = False
    fused_optimizer: bool = True
    max_grad_norm: float = 1.0

    z_loss: float = 0.0
    balance_loss: float = 0.01
    router_z_loss: float = 0.001
    scheduled_sampling: float = 0.0
    adversarial: float = 0.0
    adversarial_after: int = 0  # Passes. Until a model overfits, more steps are worth more than it.

    schedule: str = "wsd"
    warmup_steps: int = -1  # -1: by `warmup_ratio`, or else the usual twenty.
    warmup_ratio: float | None = None
    minimum_lr_ratio: float = 0.0
    lr_decay_steps: int | None = None  # Where a cosine ends, if not with the plan.

    log_every: int = 10
    eval_every: int = 200
    eval_batches: int = 8
    eval_at_start: bool = False
    save_every: int = 500
    keep_checkpoints: int = 3
    milestone_every: int = 0
    tensorboard: bool = False

    nan_action: str = "rollback"
    nan_lr_factor: float = 0.5
    min_learning_rate: float = 1e-7
    max_nan_recoveries: int = 20
    finite_check_every: int | None = None  # None: every step on the CPU, where asking costs nothing.

    compile: bool | None = None  # None: on a GPU, if the run is long enough.
    compile_mode: str = "default"
    compile_fullgraph: bool = False
    compile_timeout: float = 600.0

    given: frozenset[str] = frozenset()  # Which of the above were asked for. The rest give way to other settings.

    @classmethod
    def of(cls, **flags: Any) -> "Settings":
        return cls(**flags, given=frozenset(flags))

    @property
    def flags(self) -> dict[str, Any]:
        """What was asked for, as a checkpoint stores it."""
        return {name: getattr(self, name) for name in sorted(self.given)}

    def over(self, weaker: "Settings") -> "Settings":
        return Settings.of(**weaker.flags | self.flags)

    def without(self, *names: str) -> "Settings":
        return Settings.of(**{name: value for name, value in self.flags.items() if name not in names})

    def with_defaults(self, defaults: "Settings") -> "Settings":
        implied = Settings.of(schedule="cosine") if self.lr_decay_steps else Settings()
        implied = Settings.of(adversarial_after=0).over(implied) if "adversarial" in self.given else implied
        return self.over(implied).over(defaults)


BUDGET = ("minutes", "additional_steps", "max_steps", "epochs")
