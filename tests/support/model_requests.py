"""Reads a request in either API into one neutral form, and refuses what the real providers refuse."""

import re
import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from swifty_tui.llm.tokens import FRAME_TOKENS, IMAGE_TOKENS, count_tokens

SHARED_KEYS = {"model", "messages", "tools", "tool_choice", "stream", "max_tokens", "temperature"}
OPENAI_KEYS = SHARED_KEYS | {
    "stream_options",
    "max_completion_tokens",
    "reasoning_effort",
    "prompt_cache_key",
}
OPENROUTER_KEYS = {"usage"}
ANTHROPIC_KEYS = SHARED_KEYS | {"system", "thinking", "output_config"}
OPENAI_MESSAGE_KEYS = {
    "system": {"role", "content"},
    "user": {"role", "content"},
    "assistant": {"role", "content", "tool_calls", "reasoning_content"},
    "tool": {"role", "content", "tool_call_id"},
}
ANTHROPIC_BLOCK_KEYS = {
    "text": {"type", "text", "cache_control"},
    "image": {"type", "source", "cache_control"},
    "thinking": {"type", "thinking", "signature"},
    "tool_use": {"type", "id", "name", "input", "cache_control"},
    "tool_result": {"type", "tool_use_id", "content", "is_error", "cache_control"},
}
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
ANTHROPIC_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
ANTHROPIC_TOOL_KEYS = {
    "name",
    "description",
    "input_schema",
    "type",
    "cache_control",
    "eager_input_streaming",
    "defer_loading",
}
MISTRAL_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
LONGEST_GPT_CALL_ID = 40
MOST_CACHE_MARKS = 4

_token_counts: dict[int, int] = {}


class Malformed(Exception):
    pass


class SentCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(slots=True)
class SentMessage:
    role: str
    text: str = ""
    calls: tuple[SentCall, ...] = ()
    call_id: str = ""
    images: int = 0
    thinking: tuple[str, ...] = ()
    references: tuple[str, ...] = ()  # the deferred tools that a result loads


class Block(NamedTuple):
    """A place where a cached prefix can end."""

    prefix: int  # a hash of everything up to here
    tokens: int  # unscaled, up to here
    marked: bool


@dataclass(repr=False, eq=False)
class Received:
    api: str
    body: dict[str, Any]
    headers: dict[str, str]  # names in lower case
    size_bytes: int
    system: str = ""
    tools: list[str] = field(default_factory=list)
    definitions: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)  # defined with defer_loading, outside the cached prefix
    cache_lifetimes: list[str] = field(default_factory=list)  # of each cache mark, "5m" or "1h"
    messages: list[SentMessage] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=lambda: [Block(0, 0, False)])
    tokens: int = 0
    cached: int = 0
    cache_written: int = 0
    rejected: str | None = None
    abandoned: threading.Event = field(default_factory=threading.Event)  # the client hung up early

    def __repr__(self):
        return f"<Received {len(self.messages)} messages, {self.tokens} tokens, rejected={self.rejected!r}>"

    @cached_property
    def text(self):
        parts = [self.system]
        for message in self.messages:
            parts += [message.text, *(f"{call.name} {_json(call.arguments)}" for call in message.calls)]
        return "\n".join(parts)

    def extends(self, other):
        """Whether `other` is an exact prefix, cache marks aside. Its last user message may have grown."""
        count = len(other.messages)
        if (self.system, self.definitions) != (other.system, other.definitions) or len(self.messages) < count:
            return False
        before, now = other.messages[-1], self.messages[count - 1]
        grew = before.role == now.role == "user" and now.text.startswith(before.text)
        return self.messages[: count - 1] == other.messages[:-1] and (before == now or grew)

    def signature(self, thinking):
        """Binds a thinking block to all that has been read so far."""
        return f"signed{hash((self.blocks[-1].prefix, thinking)):x}"

    def add_block(self, kind, text, source=None, extra_tokens=0):
        last = self.blocks[-1]
        tokens = last.tokens + _tokens(text) + FRAME_TOKENS + extra_tokens
        self.blocks.append(Block(hash((last.prefix, kind, text)), tokens, "cache_control" in (source or ())))
        if self.blocks[-1].marked:
            _only(source["cache_control"], {"type", "ttl"})
            self.cache_lifetimes.append(source["cache_control"].get("ttl", "5m"))


