"""The sheet as the grid shows it, in a file like the one that came."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bytefalcon.console import silenced
from bytefalcon.corpus.sync import reading_for
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.formats.reading import Reading
from bytefalcon.rewriting.assignment import Assignment
from bytefalcon.rewriting.files import Pass, add_predictions
from bytefalcon.routing.filling import Share, with_their_marks
from bytefalcon.runtime.proposals import Pair
from bytefalcon.serving.teaching.column import Column
from bytefalcon.serving.teaching.guessing import Guesser
from bytefalcon.serving.teaching.sheet import Sheet
from bytefalcon.serving.teaching.tasks import PageTask


def passes_for(sheet: Sheet, guessers: Mapping[PageTask, Guesser]) -> list[Pass]:
    """One for each column that has something to be filled with."""
    columns: dict[tuple[str, object], Column] = {}
    names = [name for table in sheet.tables for name in table.names]
    for table in sheet.tables:
        for column in sheet.columns(table, guessers):
            if column.guesser.rewriter or column.guesser.answered:
                columns.setdefault((column.task.name, column.layout.chosen), column)
    if not columns:
        raise UserError("There is nothing to fill it with yet; pick a column, and type an answer or two.")
    shares = [Share(own.task.task, own.layout.chosen, own.layout.output not in names) for own in columns.values()]
    return list(map(partial(_pass, sheet.path), with_their_marks(shares, names), columns.values()))


def write_sheet(source: Path, target: Path, passes: list[Pass]) -> Report:
    with silenced():
        tallies = add_predictions(source, target, passes)
    return {key: sum(getattr(tally, key) for tally in tallies) for key in ("predicted", "left_empty", "for_review")}


def _pass(path: Path, share: Share, column: Column) -> Pass:
    guesser, origin = column.guesser, column.task.origin

    def predict(pairs: list[Pair]) -> list[Report]:
        results = guesser.review(pairs)
        return [{"prediction": text, "confidence": sure, "review": review} for text, sure, review in results]

    assignment = Assignment(
        predict, ["prediction", "review"], origin, fill=True, prefix=share.prefix, answered=guesser.answered
    )
    return Pass(share.read_by(reading_for(path, Reading(), origin.work_dir, origin.data)), assignment)
