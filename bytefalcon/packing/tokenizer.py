"""Text to ids and back: ten control ids, one id for each byte, then the atoms of an inventory.

The files are those of a Hugging Face tokenizer, but encoding is done here, on whole arrays, because the
`tokenizers` library pays for a string and two offsets on every byte. The tests hold the two to the same ids.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

from bytefalcon.console import warn
from bytefalcon.corpus.splits import SEPARATOR, input_key
from bytefalcon.errors import UserError
from bytefalcon.files import (
    Report,
    atomic_file,
    atomic_folder,
    lock,
    require_replaceable,
    settled,
    sha256_file,
    write_json,
)
from bytefalcon.formats.jsonl import read_corpus
from bytefalcon.packing.framing import CONTROL_COUNT, CONTROL_NAMES
from bytefalcon.packing.tokenizer_files import (
    DEFINITION,
    FIRST_ATOM,
    SETTINGS,
    Atom,
    byte_spellings,
    default_inventory,
    read_atoms,
    read_inventory,
    render,
)

MOST_ATOMS = 2**16 - FIRST_ATOM  # A pack stores ids as uint16.

REPORT = "byte_tokenizer_report.json"
TOKENIZER_FILES = (DEFINITION, SETTINGS, REPORT, "special_tokens_map.json", "added_tokens.json")
ROUND_TRIPS = ("Plain text.", " two  spaces\tand\r\nline ends\n", "café © £", "привіт 日本語 👍🏽", "<eos><pad>")
UNLISTED = "\U00013080"  # A hieroglyph: the kind of character that no inventory foresees.

Ids = NDArray[np.uint16]

_WORD_CHARACTER = regex.compile(r"\w")  # Unlike that of `re`, it counts combining marks, as Rust's does.

MOST_CHARACTERS = 20_000_000  # From one corpus, which is in hashed order, so its start is a fair sample.
LONGEST = 24
WORDS = r" ?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+|\s+"  # No atom reaches across two of these.
UNHELD = 0.1, 0.8  # Validation takes the lowest keys and a test split the highest. These are neither, as a rule.


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise UserError(
            f"The text holds U+{ord(text[error.start]):04X}, which is not a character; give it as UTF-8."
        ) from None


class ByteTokenizer:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        # Kept as they came: a classic pack knows its tokenizer only by the hash of the definition file.
        self._files = dict(files)
        self.file_sha256 = hashlib.sha256(files[DEFINITION]).hexdigest()
        self.atoms = read_atoms(json.loads(files[DEFINITION]))
        self.vocab_size = FIRST_ATOM + len(self.atoms)
        self.fingerprint = hashlib.sha256(json.dumps(self.atoms).encode()).hexdigest()

        surfaces = [atom.surface.encode() for atom in self.atoms]
        self._bytes = [b""] * CONTROL_COUNT + [bytes([b]) for b in range(256)] + surfaces
        self._atom_ids = {surface: FIRST_ATOM + index for index, surface in enumerate(surfaces)}
        self._whole_words = {atom.surface.encode() for atom in self.atoms if atom.whole_word}
        # The library matches a control name and then leaves it as bytes, which hides any atom inside it.
        self._pattern = re.compile(_longest_of([*surfaces, *(name.encode() for name in CONTROL_NAMES)]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a tokenizer folder, ours or classic, or the tokenizer files of a saved model."""
        found = settled(Path(folder))
        if not (found / DEFINITION).is_file():
            raise UserError(f"There is no tokenizer in {folder}; make one with `bytefalcon tokenizer`.")
        names = [name for name in (DEFINITION, SETTINGS) if (found / name).is_file()]
        try:
            return cls({name: (found / name).read_bytes() for name in names})
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{found / DEFINITION} is damaged or is not a ByteFalcon tokenizer; "
                "restore it or make it again with `bytefalcon tokenizer`."
            ) from error

    def save(self, folder: Path) -> None:
        for name, content in self._files.items():
            with atomic_file(Path(folder) / name) as file:
                file.write(content)

    def encode(self, text: str) -> list[int]:
        """Never a control id: `<eos>` in a text is five bytes."""
        data = utf8(text)
        if self._pattern.search(data) is None:
            return [CONTROL_COUNT + byte for byte in data]
        return self.encode_many([data])[0].tolist()

    def encode_many(self, texts: Sequence[bytes]) -> tuple[Ids, NDArray[np.int64]]:
        """The ids of one or more UTF-8 texts, end to end, and how many of them belong to each."""
        data = SEPARATOR.join(texts) + SEPARATOR
        ids = np.frombuffer(data, np.uint8) + np.uint16(CONTROL_COUNT)
        if atoms := list(self._find_atoms(data)):
            starts, ends, atom_ids = np.array(atoms).T
            ids[starts] = atom_ids
            # The first byte now stands for its atom. A running sum of these marks is 1 over the other bytes.
            marks = np.zeros(len(ids), np.int8)
            marks[starts + 1] += 1
            marks[ends] -= 1
            ids = ids[marks.cumsum(dtype=np.int8) == 0]
        is_separator = ids == CONTROL_COUNT + SEPARATOR[0]
        return ids[~is_separator], np.diff(np.flatnonzero(is_separator), prepend=-1) - 1

    def to_bytes(self, ids: Iterable[int] | NDArray[np.integer]) -> bytes:
        """Control ids are not text, and give nothing."""
        return b"".join(map(self._bytes.__getitem__, ids.tolist() if isinstance(ids, np.ndarray) else ids))

    def decode(self, ids: Iterable[int] | NDArray[np.integer]) -> str:
        return self.to_bytes(ids).decode(errors="replace")

    def spell(self, ids: Iterable[int]) -> bytes:
        """Like `to_bytes`, but control ids show by name."""
        return b"".join(CONTROL_NAMES[i].encode() if i < CONTROL_COUNT else self._bytes[i] for i in ids)

    def _find_atoms(self, data: bytes) -> Iterable[tuple[int, int, int]]:
        for match in self._pattern.finditer(data):
            surface, (start, end) = match[0], match.span()
            if surface in self._whole_words and _touches_word(data, start, end):
                continue
            if surface in self._atom_ids:
                yield start, end, self._atom_ids[surface]


