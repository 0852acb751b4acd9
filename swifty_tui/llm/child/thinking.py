"""Reasoning data that a provider wants back: collected from a stream, and returned to that model alone."""

from typing import Any

from swifty_tui.llm.route import Route

Block = dict[str, Any]

# The fields in which a server sends reasoning as plain text, with no signature.
PLAIN_FIELDS = ("reasoning", "reasoning_content")
# These stream only a summary as text. They want their signed data back, and nothing else.
SEND_SUMMARIES = {"anthropic", "bedrock", "gemini", "vertex_ai"}
# litellm appends Gemini's signature to the id of the call that it belongs to.
SIGNATURE_SEPARATOR = "__thought__"
OUR_KEYS = ("model", "field", "calls_before")
STREAMED_TEXTS = ("thinking", "text", "summary", "signature")


class Thinking:
    """Collects a reply's reasoning blocks, each with its model, its field and its place among the calls."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._blocks: list[Block] = []
        self._plain_text: list[str] = []
        self._plain_field = "reasoning_content"
        self._text_signatures: list[str] = []

    def add(self, delta: Any, calls_before: int) -> None:
        for fragment in getattr(delta, "thinking_blocks", None) or ():
            self._add_fragment("thinking_blocks", dict(fragment, calls_before=calls_before))
        for fragment in getattr(delta, "reasoning_details", None) or ():
            self._add_fragment("reasoning_details", dict(fragment))
        for item in getattr(delta, "reasoning_items", None) or ():
            self.keep("reasoning_items", dict(item))
        if text := getattr(delta, "reasoning_content", None):
            self._plain_text.append(text)
            self._plain_field = next(field for field in PLAIN_FIELDS if getattr(delta, field, None))
        if not delta.tool_calls:
            extras = getattr(delta, "provider_specific_fields", None) or {}
            self._text_signatures += extras.get("thought_signatures") or ()

    def keep(self, field: str, block: Block) -> None:
        self._blocks.append({**block, "model": self._route.model, "field": field})

    def without_signature(self, call_id: str, position: int) -> str:
        """Returns a call's plain id, and keeps the signature that litellm has put in it."""
        plain_id, _, signature = call_id.partition(SIGNATURE_SEPARATOR)
        if signature:
            self.keep("tool_calls", {"position": position, "signature": signature})
        return plain_id

    def finish(self) -> tuple[Block, ...]:
        # A block that was cut off before its signature would be refused.
        self._blocks = [b for b in self._blocks if b.get("type") != "thinking" or b.get("signature")]
        is_summary = self._blocks or self._route.provider in SEND_SUMMARIES or self._route.is_gpt
        if self._plain_text and not is_summary:
            self.keep(self._plain_field, {"thinking": join_text(self._plain_text)})
        if self._text_signatures:
            self.keep("thought_signatures", {"signatures": self._text_signatures})
        return tuple(self._blocks)

    def _add_fragment(self, field: str, fragment: Block) -> None:
        last = self._blocks[-1] if self._blocks else {}
        continues = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
        if not continues or last.get("field") != field or last.get("signature") or "data" in fragment:
            self.keep(field, fragment)
            return
        for key, value in fragment.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in STREAMED_TEXTS else value


def join_text(pieces: list[str]) -> str:
    """Joins streamed pieces. It mends a surrogate pair that was split, and replaces a lone half."""
    return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def with_thinking(message: Block, blocks: list[Block]) -> list[Block]:
    """Adds reasoning blocks to an assistant message, which may split it into several.

    Claude wants each block where it wrote it, but litellm puts a message's blocks before its calls.
    So a block that followed a call starts another message, which litellm joins to the one before.
    """
    pieces, calls_passed = [message], 0
    for kept in blocks:
        block = {key: value for key, value in kept.items() if key not in OUR_KEYS}
        if (cut := kept.get("calls_before", 0) - calls_passed) > 0:
            calls, calls_passed = message.get("tool_calls", []), calls_passed + cut
            message["tool_calls"] = calls[:cut]
            pieces.append(message := {"role": "assistant", "content": None, "tool_calls": calls[cut:]})
        match kept["field"]:
            case "reasoning" | "reasoning_content" as field:
                message[field] = block["thinking"]
            case "thought_signatures":
                message["provider_specific_fields"] = {"thought_signatures": block["signatures"]}
            case "tool_calls":
                for call in message.get("tool_calls", ())[block["position"] : block["position"] + 1]:
                    call["provider_specific_fields"] = {"thought_signature": block["signature"]}
            case "phases":
                pieces[-1:] = _split_by_phase(message, block["parts"])
            case field:
                message.setdefault(field, []).append(block)
    return pieces


def _split_by_phase(message: Block, parts: list[Block]) -> list[Block]:
    """Splits a GPT reply into its commentary and its answer, which go back as separate messages."""
    text = message["content"] or ""
    if len(text) != parts[-1]["end"]:  # the text has been edited since
        parts = [parts[-1] | {"start": 0, "end": len(text)}]
    leading = [
        {"role": "assistant", "content": text[part["start"] : part["end"]], "phase": part["phase"]}
        for part in parts[:-1]
    ]
    message |= {"content": text[parts[-1]["start"] :] or None, "phase": parts[-1]["phase"]}
    if leading and "reasoning_items" in message:
        leading[0]["reasoning_items"] = message.pop("reasoning_items")
    return [*leading, message]
