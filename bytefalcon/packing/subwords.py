"""Learning atoms from a corpus: its commonest stretches of characters."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

from bytefalcon.corpus.jsonl import read_corpus
from bytefalcon.errors import UserError
from bytefalcon.packing.pack import text_key

MOST_CHARACTERS = 20_000_000  # From one corpus, which is in hashed order, so its start is a fair sample.
LONGEST = 24
WORDS = r" ?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+|\s+"  # No atom reaches across two of these.
UNHELD = 0.1, 0.8  # Validation takes the lowest keys and a test split the highest. These are neither, as a rule.


def learn_subwords(corpora: Sequence[Path], count: int) -> list[str]:
    """Candidates, best first: the characters that take several bytes, then what byte-pair encoding merges."""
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
        if UNHELD[0] <= text_key(record.text or record.instruction) / 2**64 < UNHELD[1]:
            yield from record
            characters += sum(map(len, record))
            if characters >= MOST_CHARACTERS:
                return
