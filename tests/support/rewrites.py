"""Rewriting a file with a stand-in for a model."""

from pathlib import Path

from bytefalcon.formats.reading import Reading
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions, input_file
from bytefalcon.runs import Origin


def shout(prompts):
    return [{"prediction": instruction + text.upper()} for instruction, text in prompts]


def rewrite_file(source, target, predict=shout, reading=None, columns=None, **more):
    assignment = Assignment(predict, columns or list(predict([("", "")])[0]), Origin.usual(Path()), **more)
    with input_file(source) as path:
        return add_predictions(path, target, [Pass(reading or Reading(), assignment)])[0]


def rewritten(name, content, predict=shout, **flags):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    rewrite_file(path, path, predict, Reading(**flags))
    return path.read_bytes()
