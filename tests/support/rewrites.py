"""Rewriting a file with a stand-in for a model."""

from pathlib import Path

from bytefalcon.formats.documents.reading import PARSERS
from bytefalcon.formats.reading import Reading
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions, input_file
from bytefalcon.runs import Origin
from bytefalcon.runtime.changes import taught_changes


def shout(prompts):
    return [{"prediction": instruction + text.upper()} for instruction, text in prompts]


def rewrite_file(source, target, predict=shout, reading=None, columns=None, **more):
    def with_changes(prompts):
        rows = zip(prompts, predict(prompts), strict=True)
        return [{"review": "", "changes": taught_changes(text, row["prediction"])} | row for (_, text), row in rows]

    is_document = source and source.suffix in PARSERS
    assignment = Assignment(
        with_changes if is_document else predict, columns or list(predict([("", "")])[0]), Origin.usual(Path()), **more
    )
    with input_file(source) as path:
        return add_predictions(path, target, [Pass(reading or Reading(), assignment)])[0]


def rewritten(name, content, predict=shout, **flags):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rewrite_file(path, path, predict, Reading(**flags))
    return path.read_bytes()
