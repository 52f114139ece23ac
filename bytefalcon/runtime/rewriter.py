"""A model of any kind, ready to use.

A text goes: remembered answer, chunks, the model's proposal, safeguards, threshold, result.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, overload

from .changes import changes_of, taught_changes
from .chunks import Chunker, by_passage
from .differences import differences
from .habits import Habits
from .novelty import Novelty
from .precedents import Precedents
from .proposals import UNFAMILIAR, InferenceConfig, Pair, Proposal, Rewrite, Verdict
from .records import cell_text, is_missing
from .results import Reviewed
from .safeguards import guard
from .whole_edits import keeping_habits, with_moves_whole

Pairs = Sequence[tuple[str | None, str]]  # An instruction of None is the commonest in the model's corpus.
# What each was taught, if anything, given that commonest instruction.
Recall = Callable[[Pairs, str], list[str | None]]


class Proposer(Protocol):
    """All that a rewriter needs of a model."""

    usage: InferenceConfig
    precedents: Precedents | None
    habits: Habits | None
    novelty: Novelty | None

    @property
    def any_length(self) -> bool: ...

    @property
    def is_repeatable(self) -> bool: ...

    def propose(self, pairs: list[Pair]) -> list[Proposal]: ...


@dataclass
class BaseRewriter:
    model: Proposer
    min_confidence: float | None = None  # In place of the tuned thresholds. At 0 it always changes; at 1, never.
    memory: Recall | None = None
    safeguards: bool = True

    @property
    def usage(self) -> InferenceConfig:
        return self.model.usage

    @overload
    def rewrite(self, text: str, instruction: str | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def rewrite(self, text: Iterable[str], instruction: str | None = None) -> list[str]: ...
    @overload
    def rewrite(self, text: Any, instruction: str | None = None) -> Any: ...
    def rewrite(self, text: Any, instruction: str | None = None) -> Any:
        """One text or many. The instruction defaults to the commonest in the model's corpus.

        None and NaN come back as they are, and a number is read as its text, so a whole column of a table will do.
        """
        if isinstance(text, Iterable) and not isinstance(text, str):
            return [result.text for result in self.review(text, instruction)]
        return self.review([text], instruction)[0].text

    def review(self, texts: Iterable[Any], instruction: str | None = None) -> list[Reviewed]:
        """Each text's rewrite, with its confidence, the reason to look at it if there is one, and its `changes`.

        Cells are read as `rewrite` reads them, so a missing value is its own result.
        """
        cells = [texts] if isinstance(texts, str) else list(texts)
        results = iter(self.review_pairs([(instruction, cell_text(cell)) for cell in cells if not is_missing(cell)]))
        return [Reviewed(cell, 1.0, "") if is_missing(cell) else next(results) for cell in cells]

    def rewrite_pairs(self, pairs: Pairs, min_confidence: float | None = None) -> list[Rewrite]:
        """The text and confidence for each (instruction, text)."""
        return [Rewrite(text, confidence) for text, confidence, _ in self.review_pairs(pairs, min_confidence)]

    def review_pairs(self, pairs: Pairs, min_confidence: float | None = None) -> list[Reviewed]:
        """The same, each with the reason to look at it, if there is one."""
        distinct = list(dict.fromkeys((instruction, text) for instruction, text in pairs))
        if len(distinct) < len(pairs) and self.model.is_repeatable:
            results = dict(zip(distinct, self.review_pairs(distinct, min_confidence), strict=True))
            return [results[instruction, text] for instruction, text in pairs]
        taught = self.recall(pairs, min_confidence)
        new = [pair for pair, output in zip(pairs, taught, strict=True) if output is None]
        made = iter(self._untaught(new, min_confidence))
        return [
            next(made) if output is None else _taught(text, output)
            for (_, text), output in zip(pairs, taught, strict=True)
        ]

    def _untaught(self, pairs: Pairs, min_confidence: float | None) -> list[Reviewed]:
        """The model's results. A text that was not taught whole may still have a line that was."""
        results = self.decide(pairs, self.propose(pairs), min_confidence)
        if not self.memory or self.usage.converses:
            return results
        chunker = Chunker.of(self.usage)
        layouts = {at: self._lines(text, chunker) for at, (_, text) in enumerate(pairs)}
        lines = [(at, line) for at, parts in layouts.items() if len(parts) > 1 for line in parts[::2] if line.strip()]
        taught = self.recall([(pairs[at][0], line) for at, line in lines], min_confidence) if lines else []
        for at in {at for (at, _), output in zip(lines, taught, strict=True) if output is not None}:
            results[at] = self._by_line(pairs[at][0], layouts[at], results[at], min_confidence)
        return results

    def _lines(self, text: str, chunker: Chunker) -> list[str]:
        """As `layout`, but the indent of a lone line is a gap too."""
        parts = chunker.layout(text, self.model.any_length)
        return ["", indent, text[len(indent) :]] if len(parts) == 1 and (indent := _indent(text)) else parts

    def _by_line(self, instruction: str | None, parts: list[str], whole: Reviewed, bar: float | None) -> Reviewed:
        """The model's result for the `whole` text shows whether the first indent is to stay."""
        lines = [line for line in parts[::2] if line.strip()]
        made = dict(zip(lines, self.review_pairs([(instruction, line) for line in lines], bar), strict=True))
        results = [made[part] if part in made else Reviewed(part, 1.0, "") for part in parts]
        if not parts[0]:
            results[1] = _taught(parts[1], _indent(whole.text))
        return Reviewed.joined(parts, results)

    def recall(self, pairs: Pairs, min_confidence: float | None = None) -> list[str | None]:
        """Nothing is recalled for one who asks for a random draw, or for no change at all."""
        never = (self.min_confidence if min_confidence is None else min_confidence) == 1
        if not self.memory or never or not self.model.is_repeatable:
            return [None] * len(pairs)
        return self.memory(pairs, self.usage.instruction)

    def propose(self, pairs: Pairs) -> list[Proposal]:
        filled = [(self.usage.instruction if instruction is None else instruction, text) for instruction, text in pairs]
        layout = partial(Chunker.of(self.usage).layout, any_length=self.model.any_length)
        return by_passage(filled, layout, self.model.propose)

    def decide(
        self, pairs: Pairs, proposals: Sequence[Proposal], min_confidence: float | None = None
    ) -> list[Reviewed]:
        bars = (self.threshold(instruction) if min_confidence is None else min_confidence for instruction, _ in pairs)
        return [self._judged(proposal, bar) for proposal, bar in zip(proposals, bars, strict=True)]

    def _judged(self, proposal: Proposal, threshold: float) -> Reviewed:
        """A passage at a time, as the model was calibrated on passages."""
        if passages := proposal.passages:
            results = [
                self._judged(own, threshold) if own.text.strip() else Reviewed(own.text, 1.0, "") for own in passages
            ]
            return Reviewed.joined([own.text for own in passages], results)
        proposal = self.guarded(proposal, threshold)
        verdict = self.usage.reviewed(proposal, threshold)
        habits = self.model.habits if self.safeguards else None
        return Reviewed.of(verdict, partial(changes_of, proposal, threshold, self.usage, habits, verdict.review))

    def guarded(self, proposal: Proposal, threshold: float) -> Proposal:
        """What is new in a row is the most telling reason to look at it, unless a change was held back."""
        if proposal.passages:
            return Proposal.joined([self.guarded(passage, threshold) for passage in proposal.passages])
        proposal = with_moves_whole(proposal)
        if not self.safeguards:
            return proposal
        precedents, habits, novelty = self.model.precedents, self.model.habits, self.model.novelty
        if precedents:
            proposal = guard(proposal, threshold, precedents)
        if habits:
            proposal = keeping_habits(proposal, threshold, habits)
        if proposal.doubt not in ("", UNFAMILIAR):
            return proposal
        text, result = proposal.text, "".join([part.at(threshold) for part in proposal.parts])
        doubts = (habits.doubt(own, text) for own in differences(text, result)) if habits else ()
        reason = next(filter(None, doubts), "") or (novelty.doubt(text, result) if novelty else "")
        return replace(proposal, doubt=reason) if reason else proposal

    def why_unchanged(self, pairs: Pairs) -> str:
        """For texts that all came back as they were."""
        if self.min_confidence is None and min(self.threshold(instruction) for instruction, _ in pairs) == 1:
            return "its changes did more harm than good on the held-out records, so it makes none"
        proposals = self.propose(pairs)
        made = zip(proposals, pairs, strict=True)
        if any(proposal.at(self.threshold(instruction)).text != text for proposal, (instruction, text) in made):
            return "its changes are of sorts that the examples never make; --no-safeguards allows them"
        if any(part.old != part.new for proposal in proposals for part in proposal.parts):
            return "it is not sure enough of its changes; a lower --min-confidence makes them"
        return next((proposal.doubt for proposal in proposals if proposal.doubt), "it finds nothing to change")

    def threshold(self, instruction: str | None = None) -> float:
        return self.usage.threshold(instruction) if self.min_confidence is None else self.min_confidence

    def layout(self, text: str) -> list[str]:
        """The passages that a text is rewritten in, with the untouched gaps between them at odd positions."""
        return Chunker.of(self.usage).layout(text, self.model.any_length)


def _taught(text: str, output: str) -> Reviewed:
    return Reviewed.of(Verdict(output, 1.0, ""), partial(taught_changes, text, output))


def _indent(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]
