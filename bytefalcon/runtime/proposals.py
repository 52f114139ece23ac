"""What a model proposes for a text, and how that becomes a result with a confidence."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import mul
from statistics import median
from typing import Any, NamedTuple, Protocol

from .records import Record, stable_hash
from .shapes import layout, shape

Pair = tuple[str, str]  # Instruction and text.
UNSURE, HELD_BACK, UNFAMILIAR = "unsure", "a likely change was held back", "unlike the examples"
NOVEL = UNFAMILIAR, "no example", "every example"  # How the reasons begin that are about something new in a text.
UNTAUGHT = "no example has this value, which many rows have"  # It holds whichever model answers the row.
LIKELY_TYPO = "it is likely a typo of this value, which many rows have"  # No other model need then be asked.
MOST_INSTRUCTIONS = 200
CERTAIN = 1e-5  # No probability is taken to be nearer than this to 0 or 1.


class Part(NamedTuple):
    old: str
    new: str
    confidence: float  # The probability of the least sure choice behind it.

    def at(self, min_confidence: float) -> str:
        return self.new if self.confidence > min_confidence or min_confidence == 0 else self.old


class Rewrite(NamedTuple):
    text: str
    confidence: float  # That the text is exactly right, if a cycle calibrated the model; else as `Proposal.reviewed`.


class Verdict(NamedTuple):
    text: str
    confidence: float
    review: str  # Why a person should look at it. Empty if there is no need.


class Held(NamedTuple):
    """A change that a safeguard took out of a proposal."""

    start: int
    part: Part
    reason: str


@dataclass(frozen=True)
class Proposal:
    """What a model would do to a text, before a confidence threshold decides what is done."""

    parts: list[Part]  # Their `old` sides, joined, are the text. Each change stands or falls alone.
    doubt: str = ""  # Why the model itself would have a person look at the result.
    held: tuple[Held, ...] = ()
    passages: tuple["Proposal", ...] = ()  # If it is of several: theirs, with those of the gaps between them.

    @classmethod
    def joined(cls, passages: Sequence["Proposal"]) -> "Proposal":
        doubt = next((passage.doubt for passage in passages if passage.doubt), "")
        return cls([part for passage in passages for part in passage.parts], doubt, passages=tuple(passages))

    @classmethod
    def of_pieces(cls, parts: Sequence[Part]) -> "Proposal":
        """From parts of a text that was `split`, which put a space first. It goes, even if the first words do."""
        first, taken = parts[0], 1
        while not first.new and taken < len(parts):
            after, taken = parts[taken], taken + 1
            sure = first.confidence if after.old == after.new else min(first.confidence, after.confidence)
            first = Part(first.old + after.old, after.new, sure)
        return cls([Part(first.old.removeprefix(" "), first.new.removeprefix(" "), first.confidence), *parts[taken:]])

    @property
    def text(self) -> str:
        return "".join([part.old for part in self.parts])

    @property
    def is_declined(self) -> bool:
        """Whether the model has no answer, which is not the same as answering that the text is right."""
        return bool(self.doubt) and all(part.old == part.new and not part.confidence for part in self.parts)

    def at(self, min_confidence: float) -> Rewrite:
        return Rewrite(*self.reviewed(min_confidence)[:2])

    def reviewed(self, min_confidence: float) -> Verdict:
        """With the confidence of its least sure change. With none: of the surest one held back, or of keeping all."""
        text, kept, made, held = [], 1.0, list[float](), list[float]()
        for old, new, confidence in self.parts:
            stands = confidence > min_confidence or min_confidence == 0
            text.append(new if stands else old)
            if old == new:
                kept = min(kept, confidence)
            else:
                (made if stands else held).append(confidence)
        review = HELD_BACK if held and max(held) > 0.5 else UNSURE if min([kept, *made]) < 0.5 else ""
        return Verdict("".join(text), min(made) if made else max(held) if held else kept, self.doubt or review)

    def evidence(self, min_confidence: float) -> list[float]:
        """What a calibration weighs: a one, the log-odds of all its choices and of the least sure, and two signs."""
        every, least, changed = 1.0, 1.0, False
        for part in self.parts:
            made = part.at(min_confidence)
            # A change that is held back was still the model's choice, so keeping was no likelier than it.
            sure = part.confidence if made == part.new else min(part.confidence, 1 - part.confidence)
            every, least, changed = every * sure, min(least, sure), changed or made != part.old
        return [1.0, log_odds(every), log_odds(least), not changed, bool(self.doubt)]


class ProposesForText(Protocol):
    def propose(self, text: str) -> Proposal: ...


def propose_by_instruction(learned: Mapping[str, ProposesForText], pairs: list[Pair]) -> list[Proposal]:
    """An instruction with nothing of its own gets the first entry, which is the commonest instruction's."""
    usual = next(iter(learned.values()))
    return [learned.get(instruction, usual).propose(text) for instruction, text in pairs]


