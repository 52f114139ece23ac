"""One example, as every stage after the inbox sees it."""

from typing import NamedTuple


class Record(NamedTuple):
    instruction: str
    text: str
    output: str
