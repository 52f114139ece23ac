from types import SimpleNamespace

import numpy as np
import pytest
import torch

from bytefalcon.errors import UserError
from bytefalcon.hardware import device, probes
from bytefalcon.hardware.device import choose_device


@pytest.fixture
def pretend_gpu(monkeypatch):
    def install(architecture, capability=(0, 0)):
        card = SimpleNamespace(name="A card", gcnArchName=architecture, major=capability[0], minor=capability[1])
        card.total_memory = 16 * 2**30
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.version, "hip", "7.2" if architecture else None)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda place: card)

    return install


@pytest.mark.parametrize(
    ("architecture", "capability", "precision"),
    [
        ("gfx803", (8, 0), "fp32"),
        ("gfx906:sramecc+:xnack-", (9, 0), "fp16"),
        ("gfx90c", (9, 0), "fp16"),
        ("gfx1010", (10, 1), "fp16"),
        ("gfx1030", (10, 3), "fp16"),
        ("gfx90a:sramecc+:xnack-", (9, 0), "bf16"),
        ("gfx942", (9, 4), "bf16"),
        ("gfx1100", (11, 0), "bf16"),
        ("gfx1201", (12, 0), "bf16"),
        (None, (6, 1), "fp32"),
        (None, (7, 5), "fp16"),
        (None, (8, 6), "bf16"),
    ],
)
def test_a_gpu_gets_the_precision_it_is_quick_in(pretend_gpu, architecture, capability, precision):
    pretend_gpu(architecture, capability)
    device = choose_device()
    assert (device.precision, device.fast_bf16) == (precision, precision == "bf16")
    assert (device.is_gpu, device.is_rocm) == (True, bool(architecture))
    assert not choose_device("cpu").is_rocm


@pytest.mark.parametrize(
    ("native", "capability", "limit", "precision"),
    [
        (True, "AVX512", "", "bf16"),
        (True, "AVX512", "avx512_core_bf16", "bf16"),
        (True, "AVX512", "AVX2", "fp32"),
        (True, "AVX2", "", "fp32"),
        (False, "AVX512", "", "fp32"),
    ],
)
def test_a_cpu_gets_bf16_only_if_it_has_and_uses_it(monkeypatch, native, capability, limit, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert choose_device("cpu").precision == precision


def test_a_slow_precision_is_obeyed_with_one_note(pretend_gpu, caplog):
    pretend_gpu("gfx1030")
    assert choose_device(dtype="fp32").dtype == torch.float32
    assert choose_device(dtype="bf16").dtype == torch.bfloat16
    assert caplog.text.count("no fast") == 1


@pytest.mark.parametrize(("architecture", "target"), [("gfx1030:xnack-", "gfx1030"), (None, "sm_75")])
def test_doctor_reports_native_bf16_and_not_torchs_word_for_it(pretend_gpu, architecture, target):
    pretend_gpu(architecture, (7, 5))
    facts = probes.probe_torch()
    assert (facts["target"], facts["memory_gib"], facts["bf16_supported"]) == (target, 16, False)


def test_asking_for_an_absent_gpu_points_to_doctor(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="doctor"):
        choose_device("cuda")


@pytest.mark.parametrize("precision", ["bf16", "fp16", "fp32"])
def test_autocast_computes_in_the_devices_dtype(precision):
    device = choose_device("cpu", precision)
    with device.autocast():
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == device.dtype


@pytest.mark.filterwarnings("error")
def test_put_takes_read_only_and_strided_arrays():
    assert choose_device("cpu").put(np.frombuffer(bytes(range(6)), np.uint8)[::-2]).tolist() == [5, 3, 1]


def test_the_peak_is_the_best_rate_and_slow_sizes_are_not_tried(monkeypatch):
    seconds = {128: 0.001, 256: 0.004, 512: 0.064}  # 1024 would take longer than its share.
    monkeypatch.setattr(device, "_best_seconds", lambda device, size, budget: seconds[size])
    assert device.matmul_peak(choose_device("cpu")) == 2 * 256**3 / 0.004
