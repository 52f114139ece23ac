"""The GPUs here are descriptions, not recordings: see fixtures/machines/README.md."""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch
from support.commands import CLASSIC, ROOT, call

from bytefalcon.cli.doctor import DOCTOR
from bytefalcon.hardware import doctor, probes
from bytefalcon.hardware.system import describe_system, usable_cores, usable_memory

FLAG = "TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL"
HANG = {"error": "no answer in 90 seconds", "timed_out": True}
WRONG = {"kernel": "efficient", "precision": "bf16", "relative_error": None, "agrees": False}
NO_GPU = {"cuda_available": False}


def run_doctor(*flags):
    """The report, and by check what is not ok, as it reads on a terminal."""
    result = call("doctor", *flags)
    report = json.loads(result.out)
    troubles = {
        finding["check"]: "{status}: {detail} {remedy}".format(**finding)
        for finding in report["findings"]
        if finding["status"] != "ok"
    }
    assert result.status == any(trouble.startswith("failure") for trouble in troubles.values())
    assert all(bool(finding["remedy"]) == (finding["status"] != "ok") for finding in report["findings"])
    assert DOCTOR.summary(report).splitlines()[-1].startswith("Next:")
    return report, troubles


@pytest.fixture
def describe(monkeypatch):
    def install(name, environment=(), **changes):
        machine = json.loads((ROOT / f"tests/fixtures/machines/{name}.json").read_bytes())
        for part, change in changes.items():
            machine[part] = change if "error" in change else machine[part] | change
        monkeypatch.setattr(doctor, "describe_system", lambda: machine["system"])
        monkeypatch.setattr(doctor, "environment", lambda: dict(environment))
        monkeypatch.setattr(doctor, "run_probe", lambda probe, timeout: machine[probe])

    return install


@pytest.mark.parametrize("name", ["rx7900", "mi300", "rtx4090"])
def test_a_good_machine_has_nothing_to_put_right(describe, name):
    describe(name)
    report, troubles = run_doctor()
    assert troubles == {}
    assert [finding["check"] for finding in report["findings"]] == [
        *("torch", "gpu", "driver", "permissions", "target", "precision"),
        *("attention", "masks", "lstm", "compile", "memory", "disk", "tokenizer"),
    ]


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("rx6800", {}, {"attention": ("warning", "no fused kernel for gfx1030")}),
        (
            "rx6700",
            {},
            {
                "target": ("failure", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
                "precision": ("failure", "invalid device function"),
            },
        ),
        ("rx7600", {}, {"attention": ("warning", f"set {FLAG}=1")}),
        ("rx7600", {"environment": {FLAG: "1"}}, {"attention": ("warning", "no fused kernel")}),
        ("amd_card_cuda_torch", {}, {"gpu": ("failure", "for ROCm")}),
        ("amd_card_cuda_torch", {"torch": {"cuda": None}}, {"gpu": ("failure", "built for CPU")}),
        (
            "rx7900",
            {"torch": NO_GPU, "system": {"device_files": {"/dev/kfd": False}}},
            {"gpu": ("failure", "sees none"), "permissions": ("failure", "usermod -aG render")},
        ),
        (
            "rx7900",
            {"torch": NO_GPU, "system": {"device_files": {}}},
            {"gpu": ("failure", "sees none"), "permissions": ("failure", "--device /dev/kfd")},
        ),
        (
            "rx7900",
            {"torch": NO_GPU, "environment": {"HIP_VISIBLE_DEVICES": "-1"}},
            {"gpu": ("warning", "unset HIP_VISIBLE_DEVICES")},
        ),
        ("rx7900", {"torch": {"version": "2.9.1+rocm6.4"}}, {"torch": ("warning", "2.11 or later")}),
        ("rx7900", {"attention": HANG}, {"attention": ("failure", "hangs")}),
        ("rx7900", {"attention": WRONG}, {"attention": ("failure", "NaN")}),
        ("rx7900", {"attention": {"masked": WRONG}}, {"masks": ("warning", "no masks")}),
        ("rtx4090", {"attention": {"masked": WRONG}}, {"masks": ("failure", "NaN")}),
        ("rx7900", {"lstm": WRONG}, {"lstm": ("failure", "--device cpu")}),
        ("rx7900", {"lstm": HANG}, {"lstm": ("failure", "hangs")}),
        ("rx7900", {"compile": HANG}, {"compile": ("warning", "uncompiled")}),
        ("rx7900", {"compile": WRONG}, {"compile": ("failure", "--no-compile")}),
        ("rx7900", {"matmul": {"tflops": {"bf16": 2, "fp32": 25}}}, {"precision": ("warning", "--dtype fp32")}),
        ("rx7900", {"matmul": {"free_gib": 0.0}}, {"memory": ("warning", "0 are free")}),
        ("rx7900", {"system": {"disk_free_gib": 0.1}}, {"disk": ("failure", "free some space")}),
        (
            "rx7900",
            {"environment": {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}},
            {"settings": ("warning", "unset PYTORCH_ALLOC_CONF")},
        ),
        ("rtx4090", {"torch": {"target": "sm_61"}}, {"target": ("failure", "an older CUDA")}),
        ("rtx4090", {"torch": {"target": "sm_120", "built_for": ["sm_90a"]}}, {"target": ("failure", "a newer CUDA")}),
        (
            "rtx4090",
            {"torch": NO_GPU, "system": {"nvidia_driver": "535.104.05"}},
            {"gpu": ("failure", "sees none"), "driver": ("failure", "580 or later")},
        ),
        (
            "rtx4090",
            {"torch": NO_GPU, "system": {"cards": [{"vendor": "NVIDIA", "driver": "nouveau"}]}},
            {"gpu": ("failure", "sees none"), "driver": ("failure", "run by nouveau")},
        ),
        ("rtx4090", {"system": {"cards": [{"vendor": v, "driver": None} for v in ("AMD", "NVIDIA")]}}, {}),
    ],
)
def test_each_trouble_comes_with_its_remedy(describe, name, changes, expected):
    describe(name, **changes)
    _, troubles = run_doctor()
    assert troubles.keys() == expected.keys()
    for check, (status, words) in expected.items():
        assert troubles[check].startswith(status)
        assert words in troubles[check]


