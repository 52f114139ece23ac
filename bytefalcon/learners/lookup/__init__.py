"""A table of each word's commonest replacement. It is the baseline that every other kind must beat.

Lexical normalisation knows it as the most-frequent-replacement baseline (van der Goot et al. 2021).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from bytefalcon.console import counted
from bytefalcon.corpus.hints import Hints
from bytefalcon.corpus.splits import SMALL_CORPUS, Dataset
from bytefalcon.files import Report, read_json, write_json
from bytefalcon.learners.base import Assessment, Export, Model, Prospect, QuickLearner
from bytefalcon.learners.lookup.table import Table, read_tables, restore
from bytefalcon.runs import Header
from bytefalcon.runtime.proposals import Pair, Proposal, propose_by_instruction
from bytefalcon.runtime.records import Record, are_conversations
from bytefalcon.text.alignment import align
from bytefalcon.text.edits import split

TABLES = "tables.json"


@dataclass(kw_only=True)
class LookupModel(Model):
    kind = "lookup"
    tables: dict[str, Table]  # By instruction, commonest first.

    def propose(self, pairs: list[Pair]) -> list[Proposal]:
        return propose_by_instruction(self.tables, pairs)

    def describe(self) -> str:
        replaced = sum(word != new for table in self.tables.values() for word, (new, _) in table.words.items())
        return f"lookup table that replaces {counted(replaced, 'word')}"

    def write(self, folder: Path) -> None:
        write_json(folder / TABLES, self._saved(), indent=None)

    def export(self) -> Export:
        return Export(restore, {"tables": self._saved()}, disclosure="`config.json` lists every word of their texts")

    def _saved(self) -> Report:
        return {instruction: vars(table) for instruction, table in self.tables.items()}


class LookupLearner(QuickLearner):
    kind = "lookup"

    def assess(self, data: Dataset) -> Assessment:
        if are_conversations(data.train):
            return Assessment(Prospect.NONE, "the corpus holds conversations")
        return super().assess(data)

    def fit(self, records: Sequence[Record], hints: Hints) -> Model:
        uses: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
        for instruction, text, output in records:
            uses[instruction].update(_replacements(text, output))
        instructions = Counter(record.instruction for record in records).most_common()
        return LookupModel(tables={instruction: _table(uses[instruction]) for instruction, _ in instructions})

    def read(self, folder: Path, header: Header) -> Model:
        return LookupModel(tables=read_tables(read_json(folder / TABLES)))


@lru_cache(SMALL_CORPUS)  # The folds of a small corpus align each record once.
def _replacements(text: str, output: str) -> list[tuple[str, str]]:
    pieces = split(text)
    edits = zip(pieces, align(pieces, split(output)), strict=True)
    return [(piece.space + piece.word, edit.apply(piece)) for piece, edit in edits if piece.word]


def _table(uses: Counter[tuple[str, str]]) -> Table:
    """A tie keeps the word. Words met once say how an unknown one fares, as in Good-Turing smoothing."""
    totals: Counter[str] = Counter()
    for (word, _), count in uses.items():
        totals[word] += count
    words: dict[str, tuple[str, float]] = {}
    for (word, new), count in sorted(uses.items(), key=lambda use: (-use[1], use[0][0] != use[0][1])):
        words.setdefault(word, (new, round(count / (totals[word] + 1), 4)))
    once = [word == new for word, new in uses if totals[word] == 1]
    return Table(words, round((sum(once) + 1) / (len(once) + 2), 4))


LEARNER = LookupLearner()
