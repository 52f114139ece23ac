"""Answers typed on the page. Each is a file in the inbox, so none is ever half written, and each can be undone."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from bytefalcon.corpus.inbox import write_at_rest
from bytefalcon.corpus.intake import CORRECTIONS
from bytefalcon.errors import UserError
from bytefalcon.formats.jsonl import format_line, read_corpus
from bytefalcon.runtime.records import Record, trimmed
from bytefalcon.serving.teaching.tasks import PageTask


class SavedAnswer(NamedTuple):
    name: str  # Of its file. The names sort by time.
    task: PageTask
    record: Record


class Answers:
    def __init__(self, inbox: Path) -> None:
        self._inbox, self._records = inbox, dict[str, Record]()

    def of(self, task: PageTask) -> Iterator[SavedAnswer]:
        """Oldest first."""
        for name in sorted(task.contents.files):
            if name not in self._records and Path(name).match(CORRECTIONS):
                with suppress(UserError, OSError, StopIteration):
                    self._records[name] = next(read_corpus(self._inbox / name))
            if name in self._records:
                yield SavedAnswer(name, task, self._records[name])

    def matching(self, tasks: Sequence[PageTask], words: str) -> list[SavedAnswer]:
        """Newest first."""
        found = (answer for task in tasks for answer in self.of(task))
        wanted = (answer for answer in found if words.casefold() in "\n".join(answer.record).casefold())
        return sorted(wanted, key=lambda answer: answer.name, reverse=True)

    def to_text(self, task: PageTask, text: str) -> list[SavedAnswer]:
        return [answer for answer in self.of(task) if trimmed(answer.record.text) == trimmed(text)]

    def save(self, task: PageTask, record: Record) -> None:
        when = f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        path = self._inbox / f"correction-{when}-{uuid.uuid4().hex[:6]}.{task.name}.jsonl"
        write_at_rest(path, format_line(record, {}))
        try:
            task.sync(inbox=path)
        except UserError:
            path.unlink()
            raise

    def undo(self, answer: SavedAnswer) -> None:
        path = self._inbox / answer.name
        answer.task.sync(undo=path)
        path.unlink(missing_ok=True)
        self._records.pop(answer.name, None)
