"""Parquet, through pyarrow, which is an extra."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from bytefalcon.formats import limits
from bytefalcon.formats.problems import Problem, library_errors, shown
from bytefalcon.formats.source import Answers, Rows, Section

DAMAGED = "this is not a readable Parquet file; export it again"
ROWS_READ = 64  # Few, because one dictionary entry of the largest size can fill every row.
ROWS_WRITTEN = 8192


class Parquet:
    def __init__(self, path: Path) -> None:
        try:
            import pyarrow.parquet
        except ImportError:
            raise Problem("reading Parquet needs pyarrow; install it with `pip install pyarrow`") from None
        self.path, self.arrow = path, pyarrow

    def parts(self) -> Iterator[Section]:
        yield Section("Parquet", self._rows(), unit="row", names=())

    def save_with_answers(self, answers: Answers, file: BinaryIO) -> None:
        writer = None
        with self.arrow.parquet.ParquetFile(self.path) as source:
            empty = source.schema_arrow.empty_table()
            for batch in source.iter_batches(ROWS_WRITTEN) if source.metadata.num_rows else [empty]:
                values = [answer.cells for answer in islice(answers.values, len(batch))]
                table = self.arrow.table(batch)
                table = table.drop_columns([name for name in answers.names if name in table.column_names])
                for name in answers.names:
                    kind = self.arrow.float64() if name == answers.added.get("confidence") else self.arrow.string()
                    table = table.append_column(name, self.arrow.array([value.get(name) for value in values], kind))
                for name in {name for value in values for name in value}.difference(answers.names):
                    table = self._filled(table, name, [value.get(name) for value in values])
                writer = writer or self.arrow.parquet.ParquetWriter(file, table.schema)
                writer.write_table(table.cast(writer.schema))
        assert writer
        writer.close()

    def _filled(self, table: Any, name: str, values: list[str | None]) -> Any:
        if name not in table.column_names:
            return table.append_column(name, self.arrow.array(values, self.arrow.string()))
        old = table[name]
        kind = self.arrow.string() if self.arrow.types.is_null(old.type) else old.type
        merged = [_json(own) if new is None else new for own, new in zip(self._values(old), values, strict=True)]
        with library_errors(f"the column {shown(name)} cannot hold the predictions; make it a column of text"):
            column = self.arrow.array([None if cell is None else str(cell) for cell in merged], self.arrow.string())
            return table.set_column(table.column_names.index(name), name, column.cast(kind))

    def _rows(self) -> Rows:
        room = limits.unpacked_bytes(self.path.stat().st_size)
        with self.path.open("rb") as file, library_errors(DAMAGED):
            source = self.arrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            if sum(source.metadata.row_group(n).total_byte_size for n in range(source.num_row_groups)) > room:
                raise Problem(limits.TOO_PACKED)
            names = source.schema_arrow.names
            if len(set(names)) < len(names):
                raise Problem("two columns have the same name; rename one")
            number = 1
            for batch in source.iter_batches(ROWS_READ, use_threads=False):
                room -= batch.nbytes
                if room < 0:
                    raise Problem(limits.TOO_PACKED)
                yield from enumerate(map(_json, self._values(batch.to_struct_array())), number)
                number += len(batch)

    def _values(self, array: Any) -> list[Any]:
        try:
            return array.to_pylist()
        except (ValueError, OverflowError):
            return list(map(self._value, array))

    def _value(self, scalar: Any) -> Any:
        """Python's times have no nanoseconds and end with the year 9999, so Arrow spells those."""
        try:
            return scalar.as_py()
        except (ValueError, OverflowError):
            if isinstance(scalar, self.arrow.StructScalar):
                return {name: self._value(field) for name, field in scalar.items()}
            if isinstance(scalar, self.arrow.ListScalar):
                return self._values(scalar.values)
            return scalar.cast(self.arrow.string()).as_py()


def _json(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return str(value)
