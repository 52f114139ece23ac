"""Rewriting a file with a stand-in for a model."""

from pathlib import Path

from bytefalcon.corpus.reading import Reading
from bytefalcon.rewriting.files import add_predictions
from bytefalcon.rewriting.task import Task


def shout(prompts):
    return [{"prediction": instruction + text.upper()} for instruction, text in prompts]


def task(predict=shout):
    return Task(predict, list(predict([("", "")])[0]))


def rewritten(name, content, predict=shout, **flags):
    path = Path(name)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    add_predictions(path, path, Reading(**flags), task(predict))
    return path.read_bytes()
