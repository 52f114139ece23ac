"""Rewriting a file with a stand-in for a model."""

from pathlib import Path

from bytefalcon.formats.reading import Reading
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import add_predictions


def shout(prompts):
    return [{"prediction": instruction + text.upper()} for instruction, text in prompts]


def task(predict=shout):
    return Assignment(predict, list(predict([("", "")])[0]))


def rewritten(name, content, predict=shout, **flags):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    add_predictions(path, path, Reading(**flags), task(predict))
    return path.read_bytes()
