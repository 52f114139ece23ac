"""Small made-up tasks, and flags for models that learn them in seconds."""

import random
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from bytefalcon.learners import NETWORK_KINDS
from bytefalcon.learners.base import learner, load_model
from support.commands import ROOT, report, write_jsonl

TINY = ["--hidden-size", 32, "--layers", 2, "--device", "cpu", "--dtype", "fp32"]
RECIPES = [
    *("--experts=3", "--gate-temperature=2", "--mtp-loss-weight=0.2", "--mtp-heads=2", "--z-loss=0.01"),
    *("--scheduled-sampling=0.5", "--cautious-decay", "--falling-decay", "--schedule=cosine", "--attention-every=1"),
    "--stages=0:window=8,context=90,mtp=0.5;0.5:mtp=0,batch=2",
]
WORDS = "red blue old new cat dog owl fox sat ran hid dug box hill road tree lamp door milk rope".split()  # noqa: SIM905
UNFILL, RESPELL = "Drop the filler.", "Respell it."


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [rng.sample(WORDS, rng.randint(4, 7)) for _ in range(count)]


def row(text, output, instruction=UNFILL):
    return {"instruction": instruction, "text": " ".join(text), "output": " ".join(output)}


def fillers(count, seed=0):
    """`um` is dropped, wherever it stands."""
    rng = random.Random(seed)
    spots = ((words, rng.randrange(len(words))) for words in sentences(count, seed))
    return [row([*words[:at], "um", *words[at:]], words) for words, at in spots]


def respelled(text):
    return text.replace("ph", "f").replace("x", "ks")


def respelling(count, seed=0):
    """Words that hardly ever recur, with changes inside them."""
    rng = random.Random(seed)
    syllables = [consonant + vowel for consonant in ["ph", *"xxpbtnlh"] for vowel in "aeio"]
    words = (
        ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(rng.randint(1, 3))] for _ in range(count)
    )
    return [row(each, map(respelled, each), RESPELL) for each in words]


def packed(rows, *flags):
    write_jsonl("rewrite.jsonl", rows)
    return report("pack", *flags)


def cycle(*flags, steps=60):
    return report("cycle", "--inbox", "new", "--additional-steps", steps, "--batch-size", 32, *TINY, *flags)


def spy_on_batches(monkeypatch):
    """A list that gets each micro-batch, after the examples that it is made from."""
    from bytefalcon.training.stepper import Stepper

    made, make = [], Stepper.micro_batches

    def spy(self, examples, *rest):
        batches = make(self, examples, *rest)
        made.extend((examples, batch) for batch in batches)
        return batches

    monkeypatch.setattr(Stepper, "micro_batches", spy)
    return made


def weights(folder):
    """Bytes, so that equal means bit-equal."""
    return {name: t.numpy().tobytes() for name, t in load_model(Path(folder)).network.state_dict().items()}


def start(*words, program=ROOT / "bytefalcon.py", **options):
    """Run a command as a process of its own."""
    command = [sys.executable, str(program), *map(str, words)]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C, and so would its child.
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


@contextmanager
def serving(*flags, **options):
    process = start("serve", "--port", 0, *flags, **options)
    try:
        yield re.search(r"127\.0\.0\.1:\d+", process.stderr.readline())[0]
    finally:
        process.terminate()
        errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors) == (0, False)


def configure(kind, vocab_size, target, shape):
    return learner(kind).config.sized(kind, vocab_size, target, shape)


def new_model(config, tokenizer=None):
    maker = learner(config.kind)
    return maker.model_class().create(config, **({"tokenizer": tokenizer} if maker.pack_format else {}))


def build_network(config):
    return new_model(config).network


def until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cycle_of(kind, steps):
    """One that takes no steps gets no flags for them."""
    return (
        report("cycle", "--inbox", "new", "--kind", kind)
        if kind not in NETWORK_KINDS
        else cycle("--kind", kind, steps=steps)
    )