def read(received):
    """Fills in the neutral form, or raises `Malformed`."""
    try:
        (_read_openai if received.api == "openai" else _read_anthropic)(received)
    except (KeyError, TypeError, AttributeError, msgspec.DecodeError) as error:
        raise Malformed(f"invalid request: {error!r}") from error
    _require(received.body.get("stream") is True, "this server only streams")
    _require(received.body.get("tools") != [], "tools: must not be an empty list")
    _require(len(set(received.tools)) == len(received.tools), "tools: names must be unique")
    _require(received.messages and received.messages[0].role == "user", "the first message must be a user's")
    _require(received.messages[-1].role != "assistant", "the conversation must not end with the assistant")
    _check_pairs(received.messages)
    lifetimes = received.cache_lifetimes
    _require(set(lifetimes) <= {"1h", "5m"}, "cache_control.ttl: must be 5m or 1h")
    _require(lifetimes == sorted(lifetimes), "a ttl='1h' block must not come after a ttl='5m' block")
    _check_family_rules(received)


def _check_family_rules(received):
    """Applies the rules that go with a model's name."""
    model, messages = received.body["model"].lower(), received.messages
    ids = [call.id for message in messages for call in message.calls]
    if "stral" in model:
        for id in ids:
            _require(
                MISTRAL_CALL_ID.fullmatch(id),
                f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9.",
            )
        roles = [message.role for message in messages]
        _require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
    if model.startswith("gpt-"):
        _require(all(len(id) <= LONGEST_GPT_CALL_ID for id in ids), "tool_calls[0].id: string too long")
    if model.startswith("deepseek-") and received.api == "openai":
        replies = [raw for raw in received.body["messages"] if raw["role"] == "assistant"]
        complaint = "The `reasoning_content` in the thinking mode must be passed back to the API."
        _require(all("reasoning_content" in raw for raw in replies), complaint)


def _tokens(text):
    key = hash(text)
    if key not in _token_counts:
        _token_counts[key] = count_tokens(text)
    return _token_counts[key]


def _json(value):
    return msgspec.json.encode(value).decode()


def _require(condition, reason):
    if not condition:
        raise Malformed(reason)


def _only(value, allowed):
    if not allowed.issuperset(value):
        raise Malformed(f"{sorted(value.keys() - allowed)}: extra inputs are not permitted")


def _as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _joined(blocks):
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")


def _check_pairs(messages):
    seen, waiting = set(), set()
    for message in messages:
        if message.role == "tool":
            _require(message.call_id in waiting, f"the result {message.call_id!r} answers no call")
            waiting.remove(message.call_id)
            continue
        _require(not waiting, f"calls without results: {waiting}")
        for call in message.calls:
            _require(call.id and call.id not in seen, f"the call id {call.id!r} is empty or not unique")
            seen.add(call.id)
            waiting.add(call.id)
    _require(not waiting, f"calls without results: {waiting}")


def _add_tool(received, tool, schema):
    _require(TOOL_NAME.fullmatch(tool["name"]), f"the tool name {tool['name']!r} is not allowed")
    _require(schema.get("type") == "object", f"Invalid schema for function '{tool['name']}': not an object")
    definition = _json({"name": tool["name"], "description": tool.get("description"), "parameters": schema})
    received.tools.append(tool["name"])
    received.definitions.append(definition)
    received.add_block("tool", definition, tool)


def _add_call(received, message, call, source=None):
    _require(TOOL_NAME.fullmatch(call.name), f"the call name {call.name!r} is not allowed")
    _require(isinstance(call.arguments, dict), f"the arguments of {call.id} are not a JSON object")
    message.calls += (call,)
    received.add_block(call.id, call.name + _json(call.arguments), source)


