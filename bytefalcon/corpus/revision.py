"""What a staged file says of the corpus, beyond its new rows: which outputs are ours, corrected or cleared.

It works on the ledger's temporary tables, so nothing has changed until the batch is added.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from bytefalcon.console import counted
from bytefalcon.corpus.accidents import Edit, Row, cleared_rows, is_mix_up, is_wipe, lost_zeros, with_zeros
from bytefalcon.corpus.authorship import Answer, Authorship, answer_key, output_key, text_key
from bytefalcon.corpus.ledger import Ledger
from bytefalcon.corpus.taught import Stored, stored_under
from bytefalcon.formats import jsonl
from bytefalcon.formats.problems import shown
from bytefalcon.runtime.records import Prompt, Record, trimmed

SAMPLE = 2000  # Records, to tell the corpus's instructions.

_IN_LAST = "EXISTS (SELECT 1 FROM origins WHERE origins.id = {} AND origins.batch = :last)"
_NEW_ANSWERS_TO_OLD_TEXTS = f"""
SELECT id, line FROM staged WHERE NOT {_IN_LAST.format("staged.id")} AND (
    {_IN_LAST.format("staged.prompt")}
    OR EXISTS (SELECT 1 FROM records WHERE prompt = staged.prompt AND {_IN_LAST.format("records.id")})
    OR EXISTS (SELECT 1 FROM replaced WHERE prompt = staged.prompt AND {_IN_LAST.format("replaced.id")})
)
"""
_GONE_FROM_BESIDE = f"""
FROM records WHERE prompt IN (SELECT prompt FROM {{}})
AND {_IN_LAST.format("records.id")} AND id NOT IN (SELECT id FROM staged)
"""
_READ_SINCE = "SELECT 1 FROM origins JOIN batches USING (batch) WHERE id = ? AND read_at > ?"


class Revision:
    def __init__(self, ledger: Ledger, last: int | None) -> None:
        """`last` is the batch in which the file was read before."""
        self._ledger, self._db, self._last = ledger, ledger.db, {"last": last}
        self._corrections: dict[bytes, Record] = {}
        self._edits: dict[bytes, Edit] = {}  # By the id of the new record.
        self.guesses = 0

    def answers(self) -> Iterator[Answer]:
        return (answer_key(row.text, row.output) for row in self._rows())

    def _rows(self) -> Iterator[Row]:
        for number, line in self._db.execute("SELECT number, line FROM staged"):
            yield Row(number, *jsonl.parse_line(line)[1:])
        for number, text in self._db.execute("SELECT number, text FROM staged_texts WHERE blank"):
            yield Row(number, text, None)

    def take_all_as_corrections(self) -> None:
        self._correct_with("SELECT id, line FROM staged")
        self._mark_outdated()

    def work_out(self, authors: Authorship) -> None:
        if authors.guessed or authors.copied or authors.corrected:
            self._sort_by_author(authors)
        if self._last["last"]:
            self._correct_with(_NEW_ANSWERS_TO_OLD_TEXTS)
            self._db.execute(
                f"REPLACE INTO outdated SELECT id, prompt, 0 {_GONE_FROM_BESIDE.format('staged')}", self._last
            )
            self._clear_since_last_reading()
        self._mark_outdated()
        if authors.cleared:
            self._clear_since_written(authors)

    def doubt(self) -> str | None:
        """Why the user should be asked before the file is taken."""
        (answers,) = self._db.execute("SELECT count(*) FROM staged").fetchone()
        (cleared,) = self._db.execute("SELECT count(*) FROM outdated WHERE cleared").fetchone()
        if is_mix_up(edits := list(self._edits.values()), answers):
            text, old, new = map(shown, edits[0])
            example = f"{text} had {old} and now has {new}"
            return f"{len(edits):,} outputs no longer fit their texts ({example}). Was one column sorted or moved?"
        if lost := lost_zeros(edits):
            example = f"{shown(lost[0].old)} is now {shown(lost[0].new)}"
            return f"{len(lost):,} outputs have lost zeros ({example}). Did a spreadsheet take them for numbers?"
        if is_wipe(cleared, answers):
            return f"{counted(cleared, 'output')} that it had are empty now. Was an older copy saved over it?"
        return None

    def _sort_by_author(self, authors: Authorship) -> None:
        """What this file has given as an example before stays one, even if we have since written the same."""
        query = f"SELECT rowid, number, id, line FROM staged WHERE NOT {_IN_LAST.format('staged.id')}"
        guessed, copied, spellings, overwritten = [], [], dict[int, str](), {}
        for row, number, identity, line in self._db.execute(query, self._last):
            record = jsonl.parse_line(line)
            key = answer_key(record.text, record.output)
            if key in authors.guessed:
                guessed.append((row,))
                self._ledger.stage_text(number, Prompt(record.instruction, record.text), blank=False)
            elif key in authors.copied:
                copied.append((row,))
            elif key in authors.corrected and not self._was_read_since(identity, authors.corrected[key]):
                self._corrections[identity] = record
                spellings |= {output_key(output): output for output in (record.output, *with_zeros(record.output))}
                overwritten[identity] = authors.overwritten.get(key)
        self.guesses = self._db.executemany("DELETE FROM staged WHERE rowid = ?", guessed).rowcount
        self._db.executemany("UPDATE staged SET copied = 1 WHERE rowid = ?", copied)
        # Of a guess we keep only a hash, so it can be spelt out only if it has moved to another row or lost zeros.
        for identity, old in overwritten.items():
            if old in spellings:
                _, text, output = self._corrections[identity]
                self._edits[identity] = Edit(text, spellings[old], output)

    def _was_read_since(self, identity: bytes, written_at: str) -> bool:
        """Then this is the same correction under another file name, and it may have been corrected in turn."""
        return bool(self._db.execute(_READ_SINCE, (identity, written_at)).fetchone())

    def _correct_with(self, query: str) -> None:
        self._corrections |= {
            identity: jsonl.parse_line(line) for identity, line in self._db.execute(query, self._last)
        }

    def _mark_outdated(self) -> None:
        """Each correction replaces the other outputs of its text, but for those that the file itself still has."""
        outdated = []
        for identity, record in self._corrections.items():
            keys = self._prompts_like(Prompt(record.instruction, record.text))
            self._db.executemany("REPLACE INTO correcting VALUES (?, ?)", [(identity, key) for key in keys])
            for _, old in stored_under(self._db, keys):
                if old.record.output != record.output:
                    outdated.append(old)
                    self._edits[identity] = Edit(record.text, old.record.output, record.output)
        self._take_back(outdated, cleared=False)

    def _clear_since_last_reading(self) -> None:
        query = f"SELECT id, line {_GONE_FROM_BESIDE.format('staged_texts WHERE blank')}"
        if gone := [Stored(identity, jsonl.parse_line(line)) for identity, line in self._db.execute(query, self._last)]:
            cleared = cleared_answers(self._ledger, self._last["last"] or 0, list(self._rows()))
            self._take_back(
                [old for old in gone if (trimmed(old.record.text), old.record.output) in cleared], cleared=True
            )

    def _clear_since_written(self, authors: Authorship) -> None:
        was_blank = "SELECT id FROM origins WHERE batch = :last AND uses"
        query = f"SELECT instruction, text FROM staged_texts WHERE blank AND prompt NOT IN ({was_blank})"
        cleared = []
        for prompt in map(Prompt._make, self._db.execute(query, self._last).fetchall()):
            if written := authors.cleared.get(text_key(prompt.text)):
                found = stored_under(self._db, self._prompts_like(prompt))
                cleared += [old for _, old in found if output_key(old.record.output) in written]
        self._take_back(cleared, cleared=True)

    def _take_back(self, outdated: list[Stored], cleared: bool) -> None:
        if outdated:
            rows = [(old.identity, jsonl.prompt_key(old.record.prompt), cleared, cleared) for old in outdated]
            upsert = "INSERT INTO outdated VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET cleared = ?"
            self._db.executemany(upsert, rows)
            self._db.execute("DELETE FROM outdated WHERE id IN (SELECT id FROM staged)")

    def _prompts_like(self, prompt: Prompt) -> list[bytes]:
        """No instruction means the usual one. So does a new one, in a corpus that has no instructions."""
        usual = max(self._instructions, key=self._instructions.__getitem__, default="")
        same_job = prompt.instruction in ("", usual) or set(self._instructions) == {""}
        instructions = dict.fromkeys(chain([prompt.instruction], ["", usual] if same_job else []))
        return [jsonl.prompt_key((instruction, prompt.text)) for instruction in instructions]

    @cached_property
    def _instructions(self) -> Counter[str]:
        query = "SELECT line FROM records WHERE prompt NOT IN (SELECT prompt FROM aliases) LIMIT ?"
        return Counter(jsonl.parse_line(line).instruction for (line,) in self._db.execute(query, (SAMPLE,)))


def cleared_answers(ledger: Ledger, batch: int, now: list[Row]) -> set[tuple[str, str | None]]:
    """The trimmed texts and outputs of the corpus that came in `batch`, and whose cells the file has emptied `now`."""
    query = "SELECT number, line FROM records JOIN origins USING (id) WHERE batch = ?"
    earlier = (Row(number, *jsonl.parse_line(line)[1:]) for number, line in ledger.db.execute(query, (batch,)))
    before, after = ([row._replace(text=trimmed(row.text)) for row in rows] for rows in (earlier, now))
    return {(row.text, row.output) for row in cleared_rows(before, after)}
