"""Tiny networks of every kind with random weights, on the device under test, and examples for them."""

import os
from functools import partial

import numpy as np
import torch

from bytefalcon.hardware.device import choose_device
from bytefalcon.learners.editor.examples import EditExamples
from bytefalcon.learners.editor.vocabulary import Vocabulary
from bytefalcon.learners.transducer.alignment import Aligner
from bytefalcon.learners.transducer.costs import Costs
from bytefalcon.learners.transducer.examples import ActionExamples
from bytefalcon.learners.transducer.model import TransducerModel
from bytefalcon.learners.writer.examples import StreamExamples
from bytefalcon.runtime.records import Record
from bytefalcon.text.mining import survey_edits
from support.toys import build_network, configure, fillers

WHERE = os.environ.get("BYTEFALCON_TEST_DEVICE", "cpu")
DEVICE = choose_device(WHERE, "fp32")
VOCABULARY = 271
CAUSAL = "writer", "experts", "classic"
KINDS = *CAUSAL, "editor", "transducer"
SHAPE = {"hidden_size": 32, "num_hidden_layers": 6, "num_attention_heads": 4, "num_key_value_heads": 2}
SHAPE |= {"attention_every": 2, "window_size": 8, "intermediate_size": 64, "dropout": 0.0}
EXTRA = {
    "writer": {"mtp_loss_weight": 0.2, "mtp_heads": 2, "output_layers": 2},
    "experts": {"experts": 3, "intermediate_size": 16},
    "classic": {"embedding_size": 16, "ffn_latent_size": 16, "memory_size": 16},
    "transducer": {"feature_rows": 512},
    "editor": {"feature_rows": 512},
}
RECORDS = [Record(**row) for row in fillers(6)] + [Record("Fix it.", "teh cat", "The cat.")] * 2


def network_of(kind, **shape):
    """With large random weights: a new model's zeros would let anything agree."""
    config = configure("writer" if kind == "experts" else kind, VOCABULARY, None, SHAPE | EXTRA[kind] | shape)
    network, edits = build_network(config), survey_edits(RECORDS)
    if kind == "editor":
        network.learn_edits(Vocabulary(edits.phrases, edits.changes))
    if kind == "transducer":
        TransducerModel(network=network).learn_actions(RECORDS)
    torch.manual_seed(0)
    for weight in network.parameters():
        weight.data += torch.randn_like(weight) * 0.2
    return network.to(DEVICE.torch).eval()


def examples_for(network):
    if network.config.kind == "editor":
        return EditExamples(RECORDS.__getitem__, np.arange(len(RECORDS)), network.vocabulary, 8)
    if network.config.kind == "transducer":
        return ActionExamples(RECORDS.__getitem__, np.arange(len(RECORDS)), Aligner(Costs()), network.actions, 16)
    return StreamExamples(np.random.default_rng(0).integers(10, VOCABULARY, 7 * 21 + 5), 21)


def prompts(*lengths):
    """Of few tokens, so that a writer has matches to recall."""
    return [np.random.default_rng(length).choice([10, 75, 107, 270], length).tolist() for length in lengths]


def on_device(values):
    return torch.tensor(values, device=DEVICE.torch)


def assert_close(ours, plain, tolerance=2e-4):
    torch.testing.assert_close(ours, plain, atol=tolerance, rtol=tolerance, check_device=False)


def rows_of(stepper, examples, indices):
    return partial(stepper.micro_batches, examples, indices, (0, 0))
