"""Rewriting with an exported model, whatever engine runs it. This file is copied into each export."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from bytefalcon.data.edits.vocabulary import Vocabulary
from bytefalcon.inference.chunks import Chunker, Pair, by_passage
from bytefalcon.inference.drafts import Continuation, Drafter, usual_limit
from bytefalcon.inference.editing import Run, edit
from bytefalcon.inference.proposals import Part, Proposal, Rewrite
from bytefalcon.model.usage import InferenceConfig
from bytefalcon.packing.ids import CONTROL_COUNT, EOS, framed


class Standalone:
    def __init__(self, facts: dict[str, Any], run: Run) -> None:
        """`facts` is the `bytefalcon` entry of config.json. `run` gives the network's outputs for its inputs."""
        self._shape, self._usage, self._run = facts["shape"], InferenceConfig(**facts["usage"]), run
        self._vocabulary = Vocabulary.from_json(facts["edits"]) if "edits" in facts else None
        self._tokenizer = Tokenizer.from_str(facts["tokenizer"])
        self._tokenizer.encode_special_tokens = True  # `<eos>` in a text stays text.

    def rewrite(self, texts: str | Sequence[str], instruction: str | None = None) -> str | list[str]:
        results = self.rewrite_pairs([(instruction, text) for text in ([texts] if isinstance(texts, str) else texts)])
        return results[0].text if isinstance(texts, str) else [result.text for result in results]

    def rewrite_pairs(
        self, pairs: Sequence[tuple[str | None, str]], min_confidence: float | None = None
    ) -> list[Rewrite]:
        usage, chunker = self._usage, Chunker.of(self._usage)
        filled = [(usage.instruction if instruction is None else instruction, text) for instruction, text in pairs]
        proposals = by_passage(filled, lambda text: chunker.layout(text, self._vocabulary is not None), self._propose)
        tuned = (usage.threshold(instruction) for instruction, _ in filled)
        return [each.at(next(tuned) if min_confidence is None else min_confidence) for each in proposals]

    def _propose(self, pairs: list[Pair]) -> list[Proposal]:
        if self._vocabulary is not None:
            return edit(self._run, self._vocabulary, self._shape["window_size"], pairs)
        return [Proposal([self._write(instruction, text)]) for instruction, text in pairs]

    def _write(self, instruction: str, text: str) -> Part:
        """With no cache, each pass reads everything again. Drafts keep the passes few."""
        source = self._tokenizer.encode(text).ids
        prompt = framed(self._tokenizer.encode(instruction).ids, source)
        room = self._shape["max_position_embeddings"] - len(prompt)
        written = Continuation(min(room, usual_limit(len(prompt), self._usage.longest_output)), Drafter([*source, EOS]))
        while not written.done:
            draft = written.draft(len(source) + 1)
            (logits,) = self._run({"input_ids": np.array([prompt + written.ids + draft], np.int64)})
            latest = logits[0, -1 - len(draft) :]
            probs = np.exp(latest - latest.max(axis=1, keepdims=True))
            probs /= probs.sum(axis=1, keepdims=True)
            probs[:, :EOS] = probs[:, EOS + 1 : CONTROL_COUNT] = -1
            written.take(draft, probs.argmax(axis=1).tolist(), probs.max(axis=1).tolist())
        return (
            Part(text, self._tokenizer.decode(written.ids), written.confidence)
            if written.ended
            else Part(text, text, 0.0)
        )
