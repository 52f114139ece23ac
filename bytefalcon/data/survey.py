"""What a sound pack holds that could mislead: long records, leaks across the split, and contradictions."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process, utils

from bytefalcon.data.pack import FRAMING_TOKENS, SPLITS, ClassicPack, Pack, between_ends
from bytefalcon.data.records import Record
from bytefalcon.data.tokenizer import ByteTokenizer
from bytefalcon.files import Report

EXAMPLES = 3
EXAMPLE_CHARACTERS = 200
NEAR_PERCENT = 90

# Each validation text that is checked meets every training text, so a large pack gets a sample.
COMPARISON_BUDGET = 5_000_000_000  # validation texts times training tokens
SMALLEST_SAMPLE = 50
TEXTS_AT_ONCE = 2048


def survey(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    return {
        "lengths": _lengths(pack),
        "near_duplicates": _near_duplicates(pack, tokenizer),
        "conflicts": _conflicts(pack, tokenizer),
    }


def _lengths(pack: Pack | ClassicPack) -> Report:
    """In tokens. A record's length includes its framing."""
    if isinstance(pack, Pack):
        lengths = np.concatenate([pack.train.lengths, pack.validation.lengths])
        fields = dict(zip(Record._fields, lengths.T, strict=True))
        whole = lengths.sum(axis=1) + FRAMING_TOKENS
    else:
        records = chain(between_ends(pack.train), between_ends(pack.validation))
        fields, whole = {}, np.fromiter(map(len, records), np.int64) + 1
    context = pack.manifest["fingerprint"]["context_length"]
    return {
        **{name: _spread(values) for name, values in {"record": whole, **fields}.items()},
        "context_length": context,
        "too_long": int((whole > context).sum()),
    }


def _spread(values: NDArray[np.int64]) -> Report:
    marks = np.percentile(values if len(values) else [0], [0, 50, 95, 100], method="nearest")
    return dict(zip(("min", "median", "p95", "max"), marks.tolist(), strict=True))


def _near_duplicates(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    """Validation texts that are nearly a training text, case and punctuation apart. They flatter a model."""
    sample = max(SMALLEST_SAMPLE, COMPARISON_BUDGET // max(pack.manifest["train_tokens"], 1))
    held_out = [_input(record) for record in islice(pack.records("validation", tokenizer), sample)]
    training = map(_input, pack.records("train", tokenizer))
    twins: dict[int, str] = {}
    while (waiting := [i for i in range(len(held_out)) if i not in twins]) and (
        texts := list(islice(training, TEXTS_AT_ONCE))
    ):
        scores = process.cdist(  # [waiting, texts], zero below the cutoff
            [held_out[i] for i in waiting],
            texts,
            scorer=fuzz.ratio,
            processor=_plain,
            score_cutoff=NEAR_PERCENT,
            dtype=np.uint8,
        )
        twins |= {i: texts[row.argmax()] for i, row in zip(waiting, scores, strict=True) if row.any()}
    examples = [
        {"validation": held_out[i][:EXAMPLE_CHARACTERS], "train": twin[:EXAMPLE_CHARACTERS]}
        for i, twin in islice(twins.items(), EXAMPLES)
    ]
    return {"checked": len(held_out), "count": len(twins), "examples": examples}


def _input(record: Record) -> str:
    return record.text or record.instruction


def _plain(text: str) -> str:
    """Lower-case words, or the text itself where it has none."""
    return " ".join(utils.default_process(text).split()) or text


def _conflicts(pack: Pack | ClassicPack, tokenizer: ByteTokenizer) -> Report:
    """Inputs (an instruction and a text) that have more than one output."""

    def records() -> Iterator[Record]:
        return chain.from_iterable(pack.records(split, tokenizer) for split in SPLITS)

    hashes = np.fromiter(((hash(r[:2]), hash(r.output)) for r in records()), np.dtype((np.int64, 2)))
    inputs, outputs = hashes[np.argsort(hashes[:, 0])].T
    contested = np.unique(inputs[1:][(inputs[1:] == inputs[:-1]) & (outputs[1:] != outputs[:-1])])

    # The first in the pack's order, since Python's hashes order differently in every process.
    shown = list(dict.fromkeys(hashes[np.isin(hashes[:, 0], contested), 0].tolist()))[:EXAMPLES]
    examples: dict[tuple[str, str], list[str]] = {}
    for record in records() if shown else ():
        if hash(record[:2]) in shown:
            examples.setdefault(record[:2], []).append(record.output[:EXAMPLE_CHARACTERS])
    return {
        "count": len(contested),
        "examples": [
            {"instruction": instruction, "text": text[:EXAMPLE_CHARACTERS], "outputs": found[:EXAMPLES]}
            for (instruction, text), found in examples.items()
        ],
    }
