"""Answering the last turn of a conversation. A model that did not learn from any rewrites that turn alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bytefalcon.learners.language import ContinuesText
from bytefalcon.rewriting.rewriter import Rewriter
from bytefalcon.runtime.records import Turn, transcript


@dataclass(frozen=True)
class Conversation:
    rewriter: Rewriter
    instruction: str | None

    def prompt(self, turns: Sequence[Turn]) -> str:
        """As many of the latest exchanges as leave room for an answer."""
        questions = [at for at, turn in enumerate(turns) if turn.role == "User"]
        if not (model := self._conversing_model()):
            return turns[questions[-1]].content
        instruction = model.usage.instruction if self.instruction is None else self.instruction
        text = transcript(turns[questions[-1] :])
        for start in sorted({0, *questions[:-1]}, reverse=True):
            longer = transcript(turns[start:])
            if not model.has_room(instruction, longer):
                break
            text = longer
        return text

    def answer(self, turns: Sequence[Turn], emit: Callable[[str], None]) -> str:
        """A model that converses is heard as it writes. A rewrite comes whole, as only its end shows if it stands."""
        text, heard = self.prompt(turns), []

        def hear(piece: str) -> None:
            heard.append(piece)
            emit(piece)

        model = self._conversing_model()
        if model and self.rewriter.recall([(self.instruction, text)]) == [None]:
            aloud = replace(model, decoding=replace(model.decoding, emit=hear))
            replace(self.rewriter, model=aloud).rewrite(text, self.instruction)
        else:
            hear(self.rewriter.rewrite(text, self.instruction))
        return "".join(heard)

    def _conversing_model(self) -> ContinuesText | None:
        model = self.rewriter.model
        return model if isinstance(model, ContinuesText) and model.usage.converses else None
