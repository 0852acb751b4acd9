"""Turns a server's reply into a tool's output, or into text."""

import asyncio
import mimetypes

from swifty_tui.base.errors import ToolError
from swifty_tui.mcp.interface import Blob, ServerReply
from swifty_tui.tools.images import attach_image
from swifty_tui.tools.interface import ResultFacts, ToolContext, ToolOutput


def to_text(reply: ServerReply) -> str:
    """Returns the text of a reply, for a prompt or a mention. Other parts are only named."""
    return "\n\n".join(part if isinstance(part, str) else f"[{part}, left out]" for part in reply.parts)


async def to_output(reply: ServerReply, context: ToolContext) -> ToolOutput:
    texts, images = [], []
    for part in reply.parts:
        if isinstance(part, str):
            texts.append(context.mask(part))
            continue
        texts.append(_save(part, context))
        if context.sees_images and part.media_type.startswith("image/"):
            try:
                images.append(await asyncio.to_thread(attach_image, part.data, context))
            except ToolError as error:
                texts.append(f"[{error}]")
    text = "\n".join(texts) or "(no output)"
    return ToolOutput(text, failed=reply.failed, facts=ResultFacts(document=True), images=tuple(images))


def _save(blob: Blob, context: ToolContext) -> str:
    """Saves bytes to a file, and returns the line that tells the model of it."""
    try:
        path = context.new_file(mimetypes.guess_extension(blob.media_type) or ".bin")
        path.write_bytes(blob.data)
    except OSError as error:
        return f"[{blob}, could not be saved: {error.strerror}]"
    return f"[{blob}, saved as {path}]"
