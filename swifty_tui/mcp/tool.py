"""A server's tool as one of Swifty's."""

import functools
import json
import mimetypes
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import format_bytes
from swifty_tui.llm.interface import Image, ToolSpec
from swifty_tui.llm.tokens import count_tool
from swifty_tui.mcp.interface import Blob, ListedTool, ServerReply
from swifty_tui.mcp.names import full_name, short_names
from swifty_tui.tools.images import MAX_IMAGE_BYTES, image_kind
from swifty_tui.tools.interface import Action, ResultFacts, ToolContext, ToolOutput, Traits

if TYPE_CHECKING:
    from swifty_tui.mcp.server import Server


class McpTool:
    def __init__(self, server: "Server", listed: ListedTool, name: str) -> None:
        self._server = server
        self._listed = listed
        self.spec = ToolSpec(name, listed.description, listed.schema)
        self.traits = Traits(read_only=listed.read_only)

    @functools.cached_property
    def tokens(self) -> int:
        return count_tool(self.spec)

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        if refusal := self._server.refusal(self.spec.name):
            raise ToolError(refusal)

        async def run() -> ToolOutput:
            reply = await self._server.request(
                lambda connection: connection.call_tool(self._listed.name, arguments, context.progress),
                tool=self.spec.name,
            )
            return to_output(reply, context)

        return external_action(self._server, self._listed.name, arguments, run)


def make_tools(server: "Server", listed: Sequence[ListedTool]) -> tuple[McpTool, ...]:
    by_name = {tool.name: tool for tool in listed}
    return tuple(
        McpTool(server, by_name[name], short) for name, short in short_names(server.slug, by_name).items()
    )


def external_action(
    server: "Server", name: str, arguments: dict[str, Any], run: Callable[[], Awaitable[ToolOutput]]
) -> Action:
    return Action(full_name(server.slug, name), "external", json.dumps(arguments, ensure_ascii=False), run)


def describe_blob(blob: Blob) -> str:
    return f"{blob.media_type}, {format_bytes(len(blob.data))}"


def to_text(reply: ServerReply) -> str:
    """For a prompt or a mention, which carry only text."""
    return "\n\n".join(
        part if isinstance(part, str) else f"[{describe_blob(part)}, left out]" for part in reply.parts
    )


def to_output(reply: ServerReply, context: ToolContext) -> ToolOutput:
    texts, images = [], []
    for part in reply.parts:
        if isinstance(part, str):
            texts.append(context.mask(part))
            continue
        try:
            path = context.new_file(mimetypes.guess_extension(part.media_type) or ".bin")
            path.write_bytes(part.data)
        except OSError as error:
            texts.append(f"[{describe_blob(part)}, could not be saved: {error.strerror}]")
            continue
        texts.append(f"[{describe_blob(part)}, saved as {path}]")
        if context.sees_images and (media_type := _viewable_type(part)):
            images.append(Image(str(path), media_type, len(part.data)))
    text = "\n".join(texts) or "(no output)"
    return ToolOutput(text, failed=reply.failed, facts=ResultFacts(document=True), images=tuple(images))


def _viewable_type(blob: Blob) -> str | None:
    if not blob.media_type.startswith("image/") or len(blob.data) > MAX_IMAGE_BYTES:
        return None
    kind = image_kind(blob.data)
    return kind and f"image/{kind}"
