"""From records to a log-linear transducer."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bytefalcon.learners.loglinear.decoding import LogLinear
from bytefalcon.learners.loglinear.features import GAP, history, read
from bytefalcon.learners.loglinear.regression import fit_table
from bytefalcon.learners.loglinear.vowels import find_vowels
from bytefalcon.learners.transducer.actions import STAY, Actions
from bytefalcon.learners.transducer.features import preceding
from bytefalcon.learners.transducer.survey import survey
from bytefalcon.runtime.records import Record


def fit_transducer(records: Sequence[Record]) -> LogLinear:
    _, aligned, actions = survey(records, Actions(), fewest_uses=1)
    instructions = [name for name, _ in Counter(record.instruction for record in records).most_common()]
    vowels = find_vowels([record.text for record in records])
    seen = read([(record.instruction, record.text) for record in records], vowels, shares=len(instructions) > 1)
    paths = [actions.path(*own) for own in aligned]
    taken, lengths = np.concatenate(paths), np.array(list(map(len, paths)))
    moves = actions.how[taken] != STAY
    pointer = moves.cumsum() - moves + len(GAP) * np.arange(1, len(paths) + 1).repeat(lengths)

    done = (taken + 1).astype(np.uint64), np.full(len(taken), 16, np.uint64)
    written = actions.writes(taken, seen.forms[pointer])
    for values, bits in done, written:  # A text's last step pushes out all that came before, for the next text.
        values[lengths.cumsum() - 1], bits[lengths.cumsum() - 1] = 0, 64
    past = history(seen.anchors[pointer], preceding(*done), preceding(*written))

    table = fit_table(np.concatenate([seen.features[pointer], past], axis=1), taken, len(actions))
    return LogLinear(table, actions, vowels, instructions)
