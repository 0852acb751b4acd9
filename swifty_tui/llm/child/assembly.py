"""Builds a completion out of litellm's chunks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from swifty_tui.llm.child.think_tags import ThinkTagSplitter
from swifty_tui.llm.child.thinking import Thinking, join_text
from swifty_tui.llm.child.wire import is_json_object
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ToolCall, Usage
from swifty_tui.llm.route import Route

FINISHES: dict[str, Literal["length", "refusal"]] = {
    "length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}
# The finish reasons by which Mistral, OpenRouter, Z.ai, DeepSeek and Gemini say that a reply failed.
BROKEN_FINISHES = (
    *("error", "network_error", "insufficient_system_resource"),
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"),
)
FIRST_HALF = re.compile(r"[\ud800-\udbff]\Z")  # of a UTF-16 surrogate pair
PHASE_SEPARATOR = "\n\n"


@dataclass
class _OpenCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Assembly:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._think_tags = ThinkTagSplitter()
        self._thinking = Thinking(route)
        self._phases: list[dict[str, Any]] = []  # where a GPT reply's commentary and its answer start and end
        self._calls: list[_OpenCall] = []
        self._call_at: dict[int, _OpenCall] = {}
        self._finish: Literal["stop", "length", "refusal"] = "stop"
        self.reported_usage: Any = None  # as litellm gives it

    @property
    def has_begun(self) -> bool:
        return bool(self._text or self._reasoning or self._calls)

    def add(self, chunk: Any) -> Iterator[Delta]:
        self.reported_usage = getattr(chunk, "usage", None) or self.reported_usage
        for choice in chunk.choices[:1]:
            delta = choice.delta
            for reason in (choice.finish_reason, _extra(choice, "native_finish_reason")):
                if reason in BROKEN_FINISHES:
                    message = f"The model's reply broke off: {reason}."
                    raise ModelError(Failure("transient", message, reply_began=True))
            self._finish = FINISHES.get(choice.finish_reason, self._finish)
            self._thinking.add(delta, len(self._calls))
            if reasoning := getattr(delta, "reasoning_content", None):
                self._think_tags.note_other_reasoning()
                yield from self._record([Delta("reasoning", reasoning)])
            if refusal := getattr(delta, "refusal", None):
                self._finish = "refusal"
            if text := delta.content or refusal:
                phase = _extra(chunk, "phase")
                yield from self._record(self._in_phase(text, phase) if phase else self._think_tags.add(text))
            yield from map(self._add_to_call, delta.tool_calls or ())

    def end(self) -> Iterator[Delta]:
        """Yields the text that was held back in case it began a tag."""
        return self._record(self._think_tags.add("", is_last=True))

    def completion(self) -> Completion:
        calls = tuple(
            ToolCall(
                self._thinking.without_signature(call.id, position),
                call.name,
                join_text(call.arguments) or "{}",
            )
            for position, call in enumerate(self._calls)
        )
        if self._phases:
            self._thinking.keep("phases", {"parts": self._phases})
        text, reasoning = join_text(self._text), join_text(self._reasoning)
        return Completion(text, self._finish, reasoning, self._thinking.finish(), calls, self._usage())

    def _record(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if delta.kind == "retract":
                self._text.clear()
                yield delta
                continue
            pieces = self._text if delta.kind == "text" else self._reasoning
            # Some servers split an emoji between deltas. Its first half is shown together with its second.
            first_half = FIRST_HALF.search(pieces[-1][-1:]) if pieces else None
            pieces.append(delta.text)
            shown = FIRST_HALF.sub("", first_half[0] + delta.text if first_half else delta.text)
            yield Delta(delta.kind, join_text([shown]))

    def _in_phase(self, text: str, phase: str) -> Iterator[Delta]:
        """Starts a new paragraph where commentary ends and the answer begins."""
        if not self._phases:
            self._phases.append({"phase": phase, "start": 0, "end": 0})
        elif phase != self._phases[-1]["phase"]:
            start = self._phases[-1]["end"] + len(PHASE_SEPARATOR)
            self._phases.append({"phase": phase, "start": start, "end": start})
            yield Delta("text", PHASE_SEPARATOR)
        self._phases[-1]["end"] += len(text)
        yield Delta("text", text)

    def _add_to_call(self, piece: Any) -> Delta:
        name, arguments = piece.function.name or "", piece.function.arguments or ""
        call = self._call_at.get(piece.index)
        # Some servers give all their calls the same index.
        if call is None or (name and is_json_object("".join(call.arguments))):
            call = self._call_at[piece.index] = _OpenCall()
            self._calls.append(call)
        call.id = call.id or join_text([piece.id or ""])
        call.name = call.name or join_text([name])
        call.arguments.append(arguments)
        return Delta("call", join_text([arguments]), call.name)

    def _usage(self) -> Usage | None:
        usage = self.reported_usage
        if not usage or (usage.prompt_tokens or 0) <= 0:
            return None
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None)
        if self._route.provider in ("gemini", "vertex_ai"):  # Google leaves out a count of zero
            cached = cached or 0
        written = getattr(usage.prompt_tokens_details, "cache_write_tokens", None)
        return Usage(
            prompt_tokens=usage.prompt_tokens,
            completion_tokens=usage.completion_tokens or 0,
            cached_tokens=cached and min(cached, usage.prompt_tokens),
            cache_write_tokens=written and min(written, usage.prompt_tokens),
        )


def _extra(part: Any, name: str) -> Any:
    return (getattr(part, "provider_specific_fields", None) or {}).get(name)
