"""Syncing an inbox into the tasks of a working folder. Each has its own corpus and ledger, and is synced by itself."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bytefalcon import paths
from bytefalcon.corpus.intake import CORRECTIONS
from bytefalcon.corpus.ledger import location, open_ledger
from bytefalcon.corpus.sync import SyncOptions, entries_of, reading_for, sync
from bytefalcon.errors import UserError
from bytefalcon.files import Report, lock
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.git_ignore import tell_git
from bytefalcon.routing.pairs import ColumnPair, survey
from bytefalcon.routing.profile import Profile
from bytefalcon.routing.router import Router, Tie, names_for
from bytefalcon.workspace import FILE, Task, Workspace, task_name

MISTYPED = 0.8  # A new task's name may be no more like another's than this.


class Synced(NamedTuple):
    task: Task
    report: Report

    def heading(self) -> Report:
        """What names a task in a report."""
        origin = self.task.origin
        learned = reading_for(Path(), Reading(), origin.work_dir, origin.data).learned
        columns = learned[0] if learned else None
        return {
            "name": self.task.name,
            "columns": {"text": columns.text, "output": columns.output} if columns else None,
        }


class Intake(NamedTuple):
    tasks: list[Synced]
    unassigned: list[Report]  # The files that were left, as several tasks fit them.


def sync_tasks(workspace: Workspace, options: SyncOptions, named: str | None, is_routed: bool = True) -> Intake:
    """`options` have the usual places. A corpus that the user names is no task's, so it gets the whole inbox."""
    intake = _synced(workspace, options, named, is_routed)
    if not options.dry_run:
        for synced in intake.tasks:
            tell_git(synced.task.root)
    return intake


def _synced(workspace: Workspace, options: SyncOptions, named: str | None, is_routed: bool) -> Intake:
    if not is_routed or (options.data, options.work_dir) != (paths.CORPUS, paths.LEDGERS):
        task = workspace.task(named)
        return Intake([Synced(task, sync(options.placed(task.place)))], [])
    with nullcontext() if options.dry_run else lock(workspace.task().origin.data):
        plan = _Plan(Router.of(workspace, may_write=not options.dry_run), options, named)
        plan.draw_up()
        return Intake(plan.carry_out(), plan.unassigned)


