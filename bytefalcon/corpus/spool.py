"""Rows of integers that are written once and read back in order, in memory that does not grow with their number."""

import os
from array import array
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from weakref import finalize

BLOCK_ROWS = 8192
IN_MEMORY_BYTES = 1 << 20


class Spool:
    def __init__(self, width: int) -> None:
        self._width, self._latest = width, array("q")
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        finalize(self, self._file.close)

    def __bool__(self) -> bool:
        return bool(self._latest or self._file.seek(0, os.SEEK_END))

    def append(self, row: tuple[int, ...]) -> None:
        self._latest.extend(row)
        if len(self._latest) >= BLOCK_ROWS * self._width:
            self._file.seek(0, os.SEEK_END)
            self._file.write(self._latest.tobytes())
            del self._latest[:]

    def blocks(self) -> Iterator[bytes]:
        self._file.seek(0)
        while block := self._file.read(BLOCK_ROWS * self._width * self._latest.itemsize):
            yield block
        yield self._latest.tobytes()

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        for block in self.blocks():
            values = array("q", block)
            yield from zip(*(values[column :: self._width] for column in range(self._width)), strict=True)
