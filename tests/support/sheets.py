"""Made-up columns of a sheet, as (text, output) pairs, and as files."""

import csv
import os
import random
import time
from datetime import date, timedelta
from pathlib import Path

from bytefalcon.corpus.hints import Hints
from bytefalcon.evaluation.held_out import fit
from bytefalcon.runtime.records import Prompt, Record

FIRST = "Ada Bo Chiara Dmitri Eun Farid Greta Hugo Imani Jonas Keiko Lars Mina Noor Oskar Priya".split()  # noqa: SIM905
LAST = "Abara Berg Costa Dahl Eze Fontaine Gill Haas Ito Jansen Kowalski Lund Moreau Novak Okafor".split()  # noqa: SIM905
FIRMS = "Harborlight", "Copper Kettle", "Quillon", "Northgate Mills"


def people(count, seed=0):
    return random.Random(seed).sample([(first, last) for first in FIRST for last in LAST], count)


def names(count, seed=0):
    forms = "{0} {1}", "{1}, {0}", "Dr. {0} {1}", " {0}  {1}"
    cases = str, str.upper, str.lower
    return [(cases[n % 3](forms[n % 4].format(*name)), " ".join(name)) for n, name in enumerate(people(count, seed))]


def phones(count, seed=0):
    rng, forms = random.Random(seed), ("{}{}{}", "{}-{}-{}", "+1 {} {} {}", "({}){}.{}")
    parts = [(rng.randrange(200, 999), rng.randrange(200, 999), rng.randrange(1000, 9999)) for _ in range(count)]
    return [(forms[n % 4].format(*each), "({}) {}-{}".format(*each)) for n, each in enumerate(parts)]


def firms(count, seed=0):
    """A few answers, with typos, suffixes and any case."""
    rng, pairs = random.Random(seed), []
    for n in range(count):
        text = firm = FIRMS[n % len(FIRMS)]
        if n % 3:
            at = rng.randrange(1, len(firm) - 1)
            text = firm[:at] + firm[at + 1 :]
        pairs.append((rng.choice([str, str.upper, str.lower])(text + rng.choice(["", " Inc", " Ltd."])), firm))
    return pairs


def payees(count, seed=0):
    """Half of them firms, for which no rule will do, and half people, who are all different."""
    persons = [(f"{last}, {first}", f"{first} {last}") for first, last in people(count // 2, seed)]
    return [pair for both in zip(firms(count // 2, seed), persons, strict=True) for pair in both]


def days(count, seed=0):
    return [date(1990, 1, 1) + timedelta(n) for n in random.Random(seed).sample(range(12_000), count)]


def half_typed(count=30, typed=12, seed=0):
    """Rows of a sheet of names, of which the first have their outputs."""
    return [[text, output if row < typed else ""] for row, (text, output) in enumerate(names(count, seed))]


def at_rest(path):
    os.utime(path, (time.time() - 60,) * 2)
    return Path(path)


def save_csv(path, rows, header=("name", "fixed"), encoding="utf-8"):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows([header, *rows] if header else rows)
    return at_rest(path)


def load_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def type_in(path, outputs, to=None):
    """Save the sheet again with these outputs in its second column, by the text in its first."""
    header, *rows = load_csv(path)
    return save_csv(to or path, [[text, outputs.get(text, old), *rest] for text, old, *rest in rows], header)


def quick(kind, pairs, column=None):
    """`column` has texts with no output, and how many rows have each."""
    hints = Hints({Prompt("", text): rows for text, rows in (column or {}).items()})
    return fit(kind, [Record("", *pair) for pair in pairs], hints=hints).rewriter


def rules(pairs):
    return quick("rules", pairs)


def reviewed(rewriter, text):
    ((result, _, review),) = rewriter.review_pairs([(None, text)])
    return result, review
