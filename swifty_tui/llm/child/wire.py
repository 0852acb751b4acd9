"""Turns a request's messages into litellm's. A longer conversation never changes how its start is sent."""

import base64
import hashlib
import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from swifty_tui.llm.child.thinking import PLAIN_FIELDS, with_thinking
from swifty_tui.llm.child.workarounds import Workarounds
from swifty_tui.llm.interface import Image, LoadedTool, Message, ModelInfo, Request, ToolCall
from swifty_tui.llm.route import CLAUDE_HOSTS, Route

Json = dict[str, Any]

# Anthropic allows four marks, and the system prompt has one, which covers the tools too.
MOST_BREAKPOINTS = 3
SHORT_CACHE_SECONDS = 300
SHORT_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")
CLAUDE_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
GPT_CALL_ID = re.compile(r".{1,40}")
GPT_WITH_PHASES = re.compile(r"gpt-(5\.3-codex|5\.[4-9]|[6-9])")


class WireMessages:
    """A request's messages as litellm takes them."""

    def __init__(
        self, request: Request, route: Route, info: ModelInfo, workarounds: Workarounds, uses_responses: bool
    ) -> None:
        self._request = request
        self._route = route
        self._workarounds = workarounds
        self._sees_images = info.sees_images
        self._has_phases = uses_responses and workarounds.sends("phase")
        self._cache_mark = _cache_mark(request, route, workarounds)
        self.messages: list[Json] = []
        self.referenced_tools: list[LoadedTool] = []
        if info.takes_tool_references and workarounds.sends("tool_reference"):
            self.referenced_tools = _tools_to_reference(request)
        # What a result cannot hold, such as an image, follows the round's results as the user's.
        self._after_results: list[Json] = []
        self._results_with_images: list[int] = []
        self._origins: defaultdict[int, list[int]] = defaultdict(list)  # by position in `messages`
        self._build(request)

    def origin_of(self, position: int, has_image: bool) -> int | None:
        """Returns which of the request's messages a provider means by a position, if only one fits."""
        messages = self._request.messages
        if self._route.provider in (*CLAUDE_HOSTS, "gemini"):
            # These APIs count turns, in which all the results and user's messages in a row are one.
            turns = groupby(range(len(messages)), key=lambda index: messages[index].role == "assistant")
            candidates = dict(enumerate(list(turn) for _, turn in turns)).get(position, [])
        else:
            candidates = self._origins[position]
        candidates = [index for index in candidates if messages[index].images or not has_image]
        return candidates[0] if len(candidates) == 1 else None

    def _build(self, request: Request) -> None:
        marks = sorted(request.breakpoints)[-MOST_BREAKPOINTS:]
        if request.system.strip():
            self.messages.append({"role": "system", "content": [part := _text(request.system)]})
            self._mark(part)
        add = {"user": self._add_user, "assistant": self._add_assistant, "tool": self._add_result}
        for index, message in enumerate(request.messages):
            if message.role != "tool":
                self._end_results()
            ending = add[message.role](message)
            self._origins[len(self.messages) - 1].append(index)
            if message.role == "tool" and message.images:
                self._results_with_images.append(index)
            if index in marks:
                self._mark(ending)
        self._end_results()
        if not self._route.is_claude:
            self.messages = list(map(_with_plain_text, self.messages))

    def _mark(self, piece: Json) -> None:
        if not self._cache_mark:
            return
        if self._route.provider not in CLAUDE_HOSTS and isinstance(piece.get("content"), str):
            # A gateway looks for marks only on the parts of a message.
            piece["content"] = [_text(piece["content"]) | {"cache_control": self._cache_mark}]
        else:
            piece["cache_control"] = self._cache_mark

    # Each of these three returns the piece that a cache mark for the message would go on.

    def _add_user(self, message: Message) -> Json:
        parts = [_text(message.text)] if message.text.strip() else []
        parts = [*parts, *map(self._image, message.images)] or [_text("(empty message)")]
        self._add_user_parts(parts)
        return parts[-1]

    def _add_assistant(self, message: Message) -> Json:
        calls = list(map(self._call, message.calls))
        # The text is one string, since only then does litellm put thinking back in the middle of it.
        text = message.text if message.text.strip() else None if calls else "(no reply)"
        may_repeat_role = self._has_phases or (self._route.is_claude and self._route.provider in CLAUDE_HOSTS)
        if self._last_role() == "assistant" and not may_repeat_role:
            earlier = _with_plain_text(self.messages.pop())["content"]
            text = "\n\n".join(filter(None, (earlier, text)))
        wire: Json = {"role": "assistant", "content": text}
        if calls:
            wire["tool_calls"] = calls
        # These defaults are for a reply whose own data a compaction has removed, or another model wrote.
        if self._workarounds.reasoning_on_every_reply:
            wire["reasoning_content"] = " "
        if self._has_phases and GPT_WITH_PHASES.search(self._route.model):
            wire["phase"] = "commentary" if calls else "final_answer"
        self.messages += with_thinking(wire, self._usable_thinking(message))
        return calls[-1] if calls else wire

    def _add_result(self, message: Message) -> Json:
        parts = list(map(self._image, message.images))
        images = [part for part in parts if part["type"] == "image_url"]
        text = "\n".join([message.text, *(part["text"] for part in parts if part["type"] == "text")])
        text = text if text.strip() else "(no text)"
        call_id = self._call_id(message.call_id)
        if images:
            self._after_results += [_text(f"Images in the result of {call_id}:"), *images]
        names = [tool.spec.name for tool in self.referenced_tools if tool.call_id == message.call_id]
        references = [{"type": "tool_reference", "tool_name": name} for name in names]
        if references:  # Anthropic refuses a result that has both references and text
            self._after_results.append(_text(f"The result of {call_id}:\n{text}"))
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": references or text})
        return self.messages[-1]

    def _end_results(self) -> None:
        if self._after_results:
            self._add_user_parts(self._after_results)
            self._origins[len(self.messages) - 1] += self._results_with_images
        self._after_results, self._results_with_images = [], []

    def _add_user_parts(self, parts: list[Json]) -> None:
        if self._last_role() == "user":
            self.messages[-1]["content"] += parts
            return
        if self._last_role() == "tool" and self._workarounds.alternate_roles:
            self._add_assistant(Message("assistant", "(results received)"))
        self.messages.append({"role": "user", "content": parts})

    def _last_role(self) -> str | None:
        return self.messages[-1]["role"] if self.messages else None

    def _usable_thinking(self, message: Message) -> list[Json]:
        if self._workarounds.is_stale(message):
            return []
        unwanted = [] if self._has_phases else ["phases"]
        if not self._workarounds.sends("reasoning_text"):
            unwanted += PLAIN_FIELDS
        own = (block for block in message.thinking if block.get("model") == self._route.model)
        return [block for block in own if block["field"] not in unwanted]

    def _call(self, call: ToolCall) -> Json:
        """Returns a past call in a valid form, even if the model cut it off or misnamed it."""
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
        arguments = call.arguments if is_json_object(call.arguments) else "{}"
        function = {"name": name, "arguments": arguments}
        return {"id": self._call_id(call.id), "type": "function", "function": function}

    def _call_id(self, call_id: str) -> str:
        """Returns an id that this provider accepts, since another one may have made the call."""
        if self._workarounds.short_call_ids:
            is_valid = SHORT_CALL_ID.fullmatch(call_id)
        elif self._route.is_claude or self._route.provider == "bedrock":
            is_valid = CLAUDE_CALL_ID.fullmatch(call_id)
        elif self._route.is_gpt:
            is_valid = GPT_CALL_ID.fullmatch(call_id)
        else:
            return call_id
        digest = hashlib.sha256(call_id.encode()).digest()
        return call_id if is_valid else base64.b32encode(digest).decode()[:9]

    def _image(self, image: Image) -> Json:
        if not self._sees_images:
            return _text(f"[Image {image.path} left out: this model does not take images]")
        try:
            data = base64.b64encode(Path(image.path).read_bytes()).decode()
        except OSError as error:
            return _text(f"[Image {image.path} left out: {error.strerror}]")
        return {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{data}"}}


def is_json_object(text: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(text), dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def _cache_mark(request: Request, route: Route, workarounds: Workarounds) -> Json | None:
    if not (route.is_claude and workarounds.sends("cache_control")):
        return None
    if (request.cache_seconds or 0) > SHORT_CACHE_SECONDS and workarounds.sends("ttl"):
        return {"type": "ephemeral", "ttl": "1h"}
    return {"type": "ephemeral"}


def _tools_to_reference(request: Request) -> list[LoadedTool]:
    """Returns each loaded tool once, leaving out those that the request defines anyway."""
    defined = {spec.name for spec in request.tools}
    first_loads: dict[str, LoadedTool] = {}
    for tool in request.loaded_tools:
        first_loads.setdefault(tool.spec.name, tool)
    # Anthropic refuses a request in which every tool is deferred.
    return [tool for name, tool in first_loads.items() if defined and name not in defined]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _with_plain_text(message: Json) -> Json:
    """Joins a message's text parts into a string, since not every server takes a list."""
    parts = message["content"]
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        message["content"] = "\n\n".join(part["text"] for part in parts)
    return message
