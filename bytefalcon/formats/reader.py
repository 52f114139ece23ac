"""The one reader behind every command: which format a file has, and its rows as examples."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from bytefalcon.console import warn
from bytefalcon.errors import UserError
from bytefalcon.formats import limits
from bytefalcon.formats.columns import LABELS, Layout, find_layout, guessed_layout, unclear, unlabelled_layout
from bytefalcon.formats.delimited import Delimited
from bytefalcon.formats.documents.clean import CleanDocument
from bytefalcon.formats.documents.reading import PARSERS, WORD, DocumentPair, read_prose, sides_of
from bytefalcon.formats.evidence import evident_layout, vetted
from bytefalcon.formats.json_files import JsonFile
from bytefalcon.formats.jsonl import Row, format_line, utf8
from bytefalcon.formats.parquet import Parquet
from bytefalcon.formats.plain_text import Documents, Lines
from bytefalcon.formats.problems import LEFT_OUT, LeftOut, NoOutputs, NotExamples, Problem, missing
from bytefalcon.formats.reading import Columns, Reading
from bytefalcon.formats.source import Readable, Source
from bytefalcon.formats.text_file import TextFile
from bytefalcon.runtime.records import Prompt, Record

MOST_KEY_SETS = 1024
VETTED_ROWS = 40

KINDS = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "JSON"),
    **dict.fromkeys([".csv", ".tsv", ".tab"], "CSV or TSV"),
    ".xlsx": "a workbook",
    ".parquet": "Parquet",
}
PROSE = ".txt", ".md"
OTHER_HALF = {"src": "tgt", "tgt": "src", "source": "target", "target": "source"}
HALF = re.compile(rf"(.+\.)({'|'.join(OTHER_HALF)})((?:\.txt)?(?:\.gz)?)", re.IGNORECASE)
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
UNKNOWN = "its format is not known; save it as JSONL, JSON, CSV, TSV, .xlsx, .docx or Parquet"

Labelled = tuple[Layout, set[str]]


class Unlabelled(NamedTuple):
    line: int
    prompt: Prompt


class Reader:
    """Reads one file, and keeps account of how."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.unit = "line"
        self.names: dict[str, None] = {}  # Of every column or key, in order.
        self._ways: list[tuple[str, dict[Layout, None]]] = []
        self._sample: list[Row] = []
        self._is_table = False

    @property
    def how(self) -> str:
        ways = [": ".join(filter(None, [how, " or ".join(dict.fromkeys(map(str, used)))])) for how, used in self._ways]
        return "; ".join(ways)

    @property
    def layouts(self) -> list[Layout]:
        return [layout for _, used in self._ways for layout in used]

    @property
    def chosen(self) -> set[Columns]:
        return {layout.chosen for layout in self.layouts if layout.chosen}

    @property
    def pairs(self) -> list[Columns]:
        """The columns that were read. Numbers count only if they were given."""
        found = (layout.pair for layout in self.layouts if layout.pair and (layout.chosen or not layout.pair.numbered))
        return [columns for columns in dict.fromkeys(found) if columns.can_be_saved]

    @property
    def texts(self) -> str:
        """The columns that the texts were taken from."""
        return " or ".join(dict.fromkeys(layout.texts for layout in self.layouts))

    def examples(self, source: Readable) -> Iterator[tuple[int, Record, bytes] | Unlabelled | Problem]:
        """Each record with its line number and its line of the corpus, or a text with no output, or what is wrong."""
        instruction, plain = self.reading.instruction or "", self.reading.plain
        for number, row, layout in self.rows(source):
            try:
                if isinstance(layout, Problem):
                    raise layout
                if not plain and layout.is_unlabelled(row):
                    if layout.has_text(row):
                        yield Unlabelled(number, self._unlabelled(row, layout))
                    continue
                if self._is_table:  # Its other columns may be anything, and are none of our business.
                    row = layout.without_unused(row)
                found = layout.documents(row) if plain else layout.examples(row, instruction)
                yield from [(number, row[0], format_line(*row)) if isinstance(row, tuple) else row for row in found]
            except Problem as problem:
                yield type(problem)(problem.reason, number)

    def _unlabelled(self, row: Row, layout: Layout) -> Prompt:
        prompt = Prompt(*layout.prompt(row, self.reading.instruction or ""))
        if len(utf8("".join(prompt))) > limits.RECORD_BYTES:
            raise Problem(limits.TOO_LARGE)
        return prompt

    def rows(self, source: Readable) -> Iterator[tuple[int, Row, Layout | Problem]]:
        for part in source.parts():
            self.unit, self._is_table = part.unit, part.names is not None
            self.names |= dict.fromkeys(part.names or ())
            used: dict[Layout, None] = {}
            self._ways.append((part.how, used))
            rows = iter(part.rows)
            head = list(islice(rows, VETTED_ROWS))
            self._sample = [row for _, row in head if isinstance(row, dict)]
            vet = cache(partial(vetted, rows=self._sample, needs_output=self.reading.needs_output))
            if fixed := part.layout and vet(part.layout):
                used[fixed] = None
            known: dict[tuple[str, ...], Layout] = {}
            start, labelled = 0, cache(partial(self._first_labelled, source))
            for number, row in chain(head, rows):
                start = start if used else number
                if isinstance(row, Problem):
                    yield number, {}, row
                elif fixed:
                    if fixed.text and not self.reading.needs_output:
                        row.setdefault(fixed.text, "")  # An empty cell.
                    yield number, row, fixed
                elif layout := known.get(keys := tuple(row)):
                    yield number, row, layout
                else:
                    self.names |= dict.fromkeys(keys)
                    found = self._layout(keys, next(iter(used), None), start, labelled)
                    found = vet(found) if isinstance(found, Layout) else found
                    if isinstance(found, Layout) and len(known) < MOST_KEY_SETS:
                        known[keys], used[found] = found, None
                    yield number, row, found

    def _layout(
        self, keys: tuple[str, ...], first: Layout | None, start: int, labelled: Callable[[], Labelled | None]
    ) -> Layout | Problem:
        """`first` is the layout of the first row that had one, on line `start`."""
        if len(keys) > limits.COLUMNS:
            return Problem(limits.TOO_WIDE)
        layout = find_layout(keys, self.reading) or (None if first else self._guess(keys))
        if layout is None and self.reading.needs_output:
            return self._without_output(keys, first, labelled())
        if first and (layout is None or not (layout.text or layout.chat)):
            return first  # Then the row is told what it lacks, and is not taken for another layout.
        if first and layout and not (first.text or first.chat) and layout.text and not layout.alpaca:
            raise missing(layout.text, start)  # It only looked like an Alpaca row with no input.
        return layout or unclear(keys, self.reading)

    def _guess(self, keys: tuple[str, ...]) -> Layout | None:
        if self.reading.columns:
            return None
        return guessed_layout(keys) or evident_layout(keys, self._sample, self.reading)

    def _without_output(
        self, keys: tuple[str, ...], first: Layout | None, labelled: Labelled | None
    ) -> Layout | Problem:
        """A row is unlabelled unless it has a key that the labelled rows lack, which may be a misspelt output."""
        if labelled is None:
            return unlabelled_layout(keys, self.reading) or unclear(keys, self.reading)
        layout, known = labelled
        if layout.chat or layout.output in keys:
            return layout
        if keys and set(keys) <= LABELS & known:  # A blank row that was numbered ahead.
            return layout
        if not set(keys).intersection([layout.text, layout.instruction, *layout.joined]):
            return missing(layout.text or "text") if first else unclear(keys, self.reading)
        return layout if set(keys) <= {*known, *LABELS} else missing(layout.output or "output")

    def _first_labelled(self, source: Readable) -> Labelled | None:
        """With every key that a row of that layout has."""
        shapes = dict.fromkeys(tuple(row) for part in source.parts() for _, row in part.rows if isinstance(row, dict))
        layouts = {keys: find_layout(keys, self.reading) or self._guess(keys) for keys in islice(shapes, MOST_KEY_SETS)}
        if not (first := next(filter(None, layouts.values()), None)):
            return None
        return first, {
            key for keys, layout in layouts.items() if layout and layout.output == first.output for key in keys
        }

    def require_columns_used(self) -> None:
        """A misspelt --columns must not fall back on the usual names in silence."""
        if self.reading.columns and self._ways and self.reading.columns not in self.chosen:
            raise Problem(f"--columns {self.reading.columns} does not match it ({self.how}); check the names")

    @contextmanager
    def refusing(self, name: object) -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            raise problem.refusal(name, self.unit) from None


