"""Take in the inbox, and learn each task that it bears on."""

from dataclasses import replace
from pathlib import Path

from bytefalcon.console import note
from bytefalcon.corpus import word_list
from bytefalcon.corpus.ledger import location
from bytefalcon.corpus.sync import SyncOptions
from bytefalcon.corpus.word_list import WordList
from bytefalcon.cycling.erasing import erase_undone
from bytefalcon.cycling.learning import check_flags, learn
from bytefalcon.cycling.options import CycleOptions
from bytefalcon.cycling.outcome import unlearned_report
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.privacy import as_private_as
from bytefalcon.routing.intake import Synced, sync_tasks
from bytefalcon.training.settings import Settings
from bytefalcon.workspace import Workspace, task_name


def cycle(workspace: Workspace, options: CycleOptions, task: str | None = None) -> Report:
    """The top of the report is the first task's. `options` have the usual places, which each task makes its own."""
    for existing in workspace.tasks():
        if task is None or task_name(task) == existing.name:
            check_flags(options.for_task(existing))
    listed = options.sync.words and WordList.read(options.sync.words, options.sync.reading.encoding)
    intake = sync_tasks(workspace, options.sync, task, is_routed=not options.train.output)
    if listed:
        if len(intake.tasks) > 1:
            raise UserError("A list of right values is for one task; name it with --task.")
        listed.keep_in(options.for_task(intake.tasks[0].task).sync.work_dir)
    due = _due(intake.tasks)
    reports = []
    for synced in intake.tasks:
        own = options.for_task(synced.task)
        if not synced.report["unique_rows"]:  # No model can take the place of those that hold what was undone.
            erase_undone(synced.task, own.sync, spare_in_use=False)
        if synced in due:
            if len(intake.tasks) > 1:
                note(f"Learning the task {synced.task.name}.")
            with as_private_as(_sources(own.sync)):
                report = learn(_with_share_of_time(own, len(due)), synced.report)
            if report["train"]["interrupted"]:
                due = []
        else:
            report = unlearned_report(synced.task, synced.report, "it has nothing new" if due else "it was not reached")
        reports.append(report)
    tasks = [synced.heading() | report for synced, report in zip(intake.tasks, reports, strict=True)]
    return reports[0] | {"tasks": tasks, "unassigned": intake.unassigned}


def _sources(sync: SyncOptions) -> list[Path]:
    """The ledger has the texts with no output."""
    return [sync.data, location(sync.work_dir, sync.data), sync.work_dir / word_list.FILE]


def _due(tasks: list[Synced]) -> list[Synced]:
    """Those with something new. If there are none, the user wants more learning from what there is."""
    having_examples = [synced for synced in tasks if synced.report["unique_rows"]] or tasks[:1]
    return list(filter(_has_news, having_examples)) or having_examples


def _has_news(synced: Synced) -> bool:
    """Whether its corpus has changed since its last verdict, or its training was cut short."""
    catalog = synced.task.store.read()
    return bool(catalog.unfinished) or not catalog.cycles or catalog.cycles[-1].data_sha256 != synced.report["sha256"]


def _with_share_of_time(options: CycleOptions, tasks: int) -> CycleOptions:
    """`--minutes` covers all the tasks that learn, in equal shares."""
    if not (minutes := options.train.settings.minutes):
        return options
    settings = Settings.of(minutes=minutes / tasks).over(options.train.settings)
    return replace(options, train=replace(options.train, settings=settings))
