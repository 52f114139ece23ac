"""The list of atoms: strings, such as emoji and markup, that get one id in place of their bytes."""

from pathlib import Path

from bytefalcon.data.ids import CONTROL_NAMES
from bytefalcon.data.tokenizer_files import Atom
from bytefalcon.errors import UserError
from bytefalcon.files import read_json

INVENTORY = "special_tokens.json"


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