def read_examples(path: Path, reading: Reading) -> Iterator[Record]:
    """Every example in a file, in order. The first bad row stops it, and rows with no output are passed over."""
    require_file(path)
    reader, left_out = Reader(reading), Counter[str]()
    with reader.refusing(path):
        for example in reader.examples(open_examples(path, reading)):
            if isinstance(example, LeftOut):
                left_out[example.reason] += 1
            elif isinstance(example, Problem):
                raise example
            elif not isinstance(example, Unlabelled):
                yield example[1]
        reader.require_columns_used()
    if left_out:
        warn(f"Left out of {path}: {', '.join(f'{count:,} {LEFT_OUT[key]}' for key, count in left_out.items())}.")


def require_file(path: Path) -> None:
    if not path.is_file():
        found = "is not a regular file" if path.exists() else "does not exist"
        raise UserError(f"{path} {found}; give the path of a file.")


def suffix(path: Path) -> str:
    """The extension that tells the format, beneath any `.gz`. Notepad saves `x.csv` as `x.csv.txt`."""
    name = Path(path.name.lower().removesuffix(".gz"))
    inner = Path(name.stem).suffix
    return inner if name.suffix == ".txt" and inner in KINDS else name.suffix


def is_known(path: Path) -> bool:
    return suffix(path) in (*KINDS, *PROSE, *PARSERS, WORD) or bool(HALF.fullmatch(path.name) or versions_of(path))


