"""All that a process does which does not lead its team."""

import io
from contextlib import redirect_stderr

from bytefalcon.errors import UserError
from bytefalcon.packing.sources import open_sources
from bytefalcon.training import team
from bytefalcon.training.checkpoints import load_checkpoint
from bytefalcon.training.job import Orders, prepare
from bytefalcon.training.loop import Trainer


def follow() -> None:
    orders: Orders | None = team.from_leader(None, before_training=True)
    assert orders is not None
    if not orders.start.exists():
        raise UserError(f"This machine cannot see {orders.start}; mount the working folder at one path on all of them.")
    with redirect_stderr(io.StringIO()):  # The leader says it all.
        start = load_checkpoint(orders.start)._replace(state=orders.state)
        Trainer(prepare(orders.run, start, open_sources(orders.pack), orders.given, orders.cycle)).run()
