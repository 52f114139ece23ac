"""A model of any kind, ready to use. Exports carry this file.

A text goes: remembered answer, chunks, the model's proposal, safeguards, threshold, result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from os import PathLike
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, overload

from bytefalcon.errors import UserError
from bytefalcon.runtime.chunks import Chunker, by_passage
from bytefalcon.runtime.precedents import Precedents
from bytefalcon.runtime.proposals import (
    GREEDY,
    Decoding,
    InferenceConfig,
    Proposal,
    Propose,
    Reviewed,
    Rewrite,
    Sampling,
    Watcher,
)
from bytefalcon.runtime.records import Turn, cell_text, is_missing, transcript, trimmed
from bytefalcon.runtime.safeguards import guard

if TYPE_CHECKING:
    from bytefalcon.learners.base import Model

Pairs = Sequence[tuple[str | None, str]]  # An instruction of None is the commonest in the model's corpus.
# What each was taught, if anything, given that commonest instruction.
Recall = Callable[[Pairs, str], list[str | None]]


@dataclass
class Rewriter:
    """
    >>> rewriter = Rewriter.load()
    >>> rewriter.rewrite("thx, see u tmrw")
    'Thanks, see you tomorrow.'
    """

    model: "Model"
    folder: Path
    min_confidence: float | None = None  # In place of the tuned thresholds. At 0 it always changes; at 1, never.
    sampling: Sampling = GREEDY  # The rest are those of `Decoding`.
    max_new_tokens: int | None = None
    drafts: bool = True
    watch: Watcher | None = None
    emit: Callable[[str], object] | None = None
    memory: Recall | None = None
    safeguards: bool = True

    @classmethod
    def load(cls, path: str | PathLike[str] | None = None, device: str = "auto") -> "Rewriter":
        """Open a model's folder or a run's; by default, the model that commands use in the current folder."""
        from bytefalcon.learners.base import load_model
        from bytefalcon.registry import find_model
        from bytefalcon.rewriting.memory import memory_of

        folder = find_model(None if path is None else Path(path))
        model = load_model(folder)
        model.move_to(device)
        return cls(model, folder, memory=memory_of(folder))

    @classmethod
    def exported(cls, facts: dict[str, Any], propose: Propose) -> "Rewriter":
        """Inside an export. `facts` is the `bytefalcon` entry of its config.json."""
        model: Any = SimpleNamespace(usage=InferenceConfig(**facts["usage"]), any_length=facts["any_length"])
        model.propose = lambda pairs, decoding: propose(pairs)
        model.precedents = facts["precedents"] and Precedents.from_json(facts["precedents"])
        taught = {(instruction, trimmed(text)): output for instruction, text, output in facts["examples"]}
        taught |= {(instruction, text): output for instruction, text, output in facts["examples"]}

        def recall(pairs: Pairs, usual: str) -> list[str | None]:
            def output(instructions: list[str], text: str) -> str | None:
                prompts = (
                    (instruction, spelling) for spelling in (text, trimmed(text)) for instruction in instructions
                )
                return next((taught[prompt] for prompt in prompts if prompt in taught), None)

            return [output([usual, ""] if instruction is None else [instruction], text) for instruction, text in pairs]

        return cls(model, Path(), memory=recall)

    @property
    def usage(self) -> InferenceConfig:
        return self.model.usage

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.sampling, self.max_new_tokens, self.drafts, self.watch, self.emit)

    @overload
    def rewrite(self, text: str, instruction: str | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def rewrite(self, text: Iterable[str], instruction: str | None = None) -> list[str]: ...
    @overload
    def rewrite(self, text: Any, instruction: str | None = None) -> Any: ...
    def rewrite(self, text: Any, instruction: str | None = None) -> Any:
        """One text or many. The instruction defaults to the commonest in the model's corpus.

        None and NaN come back as they are, and a number is read as its text, so this can map a column of a table.
        """
        many = isinstance(text, Iterable) and not isinstance(text, str)
        cells = list(text) if many else [text]
        results = iter(self.rewrite_pairs([(instruction, cell_text(cell)) for cell in cells if not is_missing(cell)]))
        rewritten = [cell if is_missing(cell) else next(results).text for cell in cells]
        return rewritten if many else rewritten[0]

    def review(self, texts: Iterable[str], instruction: str | None = None) -> list[Reviewed]:
        """Each text's rewrite, with its confidence and the reason to look at it, if there is one."""
        return self.review_pairs([(instruction, text) for text in ([texts] if isinstance(texts, str) else texts)])

    def rewrite_pairs(self, pairs: Pairs, min_confidence: float | None = None) -> list[Rewrite]:
        """The text and confidence for each (instruction, text)."""
        return [Rewrite(text, confidence) for text, confidence, _ in self.review_pairs(pairs, min_confidence)]

    def review_pairs(self, pairs: Pairs, min_confidence: float | None = None) -> list[Reviewed]:
        """The same, each with the reason to look at it, if there is one."""
        distinct = list(dict.fromkeys((instruction, text) for instruction, text in pairs))
        if len(distinct) < len(pairs) and not self.sampling.temperature:
            results = dict(zip(distinct, self.review_pairs(distinct, min_confidence), strict=True))
            return [results[instruction, text] for instruction, text in pairs]
        taught = self.recall(pairs, min_confidence)
        new = [pair for pair, output in zip(pairs, taught, strict=True) if output is None]
        made = iter(self._untaught(new, min_confidence))
        return [next(made) if output is None else Reviewed(output, 1.0, "") for output in taught]

    def _untaught(self, pairs: Pairs, min_confidence: float | None) -> list[Reviewed]:
        """The model's results. A text that was not taught whole may still have a line that was."""
        results = self.decide(pairs, self.propose(pairs), min_confidence)
        if not self.memory or self.usage.converses:
            return results
        layouts = {at: self._lines(text) for at, (_, text) in enumerate(pairs)}
        lines = [(at, line) for at, parts in layouts.items() if len(parts) > 1 for line in parts[::2] if line.strip()]
        taught = self.recall([(pairs[at][0], line) for at, line in lines], min_confidence) if lines else []
        for at in {at for (at, _), output in zip(lines, taught, strict=True) if output is not None}:
            results[at] = self._by_line(pairs[at][0], layouts[at], results[at], min_confidence)
        return results

    def _lines(self, text: str) -> list[str]:
        """As `layout`, but the indent of a lone line is a gap too."""
        parts = self.layout(text)
        return ["", indent, text[len(indent) :]] if len(parts) == 1 and (indent := _indent(text)) else parts

    def _by_line(self, instruction: str | None, parts: list[str], whole: Reviewed, bar: float | None) -> Reviewed:
        """The model's result for the `whole` text shows whether the first indent is to stay."""
        lines = [line for line in parts[::2] if line.strip()]
        results = dict(zip(lines, self.review_pairs([(instruction, line) for line in lines], bar), strict=True))
        texts = [results[part].text if part in results else part for part in parts]
        if not parts[0]:
            texts[1] = _indent(whole.text)
        review = next((result.review for result in results.values() if result.review), "")
        return Reviewed("".join(texts), prod(result.confidence for result in results.values()), review)

    def recall(self, pairs: Pairs, min_confidence: float | None = None) -> list[str | None]:
        """Nothing is recalled for one who asks for a random draw, or for no change at all."""
        never = (self.min_confidence if min_confidence is None else min_confidence) == 1
        if not self.memory or never or self.sampling.temperature:
            return [None] * len(pairs)
        return self.memory(pairs, self.usage.instruction)

    def propose(self, pairs: Pairs) -> list[Proposal]:
        self.require_pairs()
        filled = [(self.usage.instruction if instruction is None else instruction, text) for instruction, text in pairs]
        layout = partial(Chunker.of(self.usage).layout, any_length=self.model.any_length)
        return by_passage(filled, layout, lambda passages: self.model.propose(passages, self.decoding))

    def decide(
        self, pairs: Pairs, proposals: Sequence[Proposal], min_confidence: float | None = None
    ) -> list[Reviewed]:
        bars = (self.threshold(instruction) if min_confidence is None else min_confidence for instruction, _ in pairs)
        return [
            self.usage.reviewed(self.guarded(proposal, bar), bar) for proposal, bar in zip(proposals, bars, strict=True)
        ]

    def guarded(self, proposal: Proposal, threshold: float) -> Proposal:
        precedents = self.model.precedents
        return guard(proposal, threshold, precedents) if precedents and self.safeguards else proposal

    def why_unchanged(self, pairs: Pairs) -> str:
        """For texts that all came back as they were."""
        if self.min_confidence is None and min(self.threshold(instruction) for instruction, _ in pairs) == 1:
            return "its changes did more harm than good on the held-out records, so it makes none"
        proposals = self.propose(pairs)
        if any(each.at(self.threshold(pair[0])).text != pair[1] for each, pair in zip(proposals, pairs, strict=True)):
            return "its changes are of sorts that the examples never make; --no-safeguards allows them"
        if any(part.old != part.new for each in proposals for part in each.parts):
            return "it is not sure enough of its changes; a lower --min-confidence makes them"
        return next((each.doubt for each in proposals if each.doubt), "it finds nothing to change")

    def threshold(self, instruction: str | None = None) -> float:
        return self.usage.threshold(instruction) if self.min_confidence is None else self.min_confidence

    def layout(self, text: str) -> list[str]:
        """The passages that a text is rewritten in, with the untouched gaps between them at odd positions."""
        return Chunker.of(self.usage).layout(text, self.model.any_length)

    def require_pairs(self) -> None:
        if self.usage.only_continues:
            raise UserError(
                f"{self.folder} has seen only plain text, so it can only `generate`; "
                "teach it examples with `bytefalcon cycle --inbox DIR --from` that folder."
            )

    def text_to_answer(self, instruction: str | None, turns: Sequence[Turn]) -> str:
        """As many of the latest exchanges as leave room for an answer. A model that rewrites gets the last question."""
        questions = [at for at, turn in enumerate(turns) if turn.role == "User"]
        if not self.usage.converses:
            return turns[questions[-1]].content
        text = transcript(turns[questions[-1] :])
        for start in sorted({0, *questions[:-1]}, reverse=True):
            longer = transcript(turns[start:])
            if not self.model.has_room(self.usage.instruction if instruction is None else instruction, longer):
                break
            text = longer
        return text

    def answer(self, instruction: str | None, turns: Sequence[Turn], emit: Callable[[str], None]) -> str:
        """A model that converses is heard as it writes. A rewrite comes whole, as only its end shows if it stands."""
        text, heard = self.text_to_answer(instruction, turns), []

        def hear(piece: str) -> None:
            heard.append(piece)
            emit(piece)

        if self.usage.converses and self.recall([(instruction, text)]) == [None]:
            replace(self, emit=hear).rewrite(text, instruction)
        else:
            hear(self.rewrite(text, instruction))
        return "".join(heard)


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]
