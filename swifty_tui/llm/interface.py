"""A model as plain data, so that litellm can run in this process or another."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from swifty_tui.base.errors import UserError
from swifty_tui.base.record import Record, Tagged
from swifty_tui.config.schema import ModelSettings


class ToolSpec(Record):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolCall(Record):
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


class Image(Record):
    path: str
    media_type: str
    size_bytes: int


class Message(Record, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    thinking: tuple[dict[str, Any], ...] = ()  # the provider's own reasoning data, to go back unchanged


class ModelInfo(Record):
    """A model's limits and prices. `input_price` is dollars a token; cache prices are multiples of it."""

    window: int = 128_000
    window_source: str = "default"
    max_output_tokens: int | None = None
    input_price: float | None = None
    long_prices: tuple[tuple[int, float], ...] = ()  # the input price of prompts above each size
    cache_read_price: float = 0.1
    cache_write_price: float = 1.25
    cache_seconds: float = 300
    sees_images: bool = False
    truncates_silently: bool = False  # Ollama drops the start of a long prompt and answers 200

    def dollars(self, tokens: float, prompt_size: int) -> float | None:
        """What so many uncached tokens cost in a prompt of that size."""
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


class Delta(Tagged):
    """A piece of a streaming reply. For a call, `text` is a piece of its arguments."""

    kind: Literal["text", "reasoning", "call"]
    text: str
    tool: str = ""


class Usage(Record):
    prompt_tokens: int  # cached ones included
    completion_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Completion(Tagged):
    text: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    reasoning: str = ""
    thinking: tuple[dict[str, Any], ...] = ()
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None  # None if the server reported none
    cost: float | None = None


class Failure(Tagged):
    """Why a call failed. `overflow`: too many tokens. `too_large`: too many bytes. `bad_tool`: a schema."""

    kind: Literal["transient", "overflow", "too_large", "bad_tool", "fatal"]
    message: str  # one line that says what to change
    retry_after: float | None = None
    limit: int | None = None  # the window, if the provider named it
    counted: int | None = None  # the size of the request, if the provider named it
    tool: str | None = None


class ModelError(UserError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Model(Protocol):
    async def warm_up(self) -> None:
        """Begins to load litellm ahead of the first request. Optional, and safe to repeat."""

    async def describe(self, settings: ModelSettings) -> ModelInfo:
        """Returns the model's limits and prices, without waiting for litellm to load."""

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> Completion:
        """Makes one attempt at a reply, or raises `ModelError`. Cancelling it closes the connection."""

    async def close(self) -> None: ...
