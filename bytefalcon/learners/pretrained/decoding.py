"""Rewriting with a transformers model: greedily, many texts at a time, with drafts. Exports carry this file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers.activations import NewGELUActivation
from transformers.modeling_outputs import CausalLMOutputWithPast

from ...runtime.proposals import HELD_BACK, Pair, Part, Proposal, Propose
from ..decoding import Decoding
from ..drafts import Drafter
from .int8 import is_available, quantize
from .prompts import Prompter
from .spelling import Speller, View, stretches

BATCH_TOKENS, MOST_ROWS = 2048, 128  # Of the prompts in one batch.
PASS_TOKENS = 24  # Up to about this many cost no more than one, as reading the weights takes the time.
SPARE_TOKENS = 24
# transformers has renamed it since 5.17, in what a model takes and in what it gives.
CACHE = "cache" if "cache" in CausalLMOutputWithPast.__dataclass_fields__ else "past_key_values"
UNSPELLED, UNENDED = "the base cannot spell it", "too long for the base"


@dataclass
class Written:
    prompt: list[int]
    limit: int
    drafter: Drafter | None
    ids: list[int] = field(default_factory=list)
    probabilities: list[float] = field(default_factory=list)
    ended: bool = False

    @property
    def done(self) -> bool:
        return self.ended or len(self.ids) >= self.limit

    def ahead_of(self, place: int, width: int) -> list[int]:
        """The tokens from `place` on: those that are known, then a draft."""
        draft = self.drafter.draft(self.ids) if self.drafter and width > len(self.ids) - place else []
        return [*self.ids[place:], *draft][:width]

    def take(self, place: int, read: list[int], tokens: list[int], probabilities: list[float], end: int) -> int:
        """Take the model's tokens for as long as what it `read` led up to them. Returns how much of that held."""
        for at, token in enumerate(tokens):
            if place + at == len(self.ids) and not self.done:
                self.ids.append(token)
                self.probabilities.append(probabilities[at])
                self.ended = token == end
            if self.done or at == len(read) or read[at] != self.ids[place + at]:
                return at
        return len(read)


