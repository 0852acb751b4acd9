"""Scripted replies, and how each API streams them."""

import itertools
import json
import threading
from dataclasses import dataclass

from swifty_tui.llm.tokens import count_tokens

ANTHROPIC_FINISH = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "refusal": "refusal",
}
_call_numbers = itertools.count(1)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str | None = None  # None gets a fresh one at each reply


@dataclass(frozen=True)
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    finish: str | None = None  # "stop", "length" or "refusal"
    gate: threading.Event | None = None  # awaited before answering
    hold: threading.Event | None = None  # awaited after the content, before the stream's end
    chunk: int | None = None  # characters in a delta
    pause: float = 0  # seconds between events
    cut: bool = False  # the connection drops in place of the stream's end
    usage: bool = True
    prompt_tokens: int | None = None  # reported in place of the true count


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    retry_after: float | str | None = None
    gate: threading.Event | None = None


def say(text="", reasoning="", calls=(), **options):
    return Reply(text, reasoning, tuple(calls), **options)


def call(tool_name, /, **arguments):
    return Call(tool_name, json.dumps(arguments, ensure_ascii=False))


def raw_call(tool_name, arguments, id=None):
    """A call with the arguments exactly as given, JSON or not. An empty id is left out."""
    return Call(tool_name, arguments, id)


def fail(status, message, retry_after=None, gate=None):
    return Refusal(status, message, retry_after, gate)


def openai_stream(reply, received):
    """Returns the events that carry content, and those that end the stream."""

    def event(choices, **rest):
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1}
        return _event({**head, "model": received.body["model"], "choices": choices, **rest})

    def delta(finish=None, **fields):
        return event([{"index": 0, "delta": fields, "finish_reason": finish}])

    content = [delta(role="assistant", content="")]
    content += [delta(reasoning_content=piece) for piece in _pieces(reply.reasoning, reply)]
    content += [delta(content=piece) for piece in _pieces(reply.text, reply)]
    for index, made in enumerate(reply.calls):
        opening = {"index": index, "type": "function", "function": {"name": made.name, "arguments": ""}}
        content.append(delta(tool_calls=[opening | ({} if made.id == "" else {"id": _id(made)})]))
        for piece in _pieces(made.arguments, reply):
            content.append(delta(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    ending = [delta("content_filter" if reply.finish == "refusal" else _finish(reply))]
    if reply.usage and received.body.get("stream_options", {}).get("include_usage"):
        prompt, output = reply.prompt_tokens or received.tokens, _output_tokens(reply)
        usage = {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": prompt + output}
        details = {"cached_tokens": min(received.cached, prompt)}
        ending.append(event([], usage=usage | {"prompt_tokens_details": details}))
    return content, [*ending, b"data: [DONE]\n\n"]


def anthropic_stream(reply, received):
    def event(kind, **fields):
        return f"event: {kind}\n".encode() + _event({"type": kind, **fields})

    def block(opening, deltas):
        index = next(indexes)
        content.append(event("content_block_start", index=index, content_block=opening))
        content.extend(event("content_block_delta", index=index, delta=delta) for delta in deltas)
        content.append(event("content_block_stop", index=index))

    def deltas(kind, key, text):
        return [{"type": kind, key: piece} for piece in _pieces(text, reply)]

    usage = {"input_tokens": reply.prompt_tokens or 0, "output_tokens": 0}
    if reply.usage and not reply.prompt_tokens:
        usage["input_tokens"] = received.tokens - received.cached - received.cache_written
        usage["cache_read_input_tokens"] = received.cached
        usage["cache_creation_input_tokens"] = received.cache_written
        lifetime = "1h" if "1h" in received.cache_lifetimes else "5m"
        usage["cache_creation"] = {f"ephemeral_{lifetime}_input_tokens": received.cache_written}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": received.body["model"]}
    content = [event("message_start", message={**message, "content": [], "usage": usage})]
    indexes = itertools.count()
    if reply.reasoning:
        signature = {"type": "signature_delta", "signature": received.signature(reply.reasoning)}
        thoughts = deltas("thinking_delta", "thinking", reply.reasoning)
        block({"type": "thinking", "thinking": "", "signature": ""}, [*thoughts, signature])
    if reply.text:
        block({"type": "text", "text": ""}, deltas("text_delta", "text", reply.text))
    for made in reply.calls:
        opening = {"type": "tool_use", "id": _id(made), "name": made.name, "input": {}}
        block(opening, deltas("input_json_delta", "partial_json", made.arguments))
    stop = {"stop_reason": ANTHROPIC_FINISH[_finish(reply)], "stop_sequence": None}
    output = {"output_tokens": _output_tokens(reply) if reply.usage else 0}
    return content, [event("message_delta", delta=stop, usage=output), event("message_stop")]


def event_stream(*events):
    """Returns a page for `ModelServer.pages` that streams these events as they are."""
    return "text/event-stream", "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def chat_stream(*deltas, finish="tool_calls", **usage):
    head = {"id": "1", "created": 1, "model": "m", "object": "chat.completion.chunk"}
    usage = {"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 55} | usage
    ending = {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
    return event_stream(*({**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas), ending)


def responses_stream(**text_by_phase):
    """Returns a page that streams messages as OpenAI's Responses API does."""
    response = {"id": "r", "created_at": 1, "object": "response", "model": "m", "output": []}
    events, output = [{"type": "response.created", "response": response}], []
    for index, (phase, text) in enumerate(text_by_phase.items()):
        item = {"type": "message", "id": f"m{index}", "role": "assistant", "phase": phase, "content": []}
        place = {"output_index": index, "content_index": 0, "item_id": item["id"]}
        output.append(
            item
            | {"status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]}
        )
        events += [
            {"type": "response.output_item.added", "output_index": index, "item": item},
            {"type": "response.output_text.delta", "delta": text, **place},
            {"type": "response.output_item.done", "output_index": index, "item": output[-1]},
        ]
    usage = {"input_tokens": 50, "output_tokens": 5, "total_tokens": 55}
    completed = response | {"status": "completed", "output": output, "usage": usage}
    return event_stream(*events, {"type": "response.completed", "response": completed})


def _event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def _pieces(text, reply):
    size = reply.chunk or max(len(text), 1)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _id(made):
    return f"call_{next(_call_numbers)}" if made.id is None else made.id


def _finish(reply):
    return reply.finish or ("tool_calls" if reply.calls else "stop")


def _output_tokens(reply):
    return count_tokens(reply.text + reply.reasoning + "".join(c.name + c.arguments for c in reply.calls))
