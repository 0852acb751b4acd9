"""A model as plain data, so that litellm can run in this process or another."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec.structs import force_setattr

from swifty_tui.base.errors import UserError
from swifty_tui.base.record import Record, Tagged
from swifty_tui.config.schema import ModelSettings

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
LARGEST_COUNT = 100_000_000


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]


class LoadedTool(Record):
    """A deferred tool, and the call whose result made it available."""

    call_id: str
    spec: ToolSpec


class ToolCall(Record):
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


class Image(Record):
    path: str
    media_type: str
    size_bytes: int


class Message(Record, omit_defaults=True):
    """One message of a conversation.

    `thinking` is the provider's own reasoning data, which goes back unchanged. It is valid only while the
    system prompt, the tools and every earlier message are as they were when it was written.
    """

    role: Literal["user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    thinking: tuple[dict[str, Any], ...] = ()


class ModelInfo(Record):
    """A model's limits and prices. `input_price` is dollars a token; the other prices are multiples of it."""

    window: int = 128_000
    window_source: str = "default"
    max_output_tokens: int | None = None
    input_price: float | None = None
    long_prices: tuple[tuple[int, float], ...] = ()  # dollars an input token, in prompts above each size
    output_price: float = 5
    cache_read_price: float = 0.1
    cache_write_price: float = 1.25
    hour_cache_write_price: float | None = None  # None if a request cannot ask for an hour's cache
    cache_seconds: float = 300
    cache_refreshable: bool = False  # whether `Request.refresh_only` is cheap and keeps the cache alive
    sees_images: bool = False
    truncates_silently: bool = False  # Ollama drops the start of a long prompt and answers 200
    efforts: tuple[str, ...] | None = None  # the levels of `reasoning_effort` that it takes; None if unknown
    thinks_by_default: bool = False
    takes_tool_references: bool = False  # whether `Request.loaded_tools` is sent
    relative: str | None = None  # for a model that litellm's table lacks, the entry that stands in for it

    def dollars(self, tokens: float, prompt_size: int) -> float | None:
        """Returns what so many uncached input tokens cost in a prompt of that size."""
        tiers = (price for size, price in reversed(self.long_prices) if prompt_size > size)
        price = next(tiers, self.input_price)
        return None if price is None else tokens * price


class Request(Record):
    settings: ModelSettings
    window: int
    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    breakpoints: tuple[int, ...] = ()  # up to three messages, by index, that end a cached prefix
    max_output_tokens: int | None = None
    loaded_tools: tuple[LoadedTool, ...] = ()
    cache_seconds: float | None = None  # how long the cache should last, where that can be chosen
    refresh_only: bool = False  # only reads the cache again; the reply is cut as short as the API allows
    conversation: str = ""  # a stable id, by which a provider sends requests to the same cache


class Delta(Tagged):
    """A piece of a streaming reply. For a call, `text` is a piece of its arguments.

    `retract` takes back all that was streamed so far. That text turned out to be reasoning, and comes again.
    """

    kind: Literal["text", "reasoning", "call", "retract"]
    text: str
    tool: str = ""


class Usage(Record):
    """The provider's token counts, each kept between zero and `LARGEST_COUNT`. None means not reported."""

    prompt_tokens: int  # cached ones included
    completion_tokens: int
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if (count := getattr(self, name)) is not None:
                force_setattr(self, name, min(max(count, 0), LARGEST_COUNT))


class Completion(Tagged):
    """A whole reply. It may be empty, with neither text nor calls."""

    text: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    reasoning: str = ""
    thinking: tuple[dict[str, Any], ...] = ()
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None  # None if the server reported none
    cost: float | None = None


class Failure(Tagged):
    """Why a call failed. Its `kind` says what can help.

    transient  The same request may work later.
    overflow   The request has too many tokens.
    too_large  The request has too many bytes.
    bad_tool   The schema of `tool` was refused.
    rejected   Something in the messages was refused, such as a broken image.
    fatal      The user must change something.
    """

    kind: Literal["transient", "overflow", "too_large", "bad_tool", "rejected", "fatal"]
    message: str  # one line that says what to change
    retry_after: float | None = None
    limit: int | None = None  # the window, if the provider named it
    counted: int | None = None  # the size of the request, if the provider named it
    tool: str | None = None
    message_index: int | None = None  # the rejected one of `Request.messages`, if the provider named it
    about_image: bool = False  # the provider's reason for rejecting speaks of an image
    may_be_content: bool = False  # the error does not say so, but something in the messages could cause it
    key_refused: bool = False
    reply_began: bool = False  # the model had started to answer, so the attempt probably cost money


class ModelError(UserError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Model(Protocol):
    async def warm_up(self) -> None:
        """Begins to load litellm ahead of the first request. Optional, and safe to repeat."""

    async def describe(self, settings: ModelSettings) -> ModelInfo:
        """Returns the model's limits and prices, without waiting for litellm to load."""

    async def list_models(self, settings: ModelSettings) -> tuple[str, ...]:
        """Returns the names, as `model` takes them, of the chat models on the same server or provider."""

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> Completion:
        """Makes one attempt at a reply, or raises `ModelError`. Cancelling it closes the connection."""

    async def close(self) -> None: ...
