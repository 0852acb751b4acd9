"""The SDK's content blocks as plain text and bytes."""

import base64
import json

from mcp import types

from swifty_tui.mcp.interface import Blob, ServerReply


def from_tool_result(result: types.CallToolResult) -> ServerReply:
    parts = [from_block(block) for block in result.content]
    structured = result.structured_content
    if structured is not None and not _is_repeated(structured, parts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    return ServerReply(tuple(parts), failed=bool(result.is_error))


def from_prompt(result: types.GetPromptResult) -> ServerReply:
    """A prompt becomes one user message, so the assistant's turns in it are labelled."""
    parts: list[str | Blob] = []
    dialogue = any(message.role != "user" for message in result.messages)
    for message in result.messages:
        part = from_block(message.content)
        parts.append(f"{message.role.title()}: {part}" if dialogue and isinstance(part, str) else part)
    return ServerReply(tuple(parts))


def from_resource(contents: types.TextResourceContents | types.BlobResourceContents) -> str | Blob:
    if isinstance(contents, types.TextResourceContents):
        return contents.text
    blob = Blob(base64.b64decode(contents.blob), contents.mime_type or "application/octet-stream")
    return blob.data.decode(errors="replace") if blob.media_type.startswith("text/") else blob


def from_block(block: object) -> str | Blob:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return Blob(base64.b64decode(block.data), block.mime_type)
        case types.EmbeddedResource():
            return from_resource(block.resource)
        case types.ResourceLink():
            return f"Resource {block.uri}: {block.description or block.name}"
    return f"[{type(block).__name__}, left out]"


def _is_repeated(structured: object, parts: list[str | Blob]) -> bool:
    """Servers should also give structured content as text, and the model need not read it twice."""
    texts = [part for part in parts if isinstance(part, str)]
    values = list(map(_as_value, texts))
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:  # such as {"result": "the text"}
        forms += structured.values()
    return any(form in texts or form in values or form in (texts, values) for form in forms if texts)


def _as_value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
