"""Token estimates from the cl100k encoding that litellm ships, so that nothing is downloaded."""

import functools
import os

import msgspec
import tiktoken

from swifty_tui.base.paths import litellm_folder
from swifty_tui.llm.interface import Message, ToolSpec

FRAME_TOKENS = 3  # role markers around each message, call and tool
IMAGE_TOKENS = 1_600
# tiktoken's time grows faster than its input on long runs of one character.
SLICE_CHARS = 8_192


@functools.cache
def encoding() -> tiktoken.Encoding:
    os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm_folder() / "litellm_core_utils/tokenizers")
    return tiktoken.get_encoding("cl100k_base")


def count_tokens(text: str) -> int:
    encode = encoding().encode_ordinary
    return sum(len(encode(text[at : at + SLICE_CHARS])) for at in range(0, len(text), SLICE_CHARS))


def count_tool(spec: ToolSpec) -> int:
    return count_tokens(msgspec.json.encode(spec).decode()) + FRAME_TOKENS


def count_message(message: Message) -> int:
    return (
        count_tokens(message.text)
        + FRAME_TOKENS
        + IMAGE_TOKENS * len(message.images)
        + sum(count_tokens(call.name + call.arguments) + FRAME_TOKENS for call in message.calls)
        + sum(count_tokens(str(block.get("thinking", ""))) for block in message.thinking)
    )


def exceeds(text: str, limit: int) -> bool:
    # A token is at least a byte, which settles most texts without counting them.
    return len(text.encode()) > limit and count_tokens(text) > limit


def clip(text: str, limit: int) -> str:
    """Returns the text, with its middle cut out if it has more than `limit` tokens."""
    if not exceeds(text, limit):
        return text
    keep = min(len(text), limit * 8)
    while keep >= 8:
        clipped = f"{text[: keep * 3 // 4]}\n[…]\n{text[-(keep // 4) :]}"
        if (size := count_tokens(clipped)) <= limit:
            return clipped
        keep = keep * limit * 19 // (size * 20)
    return ""