def _touches_word(data: bytes, start: int, end: int) -> bool:
    before = data[max(start - 4, 0) : start].decode(errors="replace")[-1:]
    after = data[end : end + 4].decode(errors="replace")[:1]
    return _WORD_CHARACTER.search(before + after) is not None


def _longest_of(surfaces: Iterable[bytes], depth: int = 4) -> bytes:
    """A pattern for the longest of `surfaces`. Grouping by their first bytes spares trying each at every place."""
    if not depth:
        return b"|".join(map(re.escape, sorted(surfaces, key=len, reverse=True)))
    groups = groupby(sorted(surfaces, reverse=True), lambda surface: surface[:1])  # The empty one comes last.
    return b"|".join(
        first and re.escape(first) + b"(?:" + _longest_of((surface[1:] for surface in group), depth - 1) + b")"
        for first, group in groups
    )


def build_tokenizer(
    inventory: Path | None, output: Path, context_length: int, subwords: Sequence[str] = (), learn: int = 0
) -> Report:
    """The first `learn` of `subwords` that are new become atoms too."""
    inventory = inventory or default_inventory()
    listed = read_inventory(inventory)
    # An atom spelled like a byte (`#`, but also `©` or `£`) cannot have an id of its own in this format.
    spellings = set(byte_spellings())
    atoms = [atom for atom in listed if atom.surface not in spellings]
    if len(atoms) > MOST_ATOMS:
        raise UserError(f"{inventory} lists {len(atoms):,} atoms; keep at most {MOST_ATOMS:,}.")
    taken = {*spellings, *CONTROL_NAMES, *(atom.surface for atom in atoms)}
    learned = [Atom(surface, whole_word=False) for surface in subwords if surface not in taken][:learn]
    if len(atoms) + len(learned) > MOST_ATOMS:
        raise UserError(f"There is room for {MOST_ATOMS - len(atoms):,} more atoms; lower --learn.")
    tokenizer = ByteTokenizer(render(atoms + learned, context_length))
    report = {
        "output": str(output),
        "inventory": str(inventory),
        "inventory_sha256": sha256_file(inventory),
        "learned": len(learned),
        **_audit(tokenizer, listed),
    }
    with lock(output):
        require_replaceable(output, TOKENIZER_FILES, "tokenizer")
        _note_new_ids(output, tokenizer)
        with atomic_folder(output) as folder:
            tokenizer.save(folder)
            write_json(folder / REPORT, report)
    return report


def _audit(tokenizer: ByteTokenizer, listed: list[Atom]) -> Report:
    def round_trip(text: str) -> Report:
        ids = tokenizer.encode(text)
        return {"text": text, "ids": ids, "ok": tokenizer.decode(ids) == text}

    left_as_bytes = [atom.surface for atom in listed if len(tokenizer.encode(atom.surface)) > 1]
    return {
        "vocab_size": tokenizer.vocab_size,
        "fingerprint": tokenizer.fingerprint,
        "byte_rows": FIRST_ATOM - CONTROL_COUNT,
        "control_tokens": {name: index for index, name in enumerate(CONTROL_NAMES)},
        "universal_special_surfaces": len(listed),
        "universal_specials_atomic": not left_as_bytes,
        "left_as_bytes": left_as_bytes,
        "byte_id_map": {str(byte): CONTROL_COUNT + byte for byte in range(256)},
        "roundtrip_audits": [round_trip(text) for text in ROUND_TRIPS],
        "fallback_audit": round_trip(UNLISTED),
    }


def _note_new_ids(output: Path, tokenizer: ByteTokenizer) -> None:
    try:
        previous = ByteTokenizer.load(output)
    except UserError:
        return
    if previous.fingerprint != tokenizer.fingerprint:
        warn(f"The ids in {output} change, so pack again. Models made before keep their own tokenizer.")


def learn_subwords(corpora: Sequence[Path], count: int) -> list[str]:
    """Candidate atoms, best first: the characters that take several bytes, then what byte-pair encoding merges."""
    if not corpora:
        raise UserError("There is no corpus to learn from; make one with `bytefalcon sync-data --inbox new/`.")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(WORDS), "isolated")
    alphabet = 128 + count // 2
    trainer = trainers.BpeTrainer(
        vocab_size=2 * (alphabet + count),
        min_frequency=2,
        limit_alphabet=alphabet,
        max_token_length=LONGEST,
        show_progress=False,
    )
    tokenizer.train_from_iterator((text for corpus in corpora for text in _texts(corpus)), trainer)
    numbers = tokenizer.get_vocab()
    return [surface for surface in sorted(numbers, key=numbers.__getitem__) if len(surface.encode()) > 1]


def _texts(corpus: Path) -> Iterator[str]:
    characters = 0
    for record in read_corpus(corpus):
        if UNHELD[0] <= input_key(record) / 2**64 < UNHELD[1]:
            yield from record
            characters += sum(map(len, record))
            if characters >= MOST_CHARACTERS:
                return