def _read_openai(received):
    _only(received.body, OPENAI_KEYS | (OPENROUTER_KEYS if "x-title" in received.headers else set()))
    mark_keys = {"cache_control"} if "claude" in received.body["model"] else set()  # as a gateway takes them
    for tool in received.body.get("tools", ()):
        _only(tool, {"type", "function"})
        _only(tool["function"], {"name", "description", "parameters", "strict"})
        _add_tool(received, tool["function"], tool["function"]["parameters"])
    for raw in received.body["messages"]:
        role, parts = raw["role"], _as_blocks(raw.get("content"))
        _only(raw, OPENAI_MESSAGE_KEYS[role])
        for part in parts:
            _only(part, {"type", "text"} | ({"image_url"} if role == "user" else set()) | mark_keys)
        images = sum(part["type"] == "image_url" for part in parts)
        message = SentMessage(role, _joined(parts), call_id=raw.get("tool_call_id", ""), images=images)
        _require(message.text or images or raw.get("tool_calls"), f"an empty {role} message")
        if reasoning := raw.get("reasoning_content", "").strip():
            message.thinking = (raw["reasoning_content"],)
            received.add_block("thinking", reasoning)
        marked = next((part for part in parts if "cache_control" in part), None)
        received.add_block(role + message.call_id, message.text, marked, IMAGE_TOKENS * images)
        for call in raw.get("tool_calls") or ():
            _only(call, {"id", "type", "function"})
            arguments = msgspec.json.decode(call["function"]["arguments"])
            _add_call(received, message, SentCall(call["id"], call["function"]["name"], arguments))
        if role == "system":
            received.system += message.text
            continue
        _require(
            not (received.messages and received.messages[-1].role == role != "tool"), "roles must alternate"
        )
        received.messages.append(message)


def _read_anthropic(received):
    body = received.body
    _only(body, ANTHROPIC_KEYS)
    budget = body.get("thinking", {}).get("budget_tokens", 0)
    _require(body["max_tokens"] > budget, "`max_tokens` must be greater than `thinking.budget_tokens`")
    for tool in body.get("tools", ()):
        _only(tool, ANTHROPIC_TOOL_KEYS)
        if tool.get("defer_loading"):
            _require(tool["name"] not in received.tools + received.deferred, "tools: names must be unique")
            received.deferred.append(tool["name"])
        else:
            _add_tool(received, tool, tool["input_schema"])
    _require(received.tools or not received.deferred, "At least one tool must have defer_loading=false.")
    system = _as_blocks(body.get("system"))
    received.system = _joined(system)
    for block in system:
        received.add_block("system", block["text"], block)
    for raw in body["messages"]:
        _only(raw, {"role", "content"})
        _require(raw["role"] in ("user", "assistant"), f"unexpected role {raw['role']!r}")
        _require(raw["content"], "all messages must have non-empty content")
        message = SentMessage(raw["role"])
        for block in _as_blocks(raw["content"]):
            _read_anthropic_block(received, message, block)
        if message != SentMessage(raw["role"]):
            received.messages.append(message)
    marks = sum(block.marked for block in received.blocks)
    _require(
        marks <= MOST_CACHE_MARKS, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}."
    )


def _read_anthropic_block(received, message, block):
    _only(block, ANTHROPIC_BLOCK_KEYS[block["type"]])
    match block["type"]:
        case "text":
            _require(block["text"].strip(), "text content blocks must contain non-whitespace text")
            message.text += "\n\n" + block["text"] if message.text else block["text"]
            received.add_block(message.role, block["text"], block)
        case "image":
            message.images += 1
            received.add_block(block["source"]["data"], "", block, IMAGE_TOKENS)
        case "thinking":
            valid = block["signature"] == received.signature(block["thinking"])
            _require(valid, "Invalid `signature` in `thinking` block")
            message.thinking += (block["thinking"],)
            received.add_block("thinking", block["thinking"])
        case "tool_use":
            _require(ANTHROPIC_CALL_ID.fullmatch(block["id"]), f"the call id {block['id']!r} is not allowed")
            _add_call(received, message, SentCall(block["id"], block["name"], block["input"]), block)
        case "tool_result":
            _require(message == SentMessage("user"), "tool_result blocks must come first in a user message")
            parts = _as_blocks(block.get("content"))
            images = sum(part["type"] == "image" for part in parts)
            result = SentMessage("tool", _joined(parts), call_id=block["tool_use_id"], images=images)
            result.references = tuple(part["tool_name"] for part in parts if part["type"] == "tool_reference")
            _require(
                len(result.references) in (0, len(parts)),
                "Tool definitions cannot be mixed with other content",
            )
            _require(
                set(result.references) <= set(received.deferred),
                "Tool reference not found in available tools",
            )
            received.messages.append(result)
            received.add_block("tool" + result.call_id, result.text, block, IMAGE_TOKENS * images)
