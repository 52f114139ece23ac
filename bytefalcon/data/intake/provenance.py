"""Which inbox file a record came from."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bytefalcon.data.intake import corpus
from bytefalcon.data.intake.ledger import location, open_ledger
from bytefalcon.data.records import Record

_FIRST_FILE = "SELECT path FROM origins JOIN files USING (batch) WHERE id = ? ORDER BY batch LIMIT 1"


def by_file(records: Iterable[Record], work_dir: Path, data: Path) -> dict[Path, list[Record]]:
    """Records that were put in the corpus by hand are listed under the corpus."""
    found = defaultdict(list)
    with open_ledger(location(work_dir, data)) as ledger:
        for record in records:
            row = ledger.db.execute(_FIRST_FILE, (corpus.identity(record),)).fetchone()
            found[(ledger.folder / row[0] if row else data).resolve()].append(record)
    return found
