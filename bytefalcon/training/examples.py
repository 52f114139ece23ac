"""What each kind of model trains on, and the loss on what is held out."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from statistics import fmean, median

import numpy as np
import torch

from bytefalcon.corpus.records import are_conversations, sample
from bytefalcon.data.batches import Examples, by_length
from bytefalcon.data.edits.examples import EditExamples
from bytefalcon.data.edits.mining import beyond_edits, mine
from bytefalcon.data.framing import FramedExamples, StreamExamples, TextExamples
from bytefalcon.data.made_up import AugmentedExamples
from bytefalcon.data.sentences import SentenceExamples, sentences
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.packing.pack import ClassicPack, Pack
from bytefalcon.packing.sources import PAIRS, Sources
from bytefalcon.training.stepper import Losses

VALIDATION_TOKENS = 4096  # In one of `--eval-batches`.
SURVEYED, SURVEYED_IN_PARTS = 5000, 200  # Records, to learn what the texts are like.
LONG_TEXT = 600  # Characters.


def step_tokens(config: ModelConfig) -> int:
    """Small steps learn most from each token. They grow with the width, as Muon's cost for each weight does."""
    usual = 1024 if config.kind == "editor" else 2048
    return usual * max(1, config.hidden_size // 128)


def adapt(model: Model, sources: Sources) -> None:
    """Tell the model what it must know of its sources before training on them."""
    for pack in sources.packs.values():  # The pairs come last, so it is theirs that count as fresh.
        pack.require_tokenizer(model.tokenizer)
        model.seen = model.seen.after(pack, model.tokenizer)
    model.usage.knows_text |= bool(sources.texts)
    model.usage.knows_pairs |= bool(sources.pairs)
    if isinstance(sources.pairs, Pack):
        _adapt_to_pairs(model, sources.pairs)
    elif sources.pairs:
        if model.config.kind != "classic":
            raise UserError(f"Only a classic model trains on {sources.folder}; run `bytefalcon pack --format records`.")
        model.usage.instruction = sources.pairs.manifest.get("instruction", "")


def _adapt_to_pairs(model: Model, pack: Pack) -> None:
    usage, writer = model.usage, model.config.kind == "writer"
    usage.instruction, usage.longest_output = pack.instruction, int(pack.train.lengths[:, 2].max())
    records = list(sample(islice(pack.records("train", model.tokenizer), SURVEYED)))
    lengths = sorted(len(record.text.strip()) for record in records)
    usage.multiline = any("\n" in record.text.strip() for record in records)
    usage.converses = writer and are_conversations(records)
    long = writer and not usage.converses and median(lengths) > LONG_TEXT
    usage.by_sentence = long and not beyond_edits(mine(pack, model.tokenizer).report)
    if usage.by_sentence:
        usage.longest_output = 0  # A sentence's own length then sets its limit.
        lengths = sorted(len(part.text) for record in records[:SURVEYED_IN_PARTS] for part in sentences(record))
        lengths = lengths[: 1 + len(lengths) * 9 // 10]  # The longest are those that could not be cut.
    usage.usual_text, usage.longest_text = int(median(lengths)), lengths[-1]
    if isinstance(model.network, Editor):
        model.network.learn_edits(mine(pack, model.tokenizer).vocabulary)


def examples_for(model: Model, sources: Sources, name: str, split: str, most_tokens: int = 0) -> Examples:
    config, pack = model.config, sources.packs[name]
    held, packed_for = getattr(pack, split), pack.manifest["fingerprint"]["context_length"]
    context = min(config.max_position_embeddings, packed_for, most_tokens or packed_for)
    if isinstance(pack, ClassicPack):
        return StreamExamples(held, context)
    if name != PAIRS:
        return TextExamples(lambda index: held.ids(index)[1], held.lengths[:, 1], held.keys, context)
    record = partial(held.record, tokenizer=model.tokenizer)
    if isinstance(model.network, Editor):
        return EditExamples(record, held.keys, model.network.vocabulary, config.window_size)
    if config.kind == "classic":
        return FramedExamples(held, model.tokenizer, context, quoted=True)
    real = (
        SentenceExamples(record, held.keys, model.tokenizer, context)
        if model.usage.by_sentence
        else FramedExamples(held, model.tokenizer, context, quoted=False)
    )
    editable = not model.usage.converses and not beyond_edits(mine(pack, model.tokenizer).report)
    return AugmentedExamples(real, model.tokenizer) if editable else real


def weighted(losses: Mapping[str, float | None], sources: Sources) -> float | None:
    """The mean over the sources that have a loss, as they are mixed."""
    known = {name: loss for name, loss in losses.items() if loss is not None}
    return fmean(known.values(), [sources.weights[name] for name in known]) if known else None


@torch.no_grad()
def mean_loss(model: Model, examples: Examples, batches: int, device: Device) -> float | None:
    """Nats for each target, over the first examples, which are the same every time. None if there are none."""
    count = int(np.searchsorted(examples.lengths.cumsum(), batches * VALIDATION_TOKENS)) + 1
    groups: Sequence[list[int]] = by_length(examples.lengths[:count], VALIDATION_TOKENS)
    training = model.network.training
    model.network.to(device.torch).eval()
    total, scored = torch.zeros((), device=device.torch), 0
    for batch in map(examples.batch, groups):
        total += Losses(model.network, device)(batch)[0]
        scored += batch.scored[0]
    model.network.train(training)
    return total.item() / scored if scored else None
