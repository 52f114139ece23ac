"""A tokenizer on disk: the inventory of its atoms, and the Hugging Face files with the classic script's ids.

An atom is a string, such as an emoji or a piece of markup, that gets one id in place of its bytes.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers

from bytefalcon.errors import UserError
from bytefalcon.files import read_json
from bytefalcon.packing.framing import CONTROL_NAMES

DEFINITION, SETTINGS = "tokenizer.json", "tokenizer_config.json"

FIRST_ATOM = len(CONTROL_NAMES) + 256

INVENTORY = "special_tokens.json"


class Atom(NamedTuple):
    surface: str
    whole_word: bool


def byte_spellings() -> list[str]:
    """ByteLevel's name for each byte: itself if it is visible, else the next character from U+0100 on."""
    spare = iter(range(256, 512))
    return [chr(b) if chr(b).isprintable() and b != 32 else chr(next(spare)) for b in range(256)]


def base_vocabulary() -> dict[str, int]:
    return {name: index for index, name in enumerate([*CONTROL_NAMES, *byte_spellings()])}


def read_atoms(definition: dict[str, Any]) -> list[Atom]:
    model = definition["model"]
    if model["vocab"] != base_vocabulary() or model["merges"] or definition["normalizer"]:
        raise ValueError("not a byte vocabulary")
    # The classic script gave an atom such as `©` the id of the byte with that spelling. Here it is its bytes.
    added = sorted((t for t in definition["added_tokens"] if t["id"] >= FIRST_ATOM), key=lambda t: t["id"])
    if [token["id"] for token in added] != list(range(FIRST_ATOM, FIRST_ATOM + len(added))):
        raise ValueError("gaps between the ids of atoms")
    return [Atom(token["content"], bool(token["single_word"])) for token in added]


def render(atoms: list[Atom], context_length: int) -> dict[str, bytes]:
    return {DEFINITION: _definition(atoms), SETTINGS: _settings(context_length)}


def _definition(atoms: list[Atom]) -> bytes:
    tokenizer = Tokenizer(models.BPE(base_vocabulary(), merges=[], unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.Sequence([*_respellings(atoms), decoders.ByteLevel()])
    tokenizer.add_special_tokens(list(CONTROL_NAMES))
    # Atoms are text. Registered as special, they would vanish under `skip_special_tokens=True`.
    tokenizer.add_tokens([AddedToken(a.surface, single_word=a.whole_word, normalized=False) for a in atoms])
    return tokenizer.to_str(pretty=True).encode()


def _respellings(atoms: list[Atom]) -> list[decoders.Decoder]:
    """The ByteLevel decoder would take the `é` of an atom for the byte E9, so spell such atoms its way."""
    spellings = byte_spellings()
    misread = [a.surface for a in atoms if not a.surface.isascii() and set(a.surface) <= set(spellings)]
    return [
        decoders.Replace(
            Regex(r"\A" + "".join(rf"\x{{{ord(character):x}}}" for character in surface) + r"\z"),
            "".join(spellings[byte] for byte in surface.encode()),
        )
        # Respelling lengthens, so with the longest first no result is taken for another atom.
        for surface in sorted(misread, key=len, reverse=True)
    ]


def _settings(context_length: int) -> bytes:
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **{f"{name.strip('<>')}_token": name for name in CONTROL_NAMES[:4]},
        "model_max_length": context_length,
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": True,  # `<eos>` in a text stays text.
    }
    return json.dumps(settings, indent=2).encode() + b"\n"


def default_inventory() -> Path:
    """That of the current folder, where the classic script kept it; else the wheel's, or the clone's."""
    package = Path(__file__).parent.parent
    places = [Path(INVENTORY), package / INVENTORY]
    return next((path for path in places if path.is_file()), package.parent / INVENTORY)


def read_inventory(path: Path) -> list[Atom]:
    """The atoms in file order, without control names and repeats."""
    if not path.is_file():
        raise UserError(f"There is no inventory at {path}; check --inventory, or leave it out to use ours.")
    shape = 'write it as {"tokens": [{"token": "->", "mode": "symbol"}]}'
    entries = read_json(path).get("tokens")
    if not isinstance(entries, list):
        raise UserError(f"{path} has no list of tokens; {shape}.")
    atoms: dict[str, Atom] = {}
    for position, entry in enumerate(entries, 1):
        surface = entry.get("token") if isinstance(entry, dict) else None
        if not isinstance(surface, str) or not surface or any("\ud800" <= c <= "\udfff" for c in surface):
            raise UserError(f"Entry {position} of {path} has no text as its token; {shape}.")
        if surface not in CONTROL_NAMES:
            atoms.setdefault(surface, Atom(surface, whole_word=entry.get("mode") == "word"))
    return list(atoms.values())
