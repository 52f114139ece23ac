"""Putting a promoted model back in use."""

from contextlib import nullcontext
from pathlib import Path

from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock
from bytefalcon.runs import holds_model, verify
from bytefalcon.store import Cycle, Store, cycle_of
from bytefalcon.workspace import Task


def rollback(task: Task, path: Path | None, to: int | None) -> Report:
    """By default the model before the one that commands now use or, if that was never promoted, the model in use."""
    run, catalog = task.find_run(path) if path else None, task.store.read()
    if not (run or catalog.cycles):
        run = task.find_run(None)
    named = run or catalog.by_hand
    own = task.cycles_in(named) if named else []
    times = {cycle.at for cycle in own}
    line = own if run else [*(cycle for cycle in catalog.cycles if cycle.at not in times), *own]
    kept = [cycle for cycle in line if cycle.model and holds_model(cycle.model)]
    now = cycle_of(named.models()[0], line) if named and named.models() else catalog.current
    if to is not None:
        choices = [cycle for cycle in kept if cycle.cycle == to]
    elif now:
        choices = [cycle for cycle in line[: line.index(now)] if cycle in kept]
    else:
        choices = [cycle for cycle in kept if catalog.current and cycle.at == catalog.current.at] or kept
    where = run.folder if run else task.store.folder
    if not choices and to is None:
        raise UserError(f"{where} has no earlier promoted model; `bytefalcon status` lists its cycles.")
    if not choices:
        numbers = sorted({cycle.cycle for cycle in kept})
        raise UserError(f"{where} keeps no model from cycle {to}; give --to one of {numbers}.")
    target = choices[-1]
    put_back(task, target)
    ends = {"from_cycle": now.cycle if now else None, "to_cycle": target.cycle}
    return {"run": str(target.run.folder) if target.run else None, **ends, "model": str(task.model())}


def put_back(task: Task, cycle: Cycle, only_in_its_run: bool = False) -> None:
    """A later cycle goes on from this model."""
    assert cycle.model
    verify(cycle.model)
    run = cycle.run if cycle.run and cycle.run.header() else None
    with lock(run.folder) if run else nullcontext():
        if not only_in_its_run:
            _put_in_use(task, cycle)
        if run:
            if cycle in Store.of_run(run).read().cycles:
                with Store.of_run(run).editing() as own:
                    own.in_use = cycle.model
            run.show_as_best(cycle.model)
            run.revise_verdict(go_on_from_best=True)


def _put_in_use(task: Task, cycle: Cycle) -> None:
    with task.store.editing() as catalog:
        known = next((earlier for earlier in catalog.kept() if earlier.at == cycle.at), None)
        if not known:
            catalog.cycles.append(known := cycle)
        catalog.in_use, catalog.by_hand, catalog.opened, catalog.unfinished = known.model, None, cycle.run, []