def proof_key(text: str) -> int:
    return stable_hash(layout(shape(text)))


def chance(weights: Sequence[float], evidence: Sequence[float]) -> float:
    return 0.5 + math.tanh(sum(map(mul, weights, evidence)) / 2) / 2


def log_odds(probability: float) -> float:
    return math.log((probability + CERTAIN) / (1 - probability + CERTAIN))


@dataclass
class InferenceConfig:
    """What learning found out about how to use a model. It is stored as `usage.json`."""

    step: int = 0
    instruction: str = ""  # The corpus's commonest.
    instructions: list[int] = field(default_factory=list)  # Hashes of all its instructions, if they are few.
    multiline: bool = True  # Whether it reads a text across its line breaks.
    usual_text: int = 0  # In characters, as is the next.
    longest_text: int = 0
    longest_output: int = 0  # In tokens.
    min_confidence: float = 0.0  # A change is made only above this,
    thresholds: dict[str, float] = field(default_factory=dict)  # or above its instruction's own.
    calibration: list[float] = field(default_factory=list)  # A weight for each of `Proposal.evidence`.
    review_below: float = 0.5  # A result with less calibrated confidence wants a look.
    proven: list[int] = field(default_factory=list)  # Unless its text is laid out like these, which were always right.
    change_calibration: list[float] = field(default_factory=list)  # The weights and the bar again, for single changes.
    change_review_below: float = 0.5
    by_sentence: bool = False  # Whether it learned long records a sentence at a time.
    converses: bool = False  # Whether it learned from conversations of several turns.
    knows_text: bool = False  # Whether it was trained on plain text,
    knows_pairs: bool = False  # and on pairs.

    @property
    def only_continues(self) -> bool:
        return self.knows_text and not self.knows_pairs

    def note_texts(self, records: Sequence[Record]) -> None:
        """Keep what the texts of a sample are like, so that longer ones can be cut to match."""
        lengths = [len(record.text.strip()) for record in records]
        self.usual_text, self.longest_text = int(median(lengths)), max(lengths)
        known = {stable_hash(record.instruction) for record in records}
        self.instructions = sorted(known) if len(known) <= MOST_INSTRUCTIONS else []
        breaks = [(record.text.strip().count("\n"), record.output.strip().count("\n")) for record in records]
        several, rejoined = sum(text > 0 for text, _ in breaks), sum(text > output for text, output in breaks)
        self.multiline = 2 * several > len(records) or 10 * rejoined > len(records)

    def calibrated_like(self, other: "InferenceConfig") -> "InferenceConfig":
        names = "min_confidence", "calibration", "review_below", "proven", "change_calibration", "change_review_below"
        return replace(self, **{name: getattr(other, name) for name in names})

    def reviewed(self, proposal: Proposal, min_confidence: float) -> Verdict:
        """With the chance that the text which is returned is exactly right."""
        result = proposal.reviewed(min_confidence)
        if not self.calibration:
            return result
        confidence = chance(self.calibration, proposal.evidence(min_confidence))
        if proposal.doubt.startswith(NOVEL):  # Held-out records say little of such texts.
            confidence = min(confidence, 0.5)
        if proposal.is_declined:
            confidence = 0.0
        is_unsure = confidence < self.review_below and (result.review or not self._is_proven(proposal))
        return Verdict(result.text, confidence, proposal.doubt or ((result.review or UNSURE) if is_unsure else ""))

    def _is_proven(self, proposal: Proposal) -> bool:
        return bool(self.proven) and proof_key(proposal.text) in self.proven

    def knows(self, instruction: str) -> bool:
        """Where there is no list, all but the stock system prompt of chat clients are taken to be known."""
        if self.instructions:
            return stable_hash(instruction) in self.instructions
        return instruction == self.instruction or not instruction.casefold().startswith("you are a helpful")

    def threshold(self, instruction: str | None = None) -> float:
        """In a conversation, saying the question back is no safe answer."""
        tuned = self.thresholds.get(self.instruction if instruction is None else instruction, self.min_confidence)
        return 0.0 if self.converses else tuned


Propose = Callable[[list[Pair]], list[Proposal]]
RunNetwork = Callable[[dict[str, Any]], Sequence[Any]]  # A network's `forward` on NumPy arrays, by any engine.
