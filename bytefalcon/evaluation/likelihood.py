"""How likely a model finds the right outputs, or some plain text. Sums first, divided once."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

import numpy as np
import torch
import torch.nn.functional as F

from bytefalcon.console import progress
from bytefalcon.corpus.records import Record
from bytefalcon.data.batches import Batch, Examples, by_length
from bytefalcon.data.edits.examples import EditExamples
from bytefalcon.data.framing import TextExamples, next_token_batch, prompt_ids
from bytefalcon.data.sentences import sentences
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.model.cache import Cache
from bytefalcon.model.causal import CausalModel
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.packing.ids import BOS, EOS

BATCH_TOKENS, TIMED_TOKENS = 4096, 32
MEASURES = "loss", "bits_per_byte", "perplexity", "next_token_accuracy"


def of_outputs(model: Model, records: Sequence[Record]) -> Report:
    """Given their prompts. An editor has only a loss, for each piece: it gives no odds to bytes."""
    if isinstance(model.network, Editor):
        examples = EditExamples(
            records.__getitem__, np.arange(len(records)), model.network.vocabulary, model.config.window_size
        )
        return _of_edits(model.network, examples)
    quoted, rows, size = model.config.kind == "classic", [], 0
    for record in records:
        for instruction, text, output in sentences(record) if model.usage.by_sentence else [record]:
            prompt = prompt_ids(model.tokenizer, instruction, text, quoted)
            ids = [*prompt, *model.tokenizer.encode(output + '"' * quoted), EOS]
            if len(ids) <= model.config.max_position_embeddings:
                rows.append((np.array(ids), len(prompt)))
                size += len(output.encode())
    groups = by_length([len(ids) for ids, _ in rows], BATCH_TOKENS)
    return _of_tokens(model, (next_token_batch([rows[at] for at in group]) for group in _shown(groups)), size)


def of_documents(model: Model, documents: Sequence[str]) -> Report:
    if model.config.kind != "writer":
        raise UserError("Only a writer can be scored on plain text; name one with --model.")
    encoded = [np.array(model.tokenizer.encode(document), np.uint16) for document in documents]
    sizes, context = np.array(list(map(len, encoded))), model.config.max_position_embeddings
    examples = TextExamples(encoded.__getitem__, sizes, np.arange(len(sizes)), context)
    batches = map(examples.batch, _shown(by_length(examples.lengths, BATCH_TOKENS)))
    return _of_tokens(model, batches, sum(len(document.encode()) for document in documents))


@torch.inference_mode()
def latency_of_a_token(model: Model) -> float:
    """The median milliseconds for a writer to add one token to a short text."""
    assert isinstance(model.network, CausalModel)
    device, seconds = next(model.network.parameters()).device, []
    cache, token = Cache(1, TIMED_TOKENS, device), torch.tensor([[BOS]], device=device)
    for _ in range(TIMED_TOKENS):
        start = time.perf_counter()
        token = model.network.extend(token, torch.zeros_like(token), cache).argmax(-1)
        cache.accept([1])
        token.item()
        seconds.append(time.perf_counter() - start)
    return round(1000 * median(seconds), 2)


@torch.inference_mode()
def _of_tokens(model: Model, batches: Iterable[Batch], size: int) -> Report:
    """The token that ends each text is paid for, and is not counted among its `size` bytes."""
    nats, right, count, device = 0.0, 0, 0, next(model.network.parameters()).device
    for batch in batches:
        ids, targets, scored = (
            torch.from_numpy(batch.arrays[name]).to(device) for name in ("ids", "targets", "scored")
        )
        logits, wanted = model.network(ids).flatten(0, 1)[scored], targets.flatten()[scored]
        nats += F.cross_entropy(logits, wanted, reduction="sum").item()
        right, count = right + int((logits.argmax(1) == wanted).sum()), count + len(wanted)
    if not (count and size and math.isfinite(nats)):
        return dict.fromkeys(MEASURES)
    values = nats / count, nats / math.log(2) / size, math.exp(min(nats / count, 700)), 100 * right / count
    return {name: round(value, 4) for name, value in zip(MEASURES, values, strict=True)}


@torch.inference_mode()
def _of_edits(editor: Editor, examples: Examples) -> Report:
    nats, count, device = 0.0, 0, next(editor.parameters()).device
    for batch in map(examples.batch, _shown(by_length(examples.lengths, BATCH_TOKENS))):
        nats += editor.losses({name: torch.from_numpy(array).to(device) for name, array in batch.arrays.items()})[
            0
        ].item()
        count += batch.scored[0]
    return {**dict.fromkeys(MEASURES), "loss": round(nats / count, 4)}


def _shown(groups: list[list[int]]) -> Iterator[list[int]]:
    with progress("Taking the loss") as update:
        for done, group in enumerate(groups):
            update(done / len(groups), "")
            yield group
