"""Each word's commonest replacement. Exports carry this file."""

from dataclasses import dataclass
from typing import Any

from ...runtime.proposals import Part, Proposal, Propose, RunNetwork, propose_by_instruction
from ...text.edits import split


@dataclass(frozen=True)
class Table:
    """For one instruction. A word is a piece with the space before it, and so is its replacement."""

    words: dict[str, tuple[str, float]]  # What each becomes, and how surely.
    unknown: float  # How surely a word that is not listed stays as it is.

    def propose(self, text: str) -> Proposal:
        *pieces, end = split(text)
        words = (piece.space + piece.word for piece in pieces)
        parts = [Part(word, *self.words.get(word, (word, self.unknown))) for word in words]
        return Proposal.of_pieces([*parts, Part(end.space, end.space, 1.0)])


def read_tables(saved: dict[str, Any]) -> dict[str, Table]:
    return {instruction: Table(**table) for instruction, table in saved.items()}


def restore(facts: dict[str, Any], run: RunNetwork) -> Propose:
    tables = read_tables(facts["tables"])
    return lambda pairs: propose_by_instruction(tables, pairs)