@dataclass
class Decoder:
    network: Any
    prompter: Prompter
    context: int
    growth: float  # The most tokens that an example's output has for each of its text.

    def propose(self, pairs: Sequence[Pair], decoding: Decoding) -> list[Proposal]:
        speller, rows = self.prompter.speller, {}
        views = [speller.view(text) for _, text in pairs]
        for at, ((instruction, _), view) in enumerate(zip(pairs, views, strict=True)):
            if view and (view.shown or instruction):
                prompt, copy = self.prompter.prompt(instruction, view.shown), self.prompter.output(view.shown)
                usual = round(1.5 * self.growth * len(copy)) + SPARE_TOKENS
                limit = min(decoding.max_new_tokens or usual, self.context - len(prompt))
                rows[at] = Written(prompt, limit, Drafter(copy) if decoding.drafts else None)
        waiting = sorted((row for row in rows.values() if not row.done), key=lambda row: -len(row.prompt))
        while waiting:
            size = min(MOST_ROWS, max(1, BATCH_TOKENS // len(waiting[0].prompt)))
            self.write(waiting[:size])
            del waiting[:size]
        return [
            _proposal(view, rows[at], speller)
            if view and at in rows and rows[at].ended
            else Proposal([Part(text, text, 0.0)], UNENDED if at in rows else "" if view else UNSPELLED)
            for at, ((_, text), view) in enumerate(zip(pairs, views, strict=True))
        ]

    @torch.inference_mode()
    def write(self, rows: list[Written]) -> None:
        """transformers' caches have one position for all rows, so a pass advances by the least that any row held.

        A row that got further reads those tokens again. Drafts widen as the batch empties.
        """
        passes, place, end = _Passes(self.network, self.prompter, [row.prompt for row in rows]), 0, self.prompter.end
        while not all(row.done for row in rows):
            width = max(0, PASS_TOKENS // len(rows) - 1) if passes.can_go_back else 0
            width = min(width, self.context - passes.longest_prompt - place)
            aheads = [row.ahead_of(place, width) if not row.done else [] for row in rows]
            width = max(map(len, aheads))
            aheads = [ahead + [end] * (width - len(ahead)) for ahead in aheads]
            lasts = [row.ids[place - 1 : place] or [end] if place else [] for row in rows]
            logits = passes.read([last + ahead for last, ahead in zip(lasts, aheads, strict=True)], 1 + width)
            logits[..., self.prompter.unwritten] = -torch.inf
            probabilities, tokens = logits.softmax(-1).max(-1)
            checked = zip(rows, aheads, tokens.tolist(), probabilities.tolist(), strict=True)
            held = [row.take(place, ahead, made, sure, end) for row, ahead, made, sure in checked]
            least = min((count for row, count in zip(rows, held, strict=True) if not row.done), default=width)
            passes.go_back(width - least)
            place += 1 + least
            # Dropping rows copies the cache, so it waits until some have finished.
            if 0 < len(kept := [at for at, row in enumerate(rows) if not row.done]) <= 0.85 * len(rows):
                rows = [rows[at] for at in kept]
                passes.keep(kept)


class _Passes:
    """A network with its cache. The first pass reads the prompts too."""

    def __init__(self, network: Any, prompter: Prompter, prompts: list[list[int]]) -> None:
        self._network, self._two_sided = network, prompter.two_sided
        self._cache: Any = None
        self.can_go_back, self.longest_prompt = False, max(map(len, prompts))

        def padded(row: list[int], fill: int) -> list[int]:
            padding = [fill] * (self.longest_prompt - len(row))
            return row + padding if self._two_sided else padding + row

        self._unread = self._tensor([padded(prompt, prompter.end) for prompt in prompts])  # [B, T]
        self._mask = self._tensor([padded([1] * len(prompt), 0) for prompt in prompts])
        if self._two_sided:
            self._encoded = network.get_encoder()(input_ids=self._unread, attention_mask=self._mask)[0]
            self._unread = self._tensor([[prompter.start]] * len(prompts))

    def read(self, rows: list[list[int]], wanted: int) -> Tensor:
        """[B, wanted, V]: the logits after each of the last tokens."""
        ids = self._tensor(rows)
        if not self._two_sided:
            self._mask = torch.cat([self._mask, torch.ones_like(ids)], 1)
        if self._cache is None:
            ids = torch.cat([self._unread, ids], 1)
        if self._two_sided:
            inputs = {"decoder_input_ids": ids, "encoder_outputs": (self._encoded,)}
        else:
            positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            inputs = {"input_ids": ids, "position_ids": positions, "logits_to_keep": wanted}
        result = self._network(**inputs, attention_mask=self._mask, use_cache=True, **{CACHE: self._cache})
        if self._cache is None:
            layers = getattr(result[CACHE], "self_attention_cache", result[CACHE]).layers
            self.can_go_back = all(type(layer) is transformers.DynamicLayer for layer in layers)
        self._cache = result[CACHE]
        return result.logits[:, -wanted:].float()

    def go_back(self, tokens: int) -> None:
        if tokens:
            self._cache.crop(-tokens)
            self._mask = self._mask if self._two_sided else self._mask[:, :-tokens]

    def keep(self, rows: list[int]) -> None:
        self._cache.reorder_cache(kept := self._tensor(rows))
        self._mask = self._mask[kept]
        if self._two_sided:
            self._encoded = self._encoded[kept]

    def _tensor(self, values: Sequence[Any]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._network.device)


def _proposal(view: View, written: Written, speller: Speller) -> Proposal:
    """A part is as sure as the least sure of its tokens. A change has the next token too, which ends it."""
    ends = [len(speller.decode(written.ids[: at + 1])) for at in range(len(written.ids))]
    text, parts, doubt, start = speller.decode(written.ids), [], "", 0
    if "\ufffd" in text and "\ufffd" not in view.shown:  # It wrote part of a character.
        text, doubt = view.shown, HELD_BACK
    shift = len(text) - len(text.lstrip())
    spans = list(zip([0, *ends], ends, written.probabilities, strict=False))
    for old, new, end in stretches(view, text.strip()):
        low, high = start + shift, end + shift + (old != new)
        sure = min((span for first, last, span in spans if first < high and max(last, first + 1) > low), default=1.0)
        parts.append(Part(old, old, 0.5) if new is None else Part(old, new, sure))
        if new is None:
            doubt = doubt or HELD_BACK
        start = end
    return Proposal([Part(view.before, view.before, 1.0), *parts, Part(view.after, view.after, 1.0)], doubt)


def fuse_activations(network: Any) -> Any:
    """transformers spells out the GELU of T5 and GPT-2 in eight passes, for which torch has one kernel."""
    for name, part in list(network.named_modules()):
        if isinstance(part, NewGELUActivation):
            network.set_submodule(name, torch.nn.GELU("tanh"))
    return network


def restore(facts: dict[str, Any], folder: Path) -> Propose:
    config = transformers.AutoConfig.from_pretrained(folder)
    maker = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    network = fuse_activations(maker.from_pretrained(folder, dtype=torch.float32))
    if facts["int8"] and is_available(network):
        quantize(network)
    prompter = Prompter(transformers.AutoTokenizer.from_pretrained(folder), config)
    decoder = Decoder(network, prompter, facts["context"], facts["growth"])
    return lambda pairs: decoder.propose(pairs, Decoding())
