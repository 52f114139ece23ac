"""What keeps a GPU busy, tested without one: steps on the meta device, few shapes, and batches that are made ahead."""

import os
import signal
import sys
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from support.commands import report
from support.networks import KINDS, examples_for, network_of, rows_of
from support.toys import TINY, fillers, new_model, packed, row, sentences, start, until, weights
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bytefalcon.hardware.device import Device
from bytefalcon.learners.base import learner
from bytefalcon.nn.config import Request
from bytefalcon.packing.sources import open_sources
from bytefalcon.packing.tokenizer import ByteTokenizer
from bytefalcon.paths import PACK, TOKENIZER
from bytefalcon.training.sampler import MixtureSampler
from bytefalcon.training.schedule import Stage
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import Stepper

aten = torch.ops.aten
WAITS = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.is_nonzero, aten.masked_select, aten._unique2}
NEVER_WAIT = [kind for kind in KINDS if kind != "experts"]


class Meta(Device):
    def autocast(self):
        return nullcontext()

    def put(self, values):
        """The one way onto the device: from pinned memory."""
        return torch.empty_like(torch.as_tensor(values), device="meta")


class AsOnAGpu(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), named=None):
        tensors = [each for each in tree_leaves([args, named]) if isinstance(each, torch.Tensor)]
        on_device, sent_to = any(each.is_meta for each in tensors), (named or {}).get("device")
        copies = operation.overloadpacket is aten._to_copy and sent_to and on_device != (sent_to.type == "meta")
        if copies or (on_device and operation.overloadpacket in WAITS):
            raise AssertionError(f"{operation} makes the host wait")
        if on_device and any(each.is_cpu and each.ndim for each in tensors):
            raise AssertionError(f"{operation} has a stray CPU tensor")
        return operation(*args, **named or {})


@pytest.fixture
def second_step(monkeypatch):
    """The first may send constants and make the optimizer's state."""
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda weight: None)

    def take(kind, spoil=None):
        network = network_of(kind, dropout=0.1, num_hidden_layers={"transducer": 1, "editor": 2}.get(kind, 4))
        defaults = learner(network.config.kind).model_class().defaults
        device = Meta(torch.device("meta"), "fp32", "meta")
        stepper, examples = Stepper(network, replace(defaults, batch_size=2), device, False), examples_for(network)
        stepper.step(rows_of(stepper, examples, [0, 1]), 0.01, (0, 0))
        if spoil:
            network.final_norm.register_forward_hook(lambda module, inputs, output: spoil(output))
        with AsOnAGpu():
            return stepper.step(rows_of(stepper, examples, [3, 4]), 0.01, (0, 0))

    return take


@pytest.mark.slow
@pytest.mark.parametrize("hip", [None, "7.0"], ids=["cuda", "rocm"])
@pytest.mark.parametrize("kind", NEVER_WAIT)
def test_a_whole_step_stays_on_the_device_and_never_waits(second_step, monkeypatch, kind, hip):
    monkeypatch.setattr(torch.version, "hip", hip)
    assert second_step(kind).measures.is_meta


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda h: h * torch.ones(h.shape[-1]), "stray CPU tensor"),
        (lambda h: h / h.max().item(), "makes the host wait"),
        (lambda h: h * torch.ones(h.shape[-1]).to(h.device), "makes the host wait"),
    ],
    ids=["stray", "item", "unpinned"],
)
def test_that_check_notices(second_step, spoil, fault):
    with pytest.raises(AssertionError, match=fault):
        second_step("editor", spoil)


def sampler_of(kind, on_gpu=False):
    tokenizer, sources, maker = ByteTokenizer.load(TOKENIZER), open_sources(PACK), learner(kind)
    config = maker.configure(Request(shape={"hidden_size": 32, "num_hidden_layers": 2}), tokenizer.vocab_size, 4096)
    model, sources = new_model(config, tokenizer), sources if maker.pack_format else sources.unpacked(TOKENIZER)
    model.adapt(sources)
    return MixtureSampler(model, sources, Settings(), np.empty(0, np.uint64), on_gpu)


@pytest.mark.parametrize("kind", ["transducer", "editor", "writer"])
def test_epochs_of_many_lengths_have_few_shapes(kind):
    texts = [words * (1 + at % 6) for at, words in enumerate(sentences(300))]
    packed([row(["um", *words], words) for words in texts])
    sampler = sampler_of(kind)
    steps = (sampler.step(step, Stage()) for step in range(2 * sampler.steps_per_epoch))
    assert 5 < len({examples.batch(indices, (0, at)).shape for at, (examples, indices) in enumerate(steps)}) <= 16


def test_a_gpu_takes_larger_steps_unless_the_corpus_is_small():
    ratios = []
    for rows in 500, 6000:
        packed(fillers(rows))
        ratios.append(sampler_of("writer").steps_per_epoch / sampler_of("writer", on_gpu=True).steps_per_epoch)
    assert ratios[0] == 1 and 4 < ratios[1] <= 8


def test_batches_are_made_off_the_training_thread_and_by_any_workers_alike(monkeypatch):
    packed(fillers(60))
    threads, make = [], Stepper.micro_batches
    monkeypatch.setattr(Stepper, "micro_batches", lambda *given: threads.append(threading.get_ident()) or make(*given))
    words = "train", *TINY, "--kind", "editor", "--max-steps", 8, "--batch-size", 4, "--stages", "0.5:batch=2"
    report(*words, "--output", "thread")
    assert (len(threads), threads.count(threading.get_ident())) == (8, 1)
    report(*words, "--output", "workers", "--num-workers", 2, "--stop-at", 3)
    report(*words, "--output", "workers", "--num-workers", 1)
    assert weights("thread/final") == weights("workers/final")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_workers_end_with_a_killed_trainer():
    packed(fillers(60))
    trainer = start("train", *TINY, "--max-steps", 10**5, "--save-every", 5, "--num-workers", 2, "--output", "run")
    until(lambda: list(Path("run/checkpoints").glob("step-*")), 60)
    workers = psutil.Process(trainer.pid).children()
    os.kill(trainer.pid, signal.SIGKILL)
    trainer.communicate(timeout=20)  # They hold its pipes for as long as they live.
    assert len(workers) == 2 and report("train", *TINY, "--output", "run", "--stop-at", 1)["step"] >= 5
