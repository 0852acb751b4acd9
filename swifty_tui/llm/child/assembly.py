"""Builds a completion out of litellm's chunks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from swifty_tui.llm.child.thinking import Thinking
from swifty_tui.llm.child.wire import is_json_object
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ToolCall, Usage
from swifty_tui.llm.route import Route

FINISHES: dict[str, Literal["length", "refusal"]] = {
    "length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}
# Gemini gives up on a call that it wrote badly, and litellm reports an ordinary stop.
BROKEN_FINISHES = ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL")


@dataclass
class _OpenCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Assembly:
    def __init__(self, route: Route) -> None:
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._thinking = Thinking(route)
        self._calls: list[_OpenCall] = []
        self._call_at: dict[int, _OpenCall] = {}
        self._finish: Literal["stop", "length", "refusal"] = "stop"
        self.usage: Any = None  # litellm's

    def add(self, chunk: Any) -> Iterator[Delta]:
        self.usage = getattr(chunk, "usage", None) or self.usage
        for choice in chunk.choices[:1]:
            delta = choice.delta
            native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason")
            if native in BROKEN_FINISHES:
                raise ModelError(Failure("transient", f"The model's reply broke off: {native}."))
            self._finish = FINISHES.get(choice.finish_reason, self._finish)
            self._thinking.add(delta, len(self._calls))
            if reasoning := getattr(delta, "reasoning_content", None):
                self._reasoning.append(reasoning)
                yield Delta("reasoning", _join_text([reasoning]))
            if refusal := getattr(delta, "refusal", None):
                self._finish = "refusal"
            if text := delta.content or refusal:
                self._text.append(text)
                yield Delta("text", _join_text([text]))
            yield from map(self._add_to_call, delta.tool_calls or ())

    def _add_to_call(self, piece: Any) -> Delta:
        name, arguments = piece.function.name or "", piece.function.arguments or ""
        call = self._call_at.get(piece.index)
        # Some servers give all their calls the same index.
        if call is None or (name and is_json_object("".join(call.arguments))):
            call = self._call_at[piece.index] = _OpenCall()
            self._calls.append(call)
        call.id = call.id or _join_text([piece.id or ""])
        call.name = call.name or _join_text([name])
        call.arguments.append(arguments)
        return Delta("call", _join_text([arguments]), call.name)

    def completion(self, cost: float | None) -> Completion:
        text, reasoning = _join_text(self._text), _join_text(self._reasoning)
        if self._finish == "stop" and not (text.strip() or self._calls):
            raise ModelError(Failure("transient", "The model sent an empty reply."))
        calls = tuple(
            ToolCall(
                self._thinking.without_signature(call.id, position),
                call.name,
                _join_text(call.arguments) or "{}",
            )
            for position, call in enumerate(self._calls)
        )
        thinking = self._thinking.finish(reasoning)
        return Completion(text, self._finish, reasoning, thinking, calls, _usage(self.usage), cost)


def _join_text(pieces: list[str]) -> str:
    """Rejoins a surrogate pair that was split between pieces, and replaces a lone half."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _usage(usage: Any) -> Usage | None:
    if not (usage and usage.prompt_tokens):
        return None
    details = usage.prompt_tokens_details
    return Usage(
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens or 0,
        cached_tokens=getattr(details, "cached_tokens", None) or 0,
        cache_write_tokens=getattr(details, "cache_write_tokens", None) or 0,
    )
