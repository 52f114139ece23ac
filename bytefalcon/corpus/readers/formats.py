"""Which reader a file gets."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bytefalcon.corpus.problems import NotExamples, Problem
from bytefalcon.corpus.readers.delimited import Delimited
from bytefalcon.corpus.readers.json_files import JsonFile
from bytefalcon.corpus.readers.parquet import Parquet
from bytefalcon.corpus.readers.plain_text import Documents, Lines
from bytefalcon.corpus.readers.source import Readable, Source
from bytefalcon.corpus.readers.text import TextFile
from bytefalcon.corpus.readers.workbooks import Workbook
from bytefalcon.corpus.reading import Reading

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
UNKNOWN = "its format is not known; save it as JSONL, JSON, CSV, TSV, .xlsx or Parquet"


def suffix(path: Path) -> str:
    """The extension that tells the format, beneath any `.gz`. Notepad saves `x.csv` as `x.csv.txt`."""
    name = Path(path.name.lower().removesuffix(".gz"))
    inner = Path(name.stem).suffix
    return inner if name.suffix == ".txt" and inner in KINDS else name.suffix


def is_known(path: Path) -> bool:
    return suffix(path) in KINDS or suffix(path) in PROSE or bool(HALF.fullmatch(path.name))


def files_of(path: Path) -> tuple[Path, ...]:
    """`path` alone, or both files of its pair with the texts first."""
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
        return Workbook(path, reading)
    if extension == ".parquet":
        return Parquet(path)
    if half := HALF.fullmatch(path.name):
        paths = files_of(path) if reading.needs_output else (path,)
        if reading.needs_output and len(paths) == 1:
            raise Problem(f"there is no {half[1]}{OTHER_HALF[half[2].lower()]} to pair it with; add that file")
        return Lines(*(TextFile(each, reading.encoding) for each in paths))
    if extension == ".md" and reading.needs_output:
        raise NotExamples("it is plain text with no outputs; take it in with `bytefalcon sync-data --plain-text NAME`")
    file = TextFile(path, reading.encoding)
    if KINDS.get(extension) == "JSON":
        return JsonFile(file, named_lines=extension != ".json")
    if extension in KINDS:
        return Delimited(file, reading, usual="," if extension == ".csv" else "\t")
    return _by_content(file, reading)


def open_examples(path: Path, reading: Reading) -> Readable:
    """Like `open_source`, but also for plain text, which is only ever read."""
    prose = reading.plain and suffix(path) in PROSE
    return Documents(TextFile(path, reading.encoding)) if prose else open_source(path, reading)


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
        raise NotExamples(
            "it is plain text with no outputs; put a tab between each text and its output, or use --plain-text"
        )
    return Lines(file)
