"""Converts the SDK's results and lists to plain data."""

import base64
import json
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types

from swifty_tui.mcp.interface import Blob, ListedPrompt, ListedTool, ServerReply


def from_tool_result(result: types.CallToolResult) -> ServerReply:
    parts = [from_block(block) for block in result.content]
    structured = result.structured_content
    if structured is not None and not _is_repeated(structured, parts):
        parts.append(json.dumps(structured, ensure_ascii=False))
    return ServerReply(tuple(parts), failed=bool(result.is_error))


def from_prompt_result(result: types.GetPromptResult) -> ServerReply:
    """Converts a prompt to one user message. If it is a dialogue, each turn is labelled with its role."""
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
    """Tells whether the text parts already hold the structured content, as the specification advises."""
    texts = [part for part in parts if isinstance(part, str)]
    values = list(map(_as_value, texts))
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:  # such as {"result": "the text"}
        forms += structured.values()
    given = [*texts, *values, texts, values]  # as one of the parts, or as all of them
    return bool(texts) and any(form in given for form in forms)


def _as_value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


async def mend_tool_list(
    message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """Repairs careless tool schemas, since the SDK would refuse the whole list because of one."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    named = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
    return result | {"tools": list(map(_mend_tool, named))}


def _mend_tool(tool: dict[str, Any]) -> dict[str, Any]:
    given = tool.get("inputSchema")
    schema: dict[str, Any] = (given if isinstance(given, dict) else {}) | {"type": "object"}
    for keyword, kind in (("properties", dict), ("required", list), ("$schema", str)):
        if not isinstance(schema.get(keyword), kind):
            schema.pop(keyword, None)
    if "required" in schema:
        schema["required"] = list(map(str, schema["required"]))
    if "properties" in schema:
        schema["properties"] = {
            name: part if isinstance(part, dict) else {} for name, part in schema["properties"].items()
        }
    annotations = tool.get("annotations")
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or ""),
        "annotations": {
            "readOnlyHint": isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
        },
        "inputSchema": schema,
    }


def from_tool(tool: types.Tool) -> ListedTool:
    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
    return ListedTool(tool.name, tool.description or "", tool.input_schema, read_only)


def from_prompt(prompt: types.Prompt) -> ListedPrompt:
    arguments = prompt.arguments or []
    return ListedPrompt(
        name=prompt.name,
        description=prompt.description or prompt.title or "",
        arguments=tuple(argument.name for argument in arguments),
        required=tuple(argument.name for argument in arguments if argument.required),
    )
