"""A kind that fails on a device, as the transducer has on ROCm, never costs the user the cycle."""

import pytest
import torch
from support.commands import call, refusal, report, write_jsonl
from support.toys import respelling

from bytefalcon.learners.transducer import network as transducer

CYCLE = "cycle", "--inbox", "new", "--device", "cpu", "--dtype", "fp32", "--additional-steps", 4, "--hidden-size", 32


@pytest.fixture
def failing(monkeypatch):
    def install(is_due):
        def read(lstm, x):
            if is_due(lstm):
                raise RuntimeError("miopenStatusUnknownError\nand a trace")
            return lstm(x)[0]

        monkeypatch.setattr(transducer, "read", read)

    write_jsonl("new/a.jsonl", respelling(150))
    return install


@pytest.mark.slow
@pytest.mark.parametrize("in_training", [True, False], ids=["training", "rewriting"])
def test_the_cycle_goes_on_without_it_and_says_so(failing, in_training):
    failing(lambda lstm: lstm.training == in_training)
    result = call(*CYCLE)
    assert result.status == 0, result.err
    assert "The transducer is left out. The transducer fails on this device (miopenStatusUnknownError)" in result.err
    assert report("inspect")["config"]["kind"] != "transducer"
    assert call(*CYCLE).status == 0


def test_a_kind_that_was_asked_for_gets_one_sentence(failing):
    failing(lambda lstm: True)
    assert "run `bytefalcon doctor`" in refusal(*CYCLE, "--kind", "transducer")


def test_cell_by_cell_equals_the_library():
    lstm, x = torch.nn.LSTM(6, 8, batch_first=True), torch.randn(130, 5, 6)
    outputs = lstm(x)[0], transducer.read_cell_by_cell(lstm, x)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(own.square().sum(), list(lstm.parameters())) for own in outputs))


@pytest.mark.parametrize(
    ("hip", "training", "uses_library"),
    [("7.0", True, False), ("7.0", False, False), (None, False, False), (None, True, True)],
)
def test_only_training_on_cuda_uses_the_vendors_lstm(monkeypatch, hip, training, uses_library):
    monkeypatch.setattr(torch.version, "hip", hip)
    lstm, calls = torch.nn.LSTM(6, 8, batch_first=True, device="meta").train(training), []
    lstm.register_forward_hook(lambda *_: calls.append(1))
    assert transducer.read(lstm, torch.empty(3, 5, 6, device="meta")).shape == (3, 5, 8)
    assert bool(calls) == uses_library
