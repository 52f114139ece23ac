"""The routes that OpenAI's clients call. A rewrite is always greedy, so sampling fields are ignored."""

import asyncio
import json
import math
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from aiohttp import web

from bytefalcon.console import some
from bytefalcon.files import Report
from bytefalcon.formats.columns import Chat
from bytefalcon.formats.problems import Problem
from bytefalcon.rewriting.chat import Conversation
from bytefalcon.serving.batcher import Batcher
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.requests import Body, Refused, Texts, failure, listed, read_body

MODEL = "bytefalcon"
PLAIN_TEXT = {"type": "text"}
FIRST_PASSAGES, MOST_PASSAGES = 16, 512  # At once, in a stream.
STOCK_LIMIT = 256  # Clients send this or more unasked, and mean tokens far longer than our bytes.


Limit = Annotated[float, msgspec.Meta(ge=1, le=2**31)]


class OpenAIBody(Body, kw_only=True):
    model: Any = None  # A task's name chooses that task, for clients that can send no field of their own.
    stream: bool | None = None

    def refuse(self, **plain: object) -> None:
        """Any of these fields that asks for more than its plain value does."""
        for name, value in plain.items():
            if getattr(self, name) not in (None, value):
                raise Refused(f"`{name}` is not supported; leave it out.")


class CompletionBody(OpenAIBody, kw_only=True):
    stream_options: dict[str, Any] | None = None
    max_completion_tokens: Limit | None = None
    max_tokens: Limit | None = None
    n: Any = None
    stop: Any = None
    tools: Any = None
    response_format: Any = None
    echo: Any = None
    suffix: Any = None


class ChatBody(CompletionBody, kw_only=True):
    messages: Any = None


class PromptBody(CompletionBody, kw_only=True):
    prompt: Texts
    instruction: str | None = None


@dataclass
class Answer:
    """One choice, as it grows. Tokens are counted as bytes."""

    limit: float
    text: str = ""
    size: int = 0
    finish_reason: str = "stop"

    @classmethod
    def within(cls, tokens: float | None) -> "Answer":
        return cls(tokens if tokens and tokens < STOCK_LIMIT else math.inf)

    def add(self, piece: str) -> str:
        """Returns the part of `piece` that fits, which never ends inside a character."""
        if self.size + len(piece.encode()) > self.limit:
            piece, self.finish_reason = piece.encode()[: int(self.limit) - self.size].decode(errors="ignore"), "length"
        self.text, self.size = self.text + piece, self.size + len(piece.encode())
        return piece


@dataclass
class Exchange:
    batcher: Batcher
    body: CompletionBody
    chat: bool
    instruction: str | None
    prompts: list[str]
    begun: bool = False
    head: Report = field(init=False)
    answers: list[Answer] = field(init=False)

    def __post_init__(self) -> None:
        self.body.refuse(n=1, stop=[], tools=[], response_format=PLAIN_TEXT, echo=False, suffix="")
        self.answers = [Answer.within(self.body.max_completion_tokens or self.body.max_tokens) for _ in self.prompts]
        chat_kind = "chat.completion.chunk" if self.body.stream else "chat.completion"
        kind, prefix = (chat_kind, "chatcmpl") if self.chat else ("text_completion", "cmpl")
        name = f"{prefix}-{uuid.uuid4().hex}"
        self.head = {"id": name, "object": kind, "created": int(time.time()), "model": MODEL}

    def choice(self, index: int, text: str, finish_reason: str | None) -> Report:
        role, self.begun = {} if self.begun else {"role": "assistant"}, True  # Clients add up a stream's fields.
        said = {"delta" if self.body.stream else "message": {**role, "content": text}}
        return {
            "index": index,
            **(said if self.chat else {"text": text}),
            "logprobs": None,
            "finish_reason": finish_reason,
        }

    def usage(self) -> Report:
        read, written = sum(len(prompt.encode()) for prompt in self.prompts), sum(a.size for a in self.answers)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


async def batcher_for(batchers: Batchers, body: OpenAIBody) -> Batcher:
    """Clients name models of their own unasked, so a `model` that is no task's name means the usual one."""
    may_name_one = body.task is None and body.model not in (None, MODEL)
    names_one = may_name_one and any(task.name == body.model for task in batchers.workspace.tasks())
    return await batchers.of(body.model if names_one else body.task)