@dataclass
class _Plan:
    router: Router
    options: SyncOptions
    named: str | None
    # For each task, its files, and their columns where a file has more than that task's.
    routes: dict[Profile, dict[Path, tuple[Columns, ...]]] = field(default_factory=lambda: defaultdict(dict))
    having_news: set[Profile] = field(default_factory=set)
    unassigned: list[Report] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._first, self._before = self.router.profiles[0], self.router.workspace.tasks()
        self._chosen = self._named_profile(self.named) if self.named else None

    def draw_up(self) -> None:
        entries = entries_of(self.options.placed(self._first.task.place), self._own_folders())
        for entry in entries:
            path = entry.paths[0]
            if entry.ignored:
                self.routes[self._chosen or self._first][path] = ()
                continue
            try:
                self._route(path, is_the_inbox=path == self.options.inbox)
            except Tie as tie:
                self.unassigned.append({"path": str(path), "message": f"{path}: {tie}."})

    def carry_out(self) -> list[Synced]:
        """New tasks are listed first, so that a sync which is cut short is finished by the next."""
        tasks = [profile.task for profile in self.router.profiles]
        if tasks != self._before and not self.options.dry_run:
            self.router.workspace.save(tasks)
        profiles, synced = self._profiles_to_sync(), list[Synced]()
        for at, profile in enumerate(profiles):
            wanted_later = {path for later in profiles[at + 1 :] for path in self.routes[later]}
            refused = {Path(file["path"]) for done in synced for file in done.report["files"] if not _is_taken(file)}
            options = self._options_for(profile, kept=frozenset(wanted_later | refused))
            synced.append(Synced(profile.task, sync(options)))
            _note_archived(synced)
        return synced

    def _route(self, path: Path, is_the_inbox: bool) -> None:
        router, readers = self.router, self.router.readers_of(path)
        is_unchanged = router.is_unchanged(path)
        # A correction is what a model got wrong, so it never shows another job.
        needs_no_look = path.match(CORRECTIONS) or (is_unchanged and len(router.profiles) == 1)
        pairs = [] if needs_no_look else survey(path, router.reading(self.options.reading)).pairs
        if not readers and (owner := self._owner_of_correction(path)):
            assigned, readers = {}, [owner]
        elif self._chosen:
            assigned = self._overruled(self._chosen, path, pairs, readers, is_the_inbox)
        else:
            assigned = router.assign(path, pairs, partial(self._accept, path))
        is_shared = len(set(assigned.values())) > 1 or len(assigned) < len(pairs)
        for pair, profile in assigned.items():
            columns = self.routes[profile].setdefault(path, ())
            needs_telling = not readers and pair.columns in router.remembered and pair.columns not in profile.remembered
            if pair.columns and (is_shared or needs_telling):
                self.routes[profile][path] = (*columns, pair.columns)
        if not pairs or not (assigned or self._chosen):
            for profile in readers or [self._chosen or self._first]:
                self.routes[profile][path] = ()
        if not is_unchanged:
            self.having_news.update(profile for profile in router.profiles if path in self.routes[profile])

    def _owner_of_correction(self, path: Path) -> Profile | None:
        named = (profile for profile in self.router.profiles if path.suffixes[:1] == [f".{profile.task.name}"])
        return next(named, None) if path.match(CORRECTIONS) else None

    def _accept(self, path: Path, pair: ColumnPair, profile: Profile | None) -> Profile | None:
        """A task begins with its first typed output. A first task that comes with others is named as they are."""
        if not (pair.examples or (profile and (profile.examples or pair.is_alone))):
            return None
        if profile is None:
            profile = self.router.begin_task(names_for(path, pair), pair.columns)
        elif not pair.is_alone and self._is_unused():
            profile.task = self.router.workspace.new_task(names_for(path, pair), beside=[], columns=pair.columns)
        if pair.columns:
            profile.columns.append(pair.columns)
        if profile not in self.router.readers_of(path):
            profile.arrived += pair.examples
        return profile

    def _overruled(
        self, chosen: Profile, path: Path, pairs: list[ColumnPair], readers: list[Profile], is_the_inbox: bool
    ) -> dict[ColumnPair, Profile]:
        """`--task` takes the new files. It takes another task's only if that is the whole inbox, and then moves it."""
        if own := [pair for pair in pairs if chosen.has_columns(pair) and (chosen in readers or not readers)]:
            return dict.fromkeys(own, chosen)
        if not all(pair.is_alone for pair in pairs):
            if readers:
                return {}
            raise UserError(f"{path} has several pairs of columns; say which is {chosen.task.name}'s with --columns.")
        losers = [reader for reader in readers if reader is not chosen]
        if self.options.reading.columns:  # It may add a pair of a sheet that other tasks share.
            losers = [reader for reader in losers if any(map(reader.has_columns, pairs))]
        if losers and not is_the_inbox:
            return {}
        for loser in [] if self.options.dry_run else losers:
            sync(replace(self.options, inbox=None, undo=path, reading=Reading()).placed(loser.task.place))
        return dict.fromkeys(pairs, chosen)

    def _named_profile(self, name: str) -> Profile:
        """With an inbox, a name that is not like any other begins a task."""
        known = [profile.task.name for profile in self.router.profiles]
        if self.options.inbox and task_name(name) and task_name(name) not in known:
            if self._is_unused():
                self._first.task = self.router.workspace.new_task([name], beside=[])
                return self._first
            if not get_close_matches(task_name(name), known, cutoff=MISTYPED):
                return self.router.begin_task([name], None)
        return self.router.profile_of(self.router.workspace.task(name))

    def _is_unused(self) -> bool:
        """Whether the working folder has nothing yet, so that its first task can still get a name."""
        return len(self._before) == 1 and not self._before[0].origin.data.exists() and not self._first.arrived

    def _profiles_to_sync(self) -> list[Profile]:
        if self._chosen:
            return [self._chosen]
        if self.options.undo:
            return self.router.undoers_of(self.options.undo)
        begun = (p for p in self.router.profiles if self.routes[p] or p.task.origin.data.exists())
        return list(begun) or [self._first]

    def _options_for(self, profile: Profile, kept: frozenset[Path]) -> SyncOptions:
        """Flags about reading are meant for the files that are new, and so for their tasks."""
        reading, routes = self.options.reading, self.routes[profile]
        if self.having_news and profile not in self.having_news:
            reading = Reading(encoding=reading.encoding)
        having_columns = [other for other in self.router.profiles if reading.columns in other.columns]
        if having_columns and profile not in having_columns:
            reading = replace(reading, columns=None)
        reading = replace(reading, originals=self.router.originals)
        return replace(self.options.placed(profile.task.place), reading=reading, routes=routes, kept=kept)

    def _own_folders(self) -> list[Path]:
        root = self.router.workspace.root
        others = [profile.task.root for profile in self.router.profiles[1:]]
        return [*others, root / FILE, self._first.task.store.path] if others else []


def _is_taken(file: Report) -> bool:
    return file["status"] in ("read", "unchanged") and not file["rejected"]


def _note_archived(synced: list[Synced]) -> None:
    """The last task to take a file moves it, and the ledgers of the others must know that it is gone."""
    *earlier, last = synced
    moves = {Path(file["path"]): Path(file["archived"]) for file in last.report["files"] if file["archived"]}
    for task, report in earlier:
        if shared := moves.keys() & {Path(file["path"]) for file in report["files"]}:
            with open_ledger(location(task.origin.work_dir, task.origin.data)) as ledger:
                for path in shared:
                    ledger.note_archived(path, moves[path])
                ledger.commit()