def test_the_tokenizer_is_checked(describe):
    describe("rx7900")
    shutil.copytree(CLASSIC / "tokenizer", "t")
    assert "271 ids" in run_doctor("--tokenizer", "t")[0]["findings"][-1]["detail"]
    Path("t/tokenizer.json").write_text("{")
    assert "damaged" in run_doctor("--tokenizer", "t")[1]["tokenizer"]


@pytest.mark.parametrize(
    ("source", "timeout", "words"),
    [
        ("raise ImportError('libamdhip64.so: cannot open')", 60, "libamdhip64.so: cannot open"),
        ("import os; os.kill(os.getpid(), 9)", 60, "killed by signal 9"),
        ("import time; time.sleep(600)", 0.5, "no answer in 0.5 seconds"),
    ],
)
def test_a_torch_that_fails_dies_or_hangs_is_reported(monkeypatch, folder, source, timeout, words):
    Path("torch.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    report, troubles = run_doctor("--timeout", timeout)
    assert words in troubles["torch"]
    assert (report["torch"]["cuda_available"], report["sdpa_probe"]) == (False, None)


@pytest.mark.slow
def test_this_machine_is_examined(monkeypatch):
    Path("bytefalcon.py").write_text("raise SystemExit('the classic script')")
    monkeypatch.setenv("CUDA_SECRET", "not for the report")
    report, _ = run_doctor("--no-compile")
    assert report["torch"]["version"] == torch.__version__
    assert report["matmul_probe"]["tflops"]["fp32"] > 0
    assert report["sdpa_probe"]["agrees"] and report["lstm_probe"]["agrees"]
    assert report["compile_probe"] is None
    assert "CUDA_SECRET" not in report["environment"]


def test_the_attention_probe_names_the_kernel_and_catches_one_that_drops_the_mask(monkeypatch):
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert probes.probe_attention()["kernel"] == "math"
    attend = probes.F.scaled_dot_product_attention
    monkeypatch.setattr(probes.F, "scaled_dot_product_attention", lambda *qkvm, **_: attend(*qkvm[:3], is_causal=True))
    found = probes.probe_attention()
    assert (found["agrees"], found["masked"]["agrees"]) == (True, False)


def test_the_lstm_probe_catches_a_device_that_is_wrong_only_on_many_rows(monkeypatch):
    forward, calls = torch.nn.LSTM.forward, iter([1.0, 0.0])

    def spoiled(lstm, x):
        output = forward(lstm, x)[0]
        return (torch.cat([output[:100], output[100:] * next(calls)]),)

    monkeypatch.setattr(torch.nn.LSTM, "forward", spoiled)
    assert not probes.probe_lstm()["agrees"]


def test_cores_and_memory_are_those_that_this_process_may_use(folder, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    (limits := Path("sys/fs/cgroup")).mkdir(parents=True)
    (limits / "cpu.max").write_text("max 100000\n")
    assert usable_cores(folder) == 8
    for name, content in {"cpu.max": "250000 100000", "memory.max": "5000", "memory.stat": "anon 1000\nfile 9"}.items():
        (limits / name).write_text(content)
    assert (usable_cores(folder), usable_memory(folder)) == (3, 4000)


def test_cards_drivers_and_device_files_are_read_from_the_system(folder, monkeypatch):
    slots = {"01": ("0x1002", "0x120000"), "02": ("0x1002", "0x040300"), "03": ("0x10de", "0x030200")}
    files = {
        "proc/meminfo": "MemTotal:       16777216 kB\n",
        "proc/driver/nvidia/version": "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Mon",
        "sys/bus/pci/drivers/amdgpu/bind": "",
        "dev/kfd": "",
        "dev/dri/renderD128": "",
    }
    for slot, (vendor, kind) in slots.items():  # The second is a card's sound output.
        files |= {f"sys/bus/pci/devices/{slot}/vendor": vendor, f"sys/bus/pci/devices/{slot}/class": kind}
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    Path("sys/bus/pci/devices/01/driver").symlink_to("../../drivers/amdgpu")
    monkeypatch.setattr(os, "access", lambda path, mode: path.name != "kfd")  # Root may open anything.

    system = describe_system(folder)
    assert [(card["vendor"], card["driver"]) for card in system["cards"]] == [("AMD", "amdgpu"), ("NVIDIA", None)]
    assert (system["memory_gib"], system["nvidia_driver"]) == (16, "580.65.06")
    assert system["device_files"] == {"/dev/kfd": False, "/dev/dri/renderD128": True}
