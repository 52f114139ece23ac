"""Giving each pair of columns to a task."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from bytefalcon import paths
from bytefalcon.console import some
from bytefalcon.corpus.ledger import GONE, KnownFile, location, open_ledger
from bytefalcon.corpus.sync import memory
from bytefalcon.files import sha256_file, stamp
from bytefalcon.formats.columns import KNOWN, plain
from bytefalcon.formats.reading import Columns, Reading, recall
from bytefalcon.routing.pairs import ColumnPair
from bytefalcon.routing.profile import RELIABLE, Profile
from bytefalcon.workspace import Task, Workspace

# Has the last word on a pair and the task that suits it, which is None for a job that no task has.
Accept = Callable[[ColumnPair, Profile | None], Profile | None]


class Tie(Exception):
    """Several tasks fit a pair of columns equally well."""

    def __init__(self, profiles: list[Profile]) -> None:
        names = [profile.task.name for profile in profiles]
        super().__init__(f"it fits the tasks {some(names)} equally well; say which, as in --task {names[0]}")


@dataclass
class Router:
    workspace: Workspace
    profiles: list[Profile] = field(default_factory=list)  # The first task's first.
    remembered: tuple[Columns, ...] = ()  # The columns that any task was told of, or had to work out.
    _readings: dict[Profile, dict[Path, KnownFile]] = field(
        default_factory=dict
    )  # The last of each file, in each task.

    @classmethod
    def of(cls, workspace: Workspace, may_write: bool = True) -> "Router":
        router = cls(workspace)
        for task in workspace.tasks():
            router._add(task, may_write)
        return router

    def reading(self, given: Reading) -> Reading:
        return replace(given, remembered=self.remembered, names_first=True, originals=self.originals)

    @property
    def originals(self) -> tuple[Path, ...]:
        return tuple(profile.task.origin.work_dir / paths.ORIGINALS for profile in self.profiles)

    def profile_of(self, task: Task) -> Profile:
        return next(profile for profile in self.profiles if profile.task.root == task.root)

    def readers_of(self, path: Path) -> list[Profile]:
        """The tasks that have read this very file, or were told never to."""
        found = ((profile, self._readings[profile].get(_place(path))) for profile in self.profiles)
        return [profile for profile, seen in found if seen and seen.stamp != GONE]

    def undoers_of(self, path: Path) -> list[Profile]:
        """Those that know a file by its path, content or name. One that none has read is barred from all."""
        digest = sha256_file(path) if path.is_file() else None

        def knows(profile: Profile) -> bool:
            readings = self._readings[profile].items()
            return any(
                place == _place(path) or place.name == str(path) or seen.sha256 == digest for place, seen in readings
            )

        return list(filter(knows, self.profiles)) or (self.profiles if digest else self.profiles[:1])

    def is_unchanged(self, path: Path) -> bool:
        stamps = {self._readings[profile][_place(path)].stamp for profile in self.readers_of(path)}
        return stamps == {stamp(path)}

    def assign(self, path: Path, pairs: list[ColumnPair], accept: Accept) -> dict[ColumnPair, Profile]:
        """A task gets at most one pair of a sheet. Those with columns that are known are placed first."""
        readers, assigned = self.readers_of(path), dict[ColumnPair, Profile]()
        for pair in sorted(pairs, key=lambda pair: not any(profile.has_columns(pair) for profile in self.profiles)):
            taken = {profile for other, profile in assigned.items() if other.sheet == pair.sheet}
            free = [profile for profile in self.profiles if profile not in taken]
            own = [profile for profile in readers if profile in free and profile.has_columns(pair)]
            if not own and len(pairs) == len(readers) == 1:
                own = readers
            if profile := accept(pair, own[0] if own else self._best_for(pair, free)):
                assigned[pair] = profile
        return assigned

    def begin_task(self, wanted_names: list[str], columns: Columns | None) -> Profile:
        task = self.workspace.new_task(wanted_names, [profile.task for profile in self.profiles], columns)
        self.profiles.append(profile := Profile(task, []))
        self._readings[profile] = {}
        return profile

    def _best_for(self, pair: ColumnPair, free: list[Profile]) -> Profile | None:
        """The task that has its columns, or else one whose model makes its outputs, or else the first."""
        having = [profile for profile in free if profile.has_columns(pair)]
        willing = [profile for profile in having if not profile.is_another_job(pair)]
        if len(willing) == 1:
            return willing[0]
        if willing:
            shares = {profile: profile.share_right(pair) for profile in willing}
            best = [profile for profile in willing if shares[profile] == max(shares.values())]
            if len(best) > 1:
                raise Tie(best)
            return best[0]
        first, others = self.profiles[0], [profile for profile in free if profile not in having]
        if len(self.profiles) > 1 or not pair.is_alone:
            able = [profile for profile in others if profile.share_right(pair) >= RELIABLE]
            if able:
                return max(able, key=lambda profile: profile.share_right(pair))
        may_take_it = first in others and (pair.is_alone or not first.examples)
        return first if may_take_it and not first.is_another_job(pair) else None

    def _add(self, task: Task, may_write: bool) -> None:
        (data, work_dir), history = task.origin, list[KnownFile]()
        readings: dict[Path, KnownFile] = {}
        if (path := location(work_dir, data)).exists():
            with open_ledger(path, scratch=not may_write) as ledger:
                history = ledger.history()
            readings = {_place(work_dir / seen.path): seen for seen in reversed(history)}
        remembered = recall(memory(work_dir, data), Reading()).remembered
        flags = [task.columns, *(seen.columns for seen in history if seen.state == "added")]
        learned = [Columns.parse(flag) for lines in flags for flag in lines.splitlines()]
        self.profiles.append(profile := Profile(task, list(dict.fromkeys([*learned, *remembered])), remembered))
        self._readings[profile] = readings
        self.remembered += remembered


def names_for(path: Path, pair: ColumnPair) -> list[str]:
    """For a new task, best first. A file of one job names it, and in a sheet of several, a column does."""
    stem, columns = path.name.partition(".")[0], pair.columns
    telling = [name for name in (columns.text, columns.output) if name and plain(name) not in KNOWN] if columns else []
    return [stem, *telling] if pair.is_alone else [*telling, stem]


def _place(path: Path) -> Path:
    """As the ledger names a file: a link is not followed."""
    return path.parent.resolve() / path.name
