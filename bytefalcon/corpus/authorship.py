"""Who wrote each output of a file that comes back: we, or the user. Decided from hashes, with no I/O.

Each output of `rewrite` is a `Writing`, and so is each edit of one that we have met since. A text is judged by the
writing that the file is most like, so that an answer which an earlier model guessed can still be typed over the
guess of a later one.
"""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b

BLANK = 0  # In place of an output's key.
LONG_AGO = ""  # Before any time.
SPELLING = 2**32 - 1  # The bits of an output's key that its spelling decides.
DATE, NUMBER = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"), re.compile(r"[^\w]*\d[\d\W]*")
FEWEST_RESPELT = 5

Answer = tuple[int, int]  # The keys of a text and of an output.
Outputs = Mapping[int, Set[int]]  # What a file has beside each text.


class Author(IntEnum):
    """The values are stored."""

    TYPED = 0  # The user's, which we copied.
    CORRECTED = 1  # The same, typed over something that we had written before.
    GUESSED = 2


@dataclass
class Writing:
    at: str
    size: int  # Its texts, of which `cells` may hold only those that the file has too.
    filled: bool  # Whether the guesses went into the output column.
    was_in_file: bool = False  # Whether we wrote it to this very file, or found it there.
    cells: dict[int, dict[int, Author]] = field(default_factory=dict)  # By text, then by output.

    def likeness(self, outputs: Outputs) -> int:
        return sum(1 if outputs[text] <= written.keys() else -1 for text, written in self.cells.items())

    def guesses_are_in(self, outputs: Outputs) -> bool:
        """Not in the sheet that it was made from, where most of those cells are still empty."""
        guessed = [text for text, written in self.cells.items() if Author.GUESSED in written.values()]
        return 2 * sum(BLANK in outputs[text] for text in guessed) <= len(guessed)

    def respelt_guesses(self, outputs: Outputs) -> set[Answer]:
        """If most values are kept and spelt anew, the column got another format, or a spreadsheet saved the CSV."""
        same, respelt = 0, {}
        for text, written in self.cells.items():
            for output in outputs[text] - {BLANK}:
                if output in written:
                    same += 1
                elif alike := [author for old, author in written.items() if old & ~SPELLING == output & ~SPELLING]:
                    respelt[text, output] = min(alike)
        if len(respelt) < max(FEWEST_RESPELT, same):
            return set()
        return {answer for answer, author in respelt.items() if author is Author.GUESSED}

    def is_mostly_in(self, outputs: Outputs) -> bool:
        return 2 * sum(outputs[text] != {BLANK} for text in self.cells) > self.size


@dataclass
class Authorship:
    guessed: set[Answer] = field(default_factory=set)
    copied: set[Answer] = field(default_factory=set)  # The user's, and unchanged since we copied them.
    corrected: dict[Answer, str] = field(default_factory=dict)  # With a time after which each was typed.
    overwritten: dict[Answer, int] = field(default_factory=dict)  # For those, the output that we had there.
    cleared: dict[int, Set[int]] = field(default_factory=dict)  # For a text that is blank now, what we wrote.

    def of(self, answer: Answer) -> Author:
        if answer in self.guessed:
            return Author.GUESSED
        return Author.CORRECTED if answer in self.corrected else Author.TYPED


def signed_hash(text: str) -> int:
    """It fits an integer of SQLite."""
    return int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest(), signed=True)


def text_key(text: str) -> int:
    return signed_hash(text.strip())


def output_key(output: str | None) -> int:
    """The upper bits follow from its value, which another number format keeps, and the lower from its spelling."""
    if output is None:
        return BLANK
    spelling = output.replace("\r\n", "\n")  # A spreadsheet may change the line ends inside a cell.
    key = signed_hash(spelling)
    if DATE.fullmatch(spelling):
        value = str(sorted(int(part) % 100 for part in re.split(r"\D", spelling)))
    elif NUMBER.fullmatch(spelling):
        value = "".join(filter(str.isdecimal, spelling)).strip("0")
    else:
        return key
    return (signed_hash(value) & ~SPELLING) | (key & SPELLING)


def answer_key(text: str, output: str | None) -> Answer:
    return text_key(text), output_key(output)


def authorship(outputs: Outputs, writings: Iterable[Writing], has_our_marks: bool) -> Authorship:
    """A file that `has_our_marks`, our review column, is a filled copy however many of its cells were emptied."""
    found, judged = Authorship(), set[int]()
    ranked = sorted(writings, key=lambda writing: (writing.likeness(outputs), writing.at), reverse=True)
    for writing in ranked:
        texts = writing.cells.keys() - judged
        judged |= texts
        has_guesses = writing.guesses_are_in(outputs)
        if not (has_guesses or writing.was_in_file or (has_our_marks and writing.filled)):
            continue
        can_clear = has_guesses and writing.filled and writing.is_mostly_in(outputs)
        respelt = writing.respelt_guesses(outputs) if texts else set()
        for text in texts:
            written = writing.cells[text]
            if can_clear and outputs[text] == {BLANK} and BLANK not in written:
                found.cleared[text] = written.keys()
            for output in outputs[text] - {BLANK}:
                author = Author.GUESSED if (text, output) in respelt else written.get(output)
                if author is None and outputs[text] & written.keys():  # Two filled copies may have been joined.
                    author = Author.GUESSED if _was_guessed((text, output), ranked) else None
                _enter(found, (text, output), author, writing)
    return found


def _was_guessed(answer: Answer, writings: Iterable[Writing]) -> bool:
    text, output = answer
    return any(writing.cells.get(text, {}).get(output) is Author.GUESSED for writing in writings)


def _enter(found: Authorship, answer: Answer, author: Author | None, writing: Writing) -> None:
    if author is Author.GUESSED:
        found.guessed.add(answer)
    elif author is Author.TYPED:
        found.copied.add(answer)
    elif author is Author.CORRECTED:
        found.corrected[answer] = LONG_AGO
    else:
        found.corrected[answer] = writing.at
        found.overwritten[answer] = next(iter(writing.cells[answer[0]]))
