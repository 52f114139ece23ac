"""All that changes from one step to the next, as a function of where the run stands."""

from typing import NamedTuple

from bytefalcon.model.loss_config import LossConfig
from bytefalcon.training.checkpoints import State
from bytefalcon.training.schedule import rate_factor
from bytefalcon.training.settings import Settings
from bytefalcon.training.stages import Stage, stage_at


class Recipe(NamedTuple):
    stage: Stage
    rate: float
    loss_config: LossConfig


def next_recipe(state: State, settings: Settings) -> Recipe:
    done = state.plan.share_done(state.global_step)
    stage = stage_at(settings.stages, done)
    rate = settings.learning_rate * state.rate_scale * stage.rate * rate_factor(state.global_step, state.plan, settings)
    loss_config = LossConfig(
        ahead=stage.mtp,
        z_loss=settings.z_loss,
        balance_loss=settings.balance_loss,
        router_z_loss=settings.router_z_loss,
        scheduled_sampling=settings.scheduled_sampling * done,
        window=stage.window,
        weight_decay=1 - done if settings.falling_decay else 1.0,
    )
    return Recipe(stage, rate, loss_config)
