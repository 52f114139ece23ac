"""Answering the last turn of a conversation."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bytefalcon.corpus.records import Turn, transcript
from bytefalcon.data.framing import prompt_ids
from bytefalcon.inference.continuation import streaming
from bytefalcon.inference.rewriter import Rewriter


def text_to_answer(rewriter: Rewriter, instruction: str | None, turns: Sequence[Turn]) -> str:
    """As many of the latest exchanges as leave room for an answer. A model that rewrites gets the last question."""
    model, questions = rewriter.model, [at for at, turn in enumerate(turns) if turn.role == "User"]
    if not model.usage.converses:
        return turns[questions[-1]].content
    context = model.config.max_position_embeddings
    room = context - min(model.usage.longest_output + 1, context // 2)
    room -= len(prompt_ids(model.tokenizer, model.usage.instruction if instruction is None else instruction, "", False))
    text = transcript(turns[questions[-1] :])
    for start in sorted({0, *questions[:-1]}, reverse=True):
        if len(model.tokenizer.encode(longer := transcript(turns[start:]))) > room:
            break
        text = longer
    return text


def answer(rewriter: Rewriter, instruction: str | None, turns: Sequence[Turn], emit: Callable[[str], None]) -> str:
    """A model that converses is heard as it writes. A rewrite comes whole, as only its end shows if it stands."""
    text = text_to_answer(rewriter, instruction, turns)
    if not rewriter.model.usage.converses:
        emit(reply := rewriter.rewrite(text, instruction))
        return reply
    heard: list[str] = []

    def hear(piece: str) -> None:
        heard.append(piece)
        emit(piece)

    with streaming(rewriter, hear) as watch:
        replace(rewriter, watch=watch).rewrite(text, instruction)
    return "".join(heard)
