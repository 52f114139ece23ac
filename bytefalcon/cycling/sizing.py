"""How large a new network should be, by its corpus and by a few timed steps."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from bytefalcon.cycling.options import TrainOptions
from bytefalcon.cycling.train import new_model
from bytefalcon.hardware.device import choose_device
from bytefalcon.learners.base import NetworkLearner
from bytefalcon.nn.config import Request
from bytefalcon.packing.sources import PAIRS, Sources
from bytefalcon.training.benchmark import usual_speed
from bytefalcon.training.schedule import CPU_MINUTES, GPU_MINUTES

TOKENS_PER_PARAMETER = 20  # Hoffmann et al. 2022.
TIMED_CONTEXT = 128


def fitting_size(learner: NetworkLearner, sources: Sources, options: TrainOptions) -> int:
    device = choose_device(options.settings.device, options.settings.dtype)
    seconds = 60 * (options.settings.minutes or (GPU_MINUTES if device.is_gpu else CPU_MINUTES))

    def affordable(size: int) -> float:
        model = new_model(learner.kind, Request(size=size), options.tokenizer, TIMED_CONTEXT, seed=0)
        return seconds * usual_speed(model, device, TIMED_CONTEXT)

    return choose_size(learner.sizes, _corpus_tokens(sources), affordable)


def _corpus_tokens(sources: Sources) -> int:
    """Without a pack, a byte counts as a token."""
    if pack := sources.packs.get(PAIRS):
        return pack.manifest["train_tokens"]
    return sum(len(field.encode()) for record in sources.records.train for field in record)


def choose_size(sizes: Sequence[int], corpus_tokens: int, affordable: Callable[[int], float]) -> int:
    """The largest that the corpus has a token a parameter for, and that can train on enough of them in the time."""
    smallest, *larger = sizes
    fitting = takewhile(lambda size: size <= corpus_tokens and affordable(size) >= TOKENS_PER_PARAMETER * size, larger)
    return max(fitting, default=smallest)
