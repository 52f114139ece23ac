"""Which tasks a file is rewritten by, and how each of them is to read it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import some
from bytefalcon.errors import UserError
from bytefalcon.formats.columns import chosen_layout
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.routing.pairs import Survey, survey
from bytefalcon.routing.profile import Profile
from bytefalcon.routing.router import Router, Tie
from bytefalcon.workspace import Task, Workspace


class Share(NamedTuple):
    """A task's part of a file."""

    task: Task
    columns: Columns | None = None  # None: those that the task would find by itself.
    is_lacking: bool = False  # Whether the file has yet to get the output column.
    marks_by_column: bool = False  # Whether its `review` is named after that column.

    @property
    def prefix(self) -> str:
        """Of the names of the columns that it adds."""
        return f"{self.columns.output} " if self.columns and self.marks_by_column else ""

    def read_by(self, reading: Reading) -> Reading:
        return replace(reading, only=(self.columns,), adds_output=self.is_lacking) if self.columns else reading


def shares_to_fill(workspace: Workspace, path: Path, given: Reading, named: Task | None) -> list[Share]:
    """Every task whose text column the file has. If there is none, the first task is left to read it as it can."""
    router = Router.of(workspace)
    profiles = [router.profile_of(named)] if named else router.profiles
    reading = router.reading(given)
    pairs, names = survey(path, reading)
    names = names or _survey_texts(path, reading, profiles).names

    found: dict[Profile, Columns | None] = {}
    if len(profiles) == 1:
        own = [pair for pair in pairs if profiles[0].has_columns(pair)] or pairs
        is_plain = all(pair.is_alone for pair in pairs)
        if len(own) == 1 or (own and is_plain):
            found[profiles[0]] = None if is_plain and len(router.profiles) == 1 else own[0].columns
    else:
        try:
            assigned = router.assign(path, pairs, accept=lambda pair, profile: profile)
        except Tie as tie:
            raise UserError(f"Cannot fill {path}: {tie}.") from None
        for pair, profile in assigned.items():
            found.setdefault(profile, pair.columns)
        if pairs and not found:
            raise _which(path, "none of the tasks has its columns", profiles)

    is_settled = given.columns and found
    lacking = {} if is_settled else _lacking(path, names, [p for p in profiles if p not in found], given.columns)
    shares = [
        Share(profile.task, found.get(profile) or lacking.get(profile), is_lacking=profile in lacking)
        for profile in profiles
        if profile in found or profile in lacking
    ]
    return with_their_marks(shares, names) or [Share(profiles[0].task)]


def with_their_marks(shares: list[Share], names: list[str]) -> list[Share]:
    """Of a file with columns of these names."""
    return [share._replace(marks_by_column=len(shares) > 1 or _has_own_marks(share, names)) for share in shares]


def task_to_rewrite(workspace: Workspace, path: Path, given: Reading) -> Task:
    """The one whose text column the file has, or else the first."""
    if len(workspace.tasks()) == 1:
        return workspace.task()
    router = Router.of(workspace)
    pairs, names = _survey_texts(path, given, router.profiles)
    names = [given.columns.text] if given.columns else names
    # Any JSON row with a `text` would fit a task that was read under that name, so only a table's names count.
    fitting = [p for p in router.profiles if _text_in(names, p) and any(pair.is_in_a_table for pair in pairs)]
    if len(fitting) > 1:
        raise _which(path, "several tasks have a column of it", fitting)
    return (fitting or router.profiles)[0].task


def _survey_texts(path: Path, reading: Reading, profiles: list[Profile]) -> Survey:
    """Of a file that may have no output column, under the names that these tasks know."""
    known = tuple(columns for profile in profiles for columns in profile.columns if not columns.numbered)
    return survey(path, replace(reading, needs_output=False, remembered=known))


def _lacking(path: Path, names: list[str], profiles: list[Profile], given: Columns | None) -> dict[Profile, Columns]:
    """The tasks that have their text in the file and not their output, each with those columns."""
    lacking = {}
    for profile in profiles:
        columns = _text_in(names, profile) if given is None else given if given.output else None
        if columns and not chosen_layout(names, columns, Reading()) and _has_text(names, columns):
            lacking[profile] = columns
    outputs = [(columns.output or "").casefold() for columns in lacking.values()]
    if rivals := [profile for profile, output in zip(lacking, outputs, strict=True) if outputs.count(output) > 1]:
        raise _which(path, "several tasks fit it equally well", rivals)
    return lacking


def _text_in(names: list[str], profile: Profile) -> Columns | None:
    named = (columns for columns in profile.columns if columns.output and not columns.numbered)
    return next((columns for columns in named if _has_text(names, columns)), None)


def _has_text(names: list[str], columns: Columns) -> bool:
    return chosen_layout(names, columns, Reading(needs_output=False)) is not None


def _has_own_marks(share: Share, names: list[str]) -> bool:
    """Whether the file was once filled together with other tasks."""
    return share.columns is not None and f"{share.columns.output} review" in names


def _which(path: Path, why: str, profiles: list[Profile]) -> UserError:
    names = [profile.task.name for profile in profiles]
    return UserError(f"Cannot tell which task {path} is for, as {why}; give --task one of {some(names)}.")
