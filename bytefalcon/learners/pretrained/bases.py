"""Choosing a base, and getting it from the hub's cache, the hub or a folder. Its own code is never run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub as hub
import psutil
import torch
import transformers
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from bytefalcon.console import note
from bytefalcon.errors import UserError
from bytefalcon.hardware.device import choose_device, matmul_peak
from bytefalcon.hardware.system import usable_memory
from bytefalcon.training.schedule import CPU_MINUTES
from bytefalcon.training.settings import Settings

SMALLER, LARGER = "google/flan-t5-small", "google/flan-t5-base"
REVISIONS = {SMALLER: "0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab", LARGER: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"}
LARGER_NEEDS_BYTES = 4e9
LARGER_NEEDS_FLOPS = 3e13  # At a device's peak. It then takes about 30 steps, and is scored.
ROOM = 1.5  # Memory that a base needs, as a multiple of its weights in fp32.
WEIGHTS = "*.safetensors", "*.bin"


@cache
def usual_base(settings: Settings) -> str:
    """The larger one, if it fits and can take enough steps in the time."""
    device = choose_device(settings.device)
    memory = torch.cuda.mem_get_info(device.torch)[0] if device.is_gpu else usable_memory()
    flops = matmul_peak(device) * 60 * (settings.minutes or CPU_MINUTES)
    return LARGER if memory >= LARGER_NEEDS_BYTES and flops >= LARGER_NEEDS_FLOPS else SMALLER


class Base(NamedTuple):
    name: str
    revision: str  # Empty for a folder.

    @classmethod
    def find(cls, name: str) -> "Base":
        """A name on the hub is pinned to the commit in the cache or, with none, to the newest."""
        if Path(name).is_absolute():
            return cls(name, "")
        if name in REVISIONS:
            return cls(name, REVISIONS[name])
        with _explained(name):
            if not isinstance(config := hub.try_to_load_from_cache(name, "config.json"), str):
                _announce(name, _about(name, None).sha)
                config = hub.hf_hub_download(name, "config.json")
        return cls(name, Path(config).parent.name)

    def config(self) -> Any:
        config = self._load(transformers.AutoConfig)
        if getattr(config, "quantization_config", None):
            raise UserError(
                f"{self.name} is quantised, and cannot be trained here; give --base the model that it was made from."
            )
        return config

    def tokenizer(self) -> Any:
        self.config()  # Its absence is the plainer error.
        return self._load(transformers.AutoTokenizer, needs=("tokenizer*.json", "vocab.*", "*.model"))

    def network(self) -> Any:
        two_sided = self.config().is_encoder_decoder
        maker = transformers.AutoModelForSeq2SeqLM if two_sided else transformers.AutoModelForCausalLM
        network, loaded = self._load(maker, needs=WEIGHTS, dtype=torch.float32, output_loading_info=True)
        if loaded["missing_keys"] or not (two_sided or _looks_only_back(network.config)):
            raise UserError(f"{self.name} does not write text; give --base a causal or encoder-decoder one.")
        return network.requires_grad_(False)

    def _load(self, maker: Any, needs: tuple[str, ...] = ("config.json",), **more: Any) -> Any:
        """The hub is asked only for what the cache lacks."""
        if not self.revision and not Path(self.name, "config.json").is_file():
            raise UserError(f"{self.name} holds no pretrained model; put it there, or give --base another folder.")
        # Or weights in .bin start a thread that asks the hub to convert them, even under `local_files_only`.
        os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        asked = {"revision": self.revision or None, "trust_remote_code": False, **more}
        with _explained(self.name):
            if not self.revision:
                return maker.from_pretrained(self.name, local_files_only=True, **asked)
            config = hub.try_to_load_from_cache(self.name, "config.json", revision=self.revision)
            if isinstance(config, str) and any(any(Path(config).parent.glob(pattern)) for pattern in needs):
                with suppress(OSError):  # A download was cut short.
                    return maker.from_pretrained(self.name, local_files_only=True, **asked)
            _announce(self.name, self.revision)
            return maker.from_pretrained(self.name, **asked)


def _looks_only_back(config: Any) -> bool:
    """`is_decoder` means something only in families such as BERT's, which can be either. GPT-NeoX has it false."""
    can_be_either = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return getattr(config, "is_decoder", True) or not can_be_either


def _about(name: str, revision: str | None) -> Any:
    try:
        return hub.model_info(name, revision=revision)
    except (RepositoryNotFoundError, HFValidationError):
        raise
    except Exception as error:  # Each release of the hub's client has had other errors for this.
        remedy = "connect to the network once, or give --base a folder that holds it"
        raise UserError(f"{name} is not on this machine, and the hub cannot be reached; {remedy}.") from error


@cache
def _announce(name: str, revision: str) -> None:
    about = _about(name, revision)
    licence = (about.card_data and about.card_data.license) or "none that is stated"
    size = "of unknown size"
    if weights := about.safetensors:
        stored = sum(count * (4 if kind == "F32" else 2) for kind, count in weights.parameters.items())
        size = f"{weights.total / 1e6:,.0f}M parameters, about {stored / 1e6:,.0f} MB"
        if (needed := ROOM * 4 * weights.total) > psutil.virtual_memory().total:
            remedy = "give --base a smaller one"
            raise UserError(f"{name} needs {needed / 1e9:.0f} GB of memory, which this machine lacks; {remedy}.")
    cache = hub.constants.HF_HUB_CACHE
    note(f"Downloading {name} ({size}; licence: {licence}) into {cache}. None of your text is sent.")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """What a damaged checkpoint raises depends on its format and on where it is damaged, so all is caught."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            remedy = f"ask for access at https://huggingface.co/{name}, then run `hf auth login`"
            raise UserError(f"{name} is gated; {remedy}.") from None
        if isinstance(error, RepositoryNotFoundError | HFValidationError):
            raise UserError(f"{name} is neither a folder nor an open model on the hub; check --base.") from None
        if "trust_remote_code" in str(error):
            raise UserError(f"{name} needs code of its own, which is never run; give --base another.") from None
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__
        raise UserError(f"transformers cannot load {name} ({cause}); get it again, or give --base another.") from error