async def prompt_of(batcher: Batcher, messages: object, name: str) -> tuple[str | None, str]:
    """The system message is the instruction, if it is one that the model was taught."""
    try:
        chat = Chat(messages, name)
    except Problem as problem:
        raise Refused(f"In `{name}`, {problem.reason}.") from None
    if not any(turn.role == "User" for turn in chat.turns):
        raise Refused(f"`{name}` has no user message; add the text to rewrite as one.")
    rewriter, system = batcher.rewriter, chat.system
    instruction = system if system and rewriter.usage.knows(system) else None
    return instruction, await asyncio.to_thread(Conversation(rewriter, instruction).prompt, chat.turns)


class OpenAIRoutes:
    def __init__(self, batchers: Batchers) -> None:
        self._batchers, self._started = batchers, int(time.time())

    async def models(self, request: web.Request) -> web.Response:
        """A folder with several tasks lists each as a model too."""
        tasks, asked = [task.name for task in self._batchers.workspace.tasks()], request.match_info.get("name")
        names = [MODEL, *tasks] if len(tasks) > 1 else [MODEL]
        models = {
            name: {"id": name, "object": "model", "created": self._started, "owned_by": "local"} for name in names
        }
        if asked and asked not in models:
            raise Refused(f"There is no model of that name; this server has {some(models)}.", 404)
        return web.json_response(models[asked] if asked else {"object": "list", "data": list(models.values())})

    async def chat(self, request: web.Request) -> web.StreamResponse:
        batcher = await batcher_for(self._batchers, body := await read_body(request, ChatBody))
        instruction, text = await prompt_of(batcher, body.messages, "messages")
        return await self._respond(request, Exchange(batcher, body, True, instruction, [text]))

    async def completions(self, request: web.Request) -> web.StreamResponse:
        batcher = await batcher_for(self._batchers, body := await read_body(request, PromptBody))
        return await self._respond(request, Exchange(batcher, body, False, body.instruction, listed(body.prompt)))

    async def _respond(self, request: web.Request, exchange: Exchange) -> web.StreamResponse:
        if exchange.body.stream:
            return await self._stream(request, exchange)
        rewrites = await exchange.batcher.rewrite([(exchange.instruction, prompt) for prompt in exchange.prompts])
        choices = [
            exchange.choice(index, answer.add(rewrite.text), answer.finish_reason)
            for index, (answer, rewrite) in enumerate(zip(exchange.answers, rewrites, strict=True))
        ]
        return web.json_response({**exchange.head, "choices": choices, "usage": exchange.usage()})

    async def _stream(self, request: web.Request, exchange: Exchange) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})

        async def send(data: Report | None) -> None:
            if not response.prepared:  # No sooner, so that a full queue is still a 429.
                await response.prepare(request)
            await response.write(f"data: {json.dumps(exchange.head | data) if data else '[DONE]'}\n\n".encode())

        try:
            for index, (prompt, answer) in enumerate(zip(exchange.prompts, exchange.answers, strict=True)):
                async for piece in self._passages(exchange, prompt, admitted=response.prepared):
                    piece = answer.add(piece)
                    if exchange.chat:
                        await send({"choices": [exchange.choice(index, piece, None)]})
                    if answer.finish_reason == "length":
                        break
                # By the client's schema, every chunk of a plain completion says why it ends. So there is only one.
                rest = "" if exchange.chat else answer.text
                await send({"choices": [exchange.choice(index, rest, answer.finish_reason)]})
            if (exchange.body.stream_options or {}).get("include_usage"):
                await send({"choices": [], "usage": exchange.usage()})
            await send(None)
        except ConnectionError:
            pass  # The client has heard enough.
        except Exception as error:
            if not response.prepared:
                raise
            await send(failure(error)[1])
        return response

    async def _passages(self, exchange: Exchange, text: str, admitted: bool) -> AsyncIterator[str]:
        """A passage goes out whole, since only its end shows whether the model is sure enough to change it."""
        layout, start, passages = exchange.batcher.rewriter.layout(text), 0, FIRST_PASSAGES
        while parts := layout[start : start + 2 * passages]:
            pairs = [(exchange.instruction, passage) for passage in parts[::2]]
            rewrites = await exchange.batcher.rewrite(pairs, admitted=admitted or start > 0)
            for passage, rewrite, gap in zip(parts[::2], rewrites, [*parts[1::2], ""], strict=False):
                yield (rewrite.text if passage.strip() or len(layout) == 1 else passage) + gap
            start, passages = start + len(parts), min(2 * passages, MOST_PASSAGES)
