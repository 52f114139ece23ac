"""The outputs that the user has taught. They come from the corpus as it is now, whatever the model has learned."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from weakref import finalize

from bytefalcon.console import warn
from bytefalcon.corpus.ledger import Ledger, location, open_ledger
from bytefalcon.corpus.sync import current_ledger
from bytefalcon.corpus.taught import answers
from bytefalcon.errors import UserError
from bytefalcon.files import stamp
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.rewriting.saved import Saved
from bytefalcon.runs import Origin
from bytefalcon.runtime.examples import Examples
from bytefalcon.runtime.records import Record, sample
from bytefalcon.runtime.rewriter import Pairs
from bytefalcon.store import origin_of

SURVEYED = 5000  # Records.


class Memory:
    """It follows the corpus, so a running server answers with a correction as soon as that is synced."""

    def __init__(self, origin: Origin) -> None:
        self._origin, self._turn, self._open = origin, threading.Lock(), ExitStack()
        self._stamps: list[str] | None = None
        self._ledger: Ledger | None = None
        self._files = origin.data, location(origin.work_dir, origin.data)
        finalize(self, self._open.close)

    def __reduce__(self) -> tuple[type[Examples], tuple[list[Record]]]:
        """Another machine cannot see the ledger, so it gets the outputs as they are now."""
        return Examples, (self.examples(),)

    def __call__(self, pairs: Pairs, usual: str) -> list[str | None]:
        """A text asked with no instruction also finds what was taught with none."""
        either = sorted({usual, ""})
        asked = [(either if instruction is None else [instruction], text) for instruction, text in pairs]
        with self._reading() as ledger:
            return answers(ledger.db, asked) if ledger else [None] * len(pairs)

    def examples(self) -> list[Record]:
        """Every text of the corpus, with the output that it gets."""
        with self._reading() as ledger:
            prompts = ledger.prompts() if ledger else []
        outputs = self(prompts, "")
        return [Record(*prompt, output) for prompt, output in zip(prompts, outputs, strict=True) if output is not None]

    def instructions(self, most: int) -> list[str]:
        """Those of a sample of the corpus, or none if there are more than `most`."""
        try:
            found = {record.instruction for record in sample(read_corpus(self._origin.data), SURVEYED)} - {""}
        except (OSError, UserError):
            return []
        return sorted(found) if len(found) <= most else []

    def withdrawn(self) -> list[int]:
        with self._reading() as ledger:
            return ledger.withdrawn() if ledger else []

    @contextmanager
    def _reading(self) -> Iterator[Ledger | None]:
        try:
            with self._turn:
                yield self._current()
        except sqlite3.DatabaseError as error:
            remedy = "wait for a sync to end, or pass --no-memory"
            raise UserError(f"Cannot read the taught outputs in {self._files[1]} ({error}); {remedy}.") from error

    def _current(self) -> Ledger | None:
        if (stamps := [stamp(path) for path in self._files if path.exists()]) != self._stamps:
            self._open.close()
            self._ledger = self._opened() if self._origin.data.exists() else None
            self._stamps = stamps
        return self._ledger

    def _opened(self) -> Ledger:
        """A slip in editing the corpus must not undo the user's corrections."""
        try:
            return self._open.enter_context(current_ledger(self._origin.work_dir, self._origin.data))
        except UserError as error:
            if not self._files[1].exists():
                raise
            last_synced = self._open.enter_context(open_ledger(self._files[1], scratch=True))
            warn(f"Taught outputs are those of the last sync for now. {error}")
            return last_synced


# What `multiprocessing` sends stays on this machine, and a large corpus is better not copied into each process.
ForkingPickler.register(Memory, lambda memory: (Memory, (memory._origin,)))


def memory_of(folder: Path) -> Memory | Examples | None:
    """That which was saved with the model in this folder, or else that of the corpus that it was made from."""
    if saved := Saved.read(folder):
        return Examples(saved.examples)
    return Memory(origin) if (origin := origin_of(folder)) else None
