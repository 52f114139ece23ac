"""More pairs from clean text: a transducer learns the errors backwards, and makes some (Xie et al. 2018)."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from random import Random
from statistics import median

from bytefalcon.learners.loglinear.fitting import fit_transducer
from bytefalcon.runtime.records import Record, sample, size

MADE = 60_000  # Characters of texts and outputs. A corpus of more than these has no need of any.
LONGEST = 2000  # Characters of a line.


def made_pairs(records: Sequence[Record], clean: tuple[str, ...]) -> list[Record]:
    """For the commonest instruction."""
    if not (records and clean) or sum(map(size, records)) > MADE:
        return []
    instruction = Counter(record.instruction for record in records).most_common(1)[0][0]
    own = [record for record in records if record.instruction == instruction]
    if not (outputs := _outputs(clean, are_words=median(len(record.output.split()) for record in own) <= 1)):
        return []
    backwards = fit_transducer([Record(instruction, record.output, record.text) for record in own])
    texts = backwards.drawn([(instruction, output) for output in outputs])
    return [Record(instruction, text, output) for text, output in zip(texts, outputs, strict=True) if text]


@lru_cache(maxsize=1)  # Every fold is given the same.
def _outputs(clean: tuple[str, ...], are_words: bool) -> list[str]:
    """A sample of its words, or else of its lines that are more than a word."""
    if are_words:
        found = list(dict.fromkeys(word for line in clean for word in line.split()))
    else:
        found = [line for line in clean if len(line) <= LONGEST and len(line.split()) > 1]
    Random(0).shuffle(found)
    return [record.output for record in sample((Record("", own, own) for own in found), most_characters=MADE)]
