"""Reasoning data that a provider wants back: collected from a stream, and returned to that model alone."""

from typing import Any

from swifty_tui.llm.route import Route

Block = dict[str, Any]

# These refuse a tool call whose reasoning text is missing.
WANT_PLAIN_REASONING = {"deepseek", "moonshot", "zai"}
# litellm appends Gemini's signature to the id of the call that it belongs to.
SIGNATURE_SEPARATOR = "__thought__"
OUR_KEYS = ("model", "field", "calls_before")
STREAMED_TEXTS = ("thinking", "text", "summary", "signature")


class Thinking:
    """Collects a reply's reasoning blocks, each with its model, its field and its place among the calls."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._blocks: list[Block] = []

    def add(self, delta: Any, calls_before: int) -> None:
        for fragment in getattr(delta, "thinking_blocks", None) or ():
            self._add_fragment("thinking_blocks", dict(fragment, calls_before=calls_before))
        for fragment in getattr(delta, "reasoning_details", None) or ():
            self._add_fragment("reasoning_details", dict(fragment))
        for item in getattr(delta, "reasoning_items", None) or ():
            self._keep("reasoning_items", dict(item))

    def without_signature(self, call_id: str, position: int) -> str:
        plain_id, _, signature = call_id.partition(SIGNATURE_SEPARATOR)
        if signature:
            self._keep("tool_calls", {"position": position, "signature": signature})
        return plain_id

    def finish(self, reasoning: str) -> tuple[Block, ...]:
        if reasoning and self._route.provider in WANT_PLAIN_REASONING:
            self._keep("reasoning_content", {"thinking": reasoning})
        # A block that was cut off before its signature would be refused.
        return tuple(b for b in self._blocks if b.get("type") != "thinking" or b.get("signature"))

    def _keep(self, field: str, block: Block) -> None:
        self._blocks.append({**block, "model": self._route.model, "field": field})

    def _add_fragment(self, field: str, fragment: Block) -> None:
        last = self._blocks[-1] if self._blocks else {}
        continues = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
        if not continues or last.get("field") != field or last.get("signature") or "data" in fragment:
            self._keep(field, fragment)
            return
        for key, value in fragment.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in STREAMED_TEXTS else value


def with_thinking(message: Block, blocks: tuple[Block, ...], route: Route) -> list[Block]:
    """Adds this model's reasoning blocks to an assistant message, which may split it into several.

    Claude wants each block where it wrote it, but litellm puts a message's blocks before its calls.
    So a block that followed a call starts another message, which litellm joins to the one before.
    """
    if route.provider in WANT_PLAIN_REASONING and "tool_calls" in message:
        message["reasoning_content"] = " "  # in case a compaction has removed the reasoning
    pieces, calls_passed = [message], 0
    for kept in blocks:
        if kept.get("model") != route.model:
            continue
        block = {key: value for key, value in kept.items() if key not in OUR_KEYS}
        if (cut := kept.get("calls_before", 0) - calls_passed) > 0:
            calls, calls_passed = message.get("tool_calls", []), calls_passed + cut
            message["tool_calls"] = calls[:cut]
            pieces.append(message := {"role": "assistant", "content": None, "tool_calls": calls[cut:]})
        match kept["field"]:
            case "reasoning_content":
                message["reasoning_content"] = block["thinking"]
            case "tool_calls":
                for call in message.get("tool_calls", ())[block["position"] : block["position"] + 1]:
                    call["provider_specific_fields"] = {"thought_signature": block["signature"]}
            case field:
                message.setdefault(field, []).append(block)
    return pieces
