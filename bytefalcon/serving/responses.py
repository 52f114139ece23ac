"""OpenAI's Responses API, for plain text. Nothing is stored, so a request must carry its whole conversation."""

import json
import time
import uuid
from collections.abc import Iterator
from typing import Any

from aiohttp import web

from bytefalcon.files import Report
from bytefalcon.serving.batchers import Batchers
from bytefalcon.serving.openai import MODEL, PLAIN_TEXT, Answer, Limit, OpenAIBody, batcher_for, prompt_of
from bytefalcon.serving.requests import Refused, read_body


class ResponseBody(OpenAIBody, kw_only=True):
    input: str | list[dict[str, Any]]
    instructions: str | None = None
    max_output_tokens: Limit | None = None
    text: dict[str, Any] | None = None
    tools: Any = None
    previous_response_id: Any = None
    conversation: Any = None


async def respond(batchers: Batchers, request: web.Request) -> web.Response:
    batcher = await batcher_for(batchers, body := await read_body(request, ResponseBody))
    body.refuse(tools=[], previous_response_id="", conversation="")
    if (body.text or {}).get("format") not in (None, PLAIN_TEXT):
        raise Refused("`text.format` is not supported; leave it out.")
    instruction, text = await prompt_of(batcher, _messages(body), "input")
    (rewrite,) = await batcher.rewrite([(instruction, text)])
    answer = Answer.within(body.max_output_tokens)
    answer.add(rewrite.text)
    response = _response(text, answer)
    if not body.stream:
        return web.json_response(response)
    events = ({**event, "sequence_number": number} for number, event in enumerate(_events(response)))
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=stream, content_type="text/event-stream")


def _messages(body: ResponseBody) -> list[Report]:
    items = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    messages: list[Report] = [{"role": "system", "content": body.instructions}] if body.instructions else []
    return messages + [{**item, "content": item.get("content")} for item in items]


def _response(text: str, answer: Answer) -> Report:
    read, written, name = len(text.encode()), answer.size, uuid.uuid4().hex
    part = {"type": "output_text", "text": answer.text, "annotations": []}
    is_cut = answer.finish_reason == "length"
    status = "incomplete" if is_cut else "completed"
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "model": MODEL,
        "output": [{"id": f"msg_{name}", "type": "message", "role": "assistant", "status": status, "content": [part]}],
        "parallel_tool_calls": False,
        "tool_choice": "none",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def _events(response: Report) -> Iterator[Report]:
    """The whole text is one delta."""
    (item,) = response["output"]
    (part,), place = item["content"], {"item_id": item["id"], "output_index": 0, "content_index": 0}
    begun: Report = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}}
    yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
    yield {"type": "response.output_text.delta", **place, "delta": part["text"], "logprobs": []}
    yield {"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []}
    yield {"type": "response.content_part.done", **place, "part": part}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
