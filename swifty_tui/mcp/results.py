"""Turns a server's reply into a tool's output, or into text."""

import mimetypes

from swifty_tui.llm.interface import Image
from swifty_tui.mcp.interface import Blob, ServerReply
from swifty_tui.tools.images import MAX_IMAGE_BYTES, image_kind
from swifty_tui.tools.interface import ResultFacts, ToolContext, ToolOutput


def to_text(reply: ServerReply) -> str:
    """Returns the text of a reply, for a prompt or a mention. Other parts are only named."""
    return "\n\n".join(part if isinstance(part, str) else f"[{part}, left out]" for part in reply.parts)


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
            texts.append(f"[{part}, could not be saved: {error.strerror}]")
            continue
        texts.append(f"[{part}, saved as {path}]")
        if context.sees_images and (media_type := _viewable_type(part)):
            images.append(Image(str(path), media_type, len(part.data)))
    text = "\n".join(texts) or "(no output)"
    return ToolOutput(text, failed=reply.failed, facts=ResultFacts(document=True), images=tuple(images))


def _viewable_type(blob: Blob) -> str | None:
    if not blob.media_type.startswith("image/") or len(blob.data) > MAX_IMAGE_BYTES:
        return None
    kind = image_kind(blob.data)
    return kind and f"image/{kind}"
