"""`benchmark`: real training steps on random rows, beside this device's matmul peak."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import torch

from bytefalcon.console import progress
from bytefalcon.errors import UserError
from bytefalcon.files import Report
from bytefalcon.hardware.device import Device, choose_device, matmul_peak
from bytefalcon.training.optimizer import Optimizer
from bytefalcon.training.sampler import GPU_STEP
from bytefalcon.training.settings import Settings
from bytefalcon.training.stepper import CPU_MICRO_TOKENS, Losses, Stepper
from bytefalcon.training.trainable import Trainable

MOST_STEPS, MOST_SECONDS = 100, 20.0  # With no --steps, whichever comes first.
MOST_ROWS, SIZING_STEPS = 1024, 3


def benchmark(
    model: Trainable, settings: Settings, context: int, warmup: int, steps: int | None, sweep: bool
) -> Report:
    """A sweep doubles the batch until it no longer fits, or twice fails to go faster."""
    assert settings.batch_size is not None
    device = choose_device(settings.device, settings.dtype)
    peak = matmul_peak(device)
    context = int(model.random_examples(1, context).lengths[0])
    most = MOST_ROWS if device.is_gpu else max(1, CPU_MICRO_TOKENS // context)
    trials: list[Report] = []
    for rows in [2**power for power in range(most.bit_length())] if sweep else [settings.batch_size]:
        trial = _trial(model, replace(settings, batch_size=rows), device, context, warmup, steps)
        if trial is None:
            break
        trials.append(trial)
        if max(trials, key=_speed) not in trials[-2:]:
            break
    if not trials:
        raise UserError(f"{device.name} has no room for that batch; lower --batch-size, or try --sweep.")
    peak = max(peak, matmul_peak(device))  # A peak from one slow second would flatter the steps.
    best, flops = max(trials, key=_speed), model.network.flops_per_token(context)
    return {
        **best,
        "context_length": context,
        "flops_per_token": flops,
        "peak_flops": peak,
        "mfu": round(100 * flops * _speed(best) / peak, 2),
        "device": device.name,
        "dtype": device.precision,
        **({"sweep": trials} if sweep else {}),
    }


def usual_speed(model: Trainable, device: Device, context: int) -> float:
    """Tokens a second in the best of a few steps, or zero if they do not fit. No other process takes part."""
    examples = model.random_examples(
        max(1, model.step_tokens() * (GPU_STEP if device.is_gpu else 1) // context), context
    )
    batch, seconds = examples.batch(range(len(examples.lengths))), []
    try:
        optimizer = Optimizer(network := model.network.to(device.torch), model.defaults, device)
        for _ in range(SIZING_STEPS):
            started = time.perf_counter()
            (loss := Losses(network, device)(batch)[0]).backward()
            optimizer.step(0.0, loss.isfinite())
            device.synchronize()
            seconds.append(time.perf_counter() - started)
    except torch.OutOfMemoryError:
        return 0.0
    return batch.tokens / min(seconds)


def _speed(trial: Report) -> float:
    return trial["tokens_per_second"]


def _trial(
    model: Trainable, settings: Settings, device: Device, context: int, warmup: int, steps: int | None
) -> Report | None:
    """None if the batch does not fit."""
    rows: Sequence[int] = range(settings.batch_size or 1)
    examples = model.random_examples(len(rows), context)
    stepper = Stepper(model.network, settings, device, bool(settings.compile))
    if device.is_gpu:
        torch.cuda.reset_peak_memory_stats()
    done = tokens = 0
    batches = cache(partial(stepper.micro_batches, examples, rows, (0, 0)))
    with progress(f"Timing batches of {len(rows)}") as update:
        for step in range(warmup):
            stepper.step(batches, settings.learning_rate, (0, step))
        device.synchronize()
        started, share = time.perf_counter(), 0.0
        while share < 1 and not stepper.halvings:
            stepped = stepper.step(batches, settings.learning_rate, (1, done))
            done, tokens = done + 1, tokens + stepped.tokens
            share = done / steps if steps else max(done / MOST_STEPS, (time.perf_counter() - started) / MOST_SECONDS)
            update(min(share, 1), f"step {done}")
        device.synchronize()
    seconds = time.perf_counter() - started
    if stepper.halvings:
        return None
    return {
        "tokens_per_second": round(tokens / seconds, 1),
        "seconds": round(seconds, 4),
        "steps": done,
        "batch_size": len(rows),
        "loss": stepped.measures[0].item(),
        "peak_gib": round(device.peak_gib(), 3),
        "compile_status": stepper.compiler.status,
        "optimizer_backend": stepper.optimizer.backend,
    }
