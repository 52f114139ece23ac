"""What each kind of model trains on, and the loss on what is held out."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from statistics import median

import numpy as np
import torch

from bytefalcon.data.batches import Examples, by_length
from bytefalcon.data.edits.examples import EditExamples
from bytefalcon.data.edits.mining import mine
from bytefalcon.data.framing import FramedExamples, StreamExamples
from bytefalcon.data.pack import ClassicPack, Pack
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import Device
from bytefalcon.model.config import ModelConfig
from bytefalcon.model.editor import Editor
from bytefalcon.model.factory import Model
from bytefalcon.training.stepper import Losses

VALIDATION_TOKENS = 4096  # In one of `--eval-batches`.
SURVEYED = 5000  # Records, to learn what the texts are like.


def step_tokens(config: ModelConfig) -> int:
    """Small steps learn most from each token. They grow with the width, as Muon's cost for each weight does."""
    usual = 1024 if config.kind == "editor" else 2048
    return usual * max(1, config.hidden_size // 128)


def adapt(model: Model, pack: Pack | ClassicPack) -> None:
    """Tell the model what it must know of a pack before training on it."""
    pack.require_tokenizer(model.tokenizer)
    model.seen = model.seen.after(pack, model.tokenizer)
    if isinstance(pack, ClassicPack):
        if model.config.kind != "classic":
            raise UserError(f"Only a classic model trains on {pack.folder}; run `bytefalcon pack --format records`.")
        model.usage.instruction = pack.manifest.get("instruction", "")
        return
    model.usage.instruction = pack.instruction
    model.usage.longest_output = int(pack.train.lengths[:, 2].max())
    texts = [record.text.strip() for record in islice(pack.records("train", model.tokenizer), SURVEYED)]
    model.usage.multiline = any("\n" in text for text in texts)
    model.usage.usual_text, model.usage.longest_text = int(median(map(len, texts))), max(map(len, texts))
    if isinstance(model.network, Editor):
        model.network.learn_edits(mine(pack, model.tokenizer).vocabulary)


def examples_for(model: Model, pack: Pack | ClassicPack, split: str) -> Examples:
    config, held = model.config, getattr(pack, split)
    context = min(config.max_position_embeddings, pack.manifest["fingerprint"]["context_length"])
    if isinstance(pack, ClassicPack):
        return StreamExamples(held, context)
    if isinstance(model.network, Editor):
        record = partial(held.record, tokenizer=model.tokenizer)
        return EditExamples(record, held.keys, model.network.vocabulary, config.window_size)
    return FramedExamples(held, model.tokenizer, context, quoted=config.kind == "classic")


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
