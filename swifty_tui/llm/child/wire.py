"""Turns a request into litellm's arguments. A longer conversation never changes how its start is sent."""

import base64
import re
from pathlib import Path
from typing import Any

import msgspec

from swifty_tui.llm.child.thinking import with_thinking
from swifty_tui.llm.interface import Image, Message, ModelInfo, Request, ToolCall, ToolSpec
from swifty_tui.llm.route import OLLAMA, Route

Json = dict[str, Any]

# Anthropic allows four marks, and the system prompt has one, which covers the tools too.
MOST_BREAKPOINTS = 3
USUAL_OUTPUT_TOKENS = 20_000
# Servers that take the OpenAI API as it is, with models that litellm's table cannot know.
SELF_HOSTED = {"hosted_vllm", "lm_studio", "llamafile", "openai"}
OPENAI_MODEL = re.compile(r"/(gpt-(?!oss)|o\d)")
NO_KEY = "no-key"
# Mistral, Devstral and their kin refuse a user's message straight after a result, wherever they are served.
MISTRAL = re.compile(r"stral(?![a-z])", re.IGNORECASE)


def completion_arguments(request: Request, route: Route, info: ModelInfo) -> Json:
    arguments: Json = {
        "model": route.model,
        "api_base": route.url,
        # litellm insists on a key, though a local server needs none.
        "api_key": request.settings.api_key or (NO_KEY if route.url and not route.key else None),
        "messages": _Transcript(route, info).build(request),
        "tools": [_tool(tool, route) for tool in request.tools] or None,
        "max_tokens": _output_limit(request, route, info),
        "reasoning_effort": request.settings.reasoning_effort,
        "stream": True,
        "stream_options": {"include_usage": True},
        "drop_params": True,
        "max_retries": 0,
    }
    if route.provider == "openai" and not route.url:
        arguments["store"] = False  # or the Responses API keeps the conversation; reasoning comes encrypted
    if route.provider == OLLAMA:
        arguments["num_ctx"] = request.window
        arguments["extra_body"] = {"truncate": False}  # an error, in place of quietly losing old messages
    if route.url and route.provider in SELF_HOSTED and request.settings.reasoning_effort:
        arguments["allowed_openai_params"] = ["reasoning_effort"]
    return {name: value for name, value in arguments.items() if value is not None}


def is_json_object(text: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(text), dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def _output_limit(request: Request, route: Route, info: ModelInfo) -> int | None:
    """Returns the output limit to send, if one is needed: some servers count it against the window."""
    wanted = request.max_output_tokens or request.settings.max_output_tokens
    if not wanted and route.is_claude:
        wanted = min(max(USUAL_OUTPUT_TOKENS, request.window // 16), request.window // 4)
    if wanted and route.is_claude and request.settings.reasoning_effort:
        wanted = max(wanted, USUAL_OUTPUT_TOKENS)  # it must be above the largest thinking budget
    return wanted and min(wanted, info.max_output_tokens or wanted)


class _Transcript:
    def __init__(self, route: Route, info: ModelInfo) -> None:
        self._route = route
        self._sees_images = info.sees_images
        self._messages: list[Json] = []
        # Few APIs take an image in a tool result, so it follows the round's results as the user's.
        self._result_images: list[Json] = []

    def build(self, request: Request) -> list[Json]:
        marks = sorted(request.breakpoints)[-MOST_BREAKPOINTS:] if self._route.is_claude else []
        if request.system.strip():
            part = _text(request.system)
            self._messages.append({"role": "system", "content": [part]})
            if self._route.is_claude:
                _mark(part)
        add = {"user": self._add_user, "assistant": self._add_assistant, "tool": self._add_result}
        for index, message in enumerate(request.messages):
            if message.role != "tool":
                self._add_result_images()
            ending = add[message.role](message)
            if index in marks:
                _mark(ending)
        self._add_result_images()
        return self._messages if self._route.is_claude else list(map(_with_plain_text, self._messages))

    # Each of these three returns the piece that a cache mark for the message would go on.

    def _add_user(self, message: Message) -> Json:
        parts = [_text(message.text)] if message.text.strip() else []
        parts = [*parts, *map(self._image, message.images)] or [_text("(empty message)")]
        self._add_user_parts(parts)
        return parts[-1]

    def _add_assistant(self, message: Message) -> Json:
        # The text is one string, since only then does litellm put thinking back in the middle of it.
        calls = list(map(_call, message.calls))
        text = message.text if message.text.strip() else None if calls else "(no reply)"
        if self._last_role() == "assistant" and not self._route.is_claude:  # for Claude, litellm joins them
            text = "\n\n".join(filter(None, (self._messages.pop()["content"], text)))
        wire: Json = {"role": "assistant", "content": text}
        if calls:
            wire["tool_calls"] = calls
        self._messages += with_thinking(wire, message.thinking, self._route)
        return calls[-1] if calls else wire

    def _add_result(self, message: Message) -> Json:
        parts = list(map(self._image, message.images))
        images = [part for part in parts if part["type"] == "image_url"]
        text = "\n".join([message.text, *(part["text"] for part in parts if part["type"] == "text")])
        if images:
            self._result_images += [_text(f"Images in the result of {message.call_id}:"), *images]
        content = text if text.strip() else "(no text)"
        self._messages.append({"role": "tool", "tool_call_id": message.call_id, "content": content})
        return self._messages[-1]

    def _add_result_images(self) -> None:
        if self._result_images:
            self._add_user_parts(self._result_images)
            self._result_images = []

    def _add_user_parts(self, parts: list[Json]) -> None:
        if self._last_role() == "user":
            self._messages[-1]["content"] += parts
            return
        if self._last_role() == "tool" and MISTRAL.search(self._route.model):
            self._messages.append({"role": "assistant", "content": "(results received)"})
        self._messages.append({"role": "user", "content": parts})

    def _last_role(self) -> str | None:
        return self._messages[-1]["role"] if self._messages else None

    def _image(self, image: Image) -> Json:
        if not self._sees_images:
            return _text(f"[Image {image.path} left out: this model does not take images]")
        try:
            data = base64.b64encode(Path(image.path).read_bytes()).decode()
        except OSError as error:
            return _text(f"[Image {image.path} left out: {error.strerror}]")
        return {"type": "image_url", "image_url": {"url": f"data:{image.media_type};base64,{data}"}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _mark(piece: Json) -> None:
    piece["cache_control"] = {"type": "ephemeral"}


def _tool(tool: ToolSpec, route: Route) -> Json:
    function = msgspec.to_builtins(tool)
    if route.provider in ("azure", "openai") and OPENAI_MODEL.search(route.model):
        function["strict"] = False  # or the Responses API makes every optional argument a required one
    return {"type": "function", "function": function}


def _call(call: ToolCall) -> Json:
    """Returns a past call in a valid form, even if the model cut it off or misnamed it."""
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unnamed"
    arguments = call.arguments if is_json_object(call.arguments) else "{}"
    return {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _with_plain_text(message: Json) -> Json:
    """Joins a message's text parts into a string, since not every server takes a list."""
    parts = message["content"]
    if isinstance(parts, list) and all(part["type"] == "text" for part in parts):
        message["content"] = "\n\n".join(part["text"] for part in parts)
    return message