def versions_of(path: Path) -> tuple[Path, Path] | None:
    """Where a document's two versions are, or would be."""
    return sides_of(path) if suffix(path) in (*PROSE, *PARSERS, WORD) and not HALF.fullmatch(path.name) else None


def files_of(path: Path) -> tuple[Path, ...]:
    """`path` alone, or both files of its pair with the texts first."""
    if (versions := versions_of(path)) and all(version.is_file() for version in versions):
        return versions
    if not (half := HALF.fullmatch(path.name)):
        return (path,)
    wanted = OTHER_HALF[half[2].lower()]
    for side in wanted, wanted.upper(), wanted.title():
        for end in half[3], "", ".gz":
            if (other := path.with_name(half[1] + side + end)).is_file():
                return (path, other) if wanted in ("tgt", "target") else (other, path)
    return (path,)


def open_source(path: Path, reading: Reading) -> Source:
    extension = suffix(path)
    if extension == ".xlsx":
        from bytefalcon.formats.workbooks import Workbook  # Importing openpyxl takes a fifth of a second.

        return Workbook(path, reading)
    if extension == WORD:
        raise Problem("a Word document has no rows; give it to `cycle` in an inbox, or to `rewrite`")
    if extension == ".parquet":
        return Parquet(path)
    if half := HALF.fullmatch(path.name):
        paths = files_of(path) if reading.needs_output else (path,)
        if reading.needs_output and len(paths) == 1:
            raise Problem(f"there is no {half[1]}{OTHER_HALF[half[2].lower()]} to pair it with; add that file")
        return Lines(*(TextFile(path, reading.encoding) for path in paths))
    if extension in PARSERS and reading.needs_output:
        raise NoOutputs("it has no outputs", "put its two versions in before/ and after/")
    file = TextFile(path, reading.encoding)
    if KINDS.get(extension) == "JSON":
        return JsonFile(file, named_lines=extension != ".json")
    if extension in KINDS:
        return Delimited(file, reading, usual="," if extension == ".csv" else "\t")
    return _by_content(file, reading)


def open_examples(path: Path, reading: Reading) -> Readable:
    """Like `open_source`, but also for plain text and pairs of documents, which are only ever read."""
    if reading.plain and suffix(path) in PROSE:
        return Documents(TextFile(path, reading.encoding))
    if versions := versions_of(path):
        if absent := [version for version in versions if not version.is_file()]:
            raise NotExamples(f"there is no {absent[0]} to pair it with; add that file")
        return DocumentPair(*read_prose(versions, suffix(path), reading.encoding))
    try:
        if suffix(path) == WORD:
            from bytefalcon.formats.word.examples import TrackedChanges

            return TrackedChanges(path, reading.originals)
        return open_source(path, reading)
    except NoOutputs:
        if not reading.restore:
            raise
        return CleanDocument(read_prose([path], suffix(path), reading.encoding)[0], reading.restore)


def _by_content(file: TextFile, reading: Reading) -> Source:
    """For `.txt`, which is also what spreadsheets call TSV, and for standard input."""
    with file.open() as text:
        if JSON_START.match(text.read(4096)):
            return JsonFile(file, named_lines=False)
    head = [line for line in islice(file.lines(), 30) if line.strip()]
    tabbed = 2 * sum("\t" in line.strip() for line in head) > len(head)
    if (tabbed and reading.needs_output) or (reading.columns and not reading.needs_output):
        return Delimited(file, reading, usual="\t" if tabbed else ",")
    with suppress(Problem):
        # Prose can look like a header, "Text, please", so it must be the first line and name both sides.
        source = Delimited(file, reading, usual="\t")
        if source.table and source.table.header and not source.table.titles and source.table.layout.output:
            return source
    if reading.needs_output:
        raise NoOutputs("it is plain text with no outputs", "put a tab between each text and its output")
    return Lines(file)
