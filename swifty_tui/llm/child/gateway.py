"""The calls to litellm. Import this module only after `patches.load_litellm` has run."""

import contextlib
import ssl
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, get_ssl_configuration
from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.assembly import Assembly
from swifty_tui.llm.child.failures import classify, is_unreachable, refuses_reasoning
from swifty_tui.llm.child.patches import current_client, list_ollama_model
from swifty_tui.llm.child.transport import BatchingTransport
from swifty_tui.llm.child.wire import SELF_HOSTED, completion_arguments
from swifty_tui.llm.interface import Completion, Delta, Failure, Message, ModelError, ModelInfo, Request
from swifty_tui.llm.keys import provider_keys
from swifty_tui.llm.route import OLLAMA, Route, route_for

# The providers whose calls use Swifty's transport. The others keep litellm's own HTTP client.
TAKE_OUR_TRANSPORT = {
    *SELF_HOSTED,
    *(OLLAMA, "anthropic", "deepseek", "gemini", "groq", "mistral", "moonshot", "openrouter", "xai", "zai"),
}
SILENCE_SECONDS = 300
LOCAL_SILENCE_SECONDS = 1_800  # a local server says nothing while it reads a long prompt
# A server that has answered before may be restarting, and is worth this many more tries.
TRIES_WHEN_UNREACHABLE = 3
DUMMY_REPLY = b'data: {"choices":[{"index":0,"delta":{"content":"."},"finish_reason":"stop"}]}\n\n'


class Gateway:
    def __init__(
        self,
        environment: Mapping[str, str],
        silence: float | None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._environment = environment
        self._silence = silence
        self._http = httpx.AsyncClient(transport=transport or BatchingTransport(_tls), trust_env=False)
        self._handler = AsyncHTTPHandler(client=self._http, follow_redirects=False)
        self._tries_left: dict[Route, int] = {}

    async def complete(
        self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]
    ) -> Completion:
        try:
            return await self._call(request, info, on_delta)
        except ModelError as error:
            if not (refuses_reasoning(error.failure) and any(m.thinking for m in request.messages)):
                raise
        # Reasoning is signed for one account and one history, so a new key or a lost image makes it invalid.
        messages = tuple(replace(message, thinking=()) for message in request.messages)
        return await self._call(replace(request, messages=messages), info, on_delta)

    async def close(self) -> None:
        await self._http.aclose()

    async def _call(self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]) -> Completion:
        route = _checked_route(request.settings, self._environment)
        if route.provider == OLLAMA:
            list_ollama_model(route.model)
        assembly = Assembly(route)
        async with contextlib.aclosing(self._chunks(request, route, info)) as chunks:
            async for chunk in chunks:
                for delta in assembly.add(chunk):
                    on_delta(delta)
        return assembly.completion(_cost(route, info, assembly.usage))

    async def _chunks(self, request: Request, route: Route, info: ModelInfo) -> AsyncGenerator[Any]:
        current_client.set(self._handler if route.provider in TAKE_OUR_TRANSPORT else None)
        try:
            stream = await litellm.acompletion(
                **completion_arguments(request, route, info),
                client=current_client.get(),
                timeout=self._silence or (LOCAL_SILENCE_SECONDS if route.is_local else SILENCE_SECONDS),
            )
            async with contextlib.aclosing(stream):
                async for chunk in stream:
                    yield chunk
                    # litellm holds usage back for a last chunk of its own, wherever the server sent it.
                    if getattr(chunk, "usage", None):
                        break  # all that is left is its logging, which copies the whole request
        except Exception as error:
            raise ModelError(self._failure(error, request, route)) from None
        self._tries_left[route] = TRIES_WHEN_UNREACHABLE
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise ModelError(Failure("transient", "The reply stopped before its end."))

    def _failure(self, error: Exception, request: Request, route: Route) -> Failure:
        failure = classify(error, request, route, provider_keys(self._environment))
        if is_unreachable(error) and self._tries_left.get(route):
            self._tries_left[route] -= 1
            return replace(failure, kind="transient")
        return failure


async def make_dummy_call() -> None:
    """Makes a call that is answered in memory, so that litellm imports what a first call needs."""
    gateway = Gateway({}, None, httpx.MockTransport(lambda _: httpx.Response(200, content=DUMMY_REPLY)))
    settings = ModelSettings("openai/dummy", "http://dummy.invalid/v1", api_key="none")
    request = Request(settings, ModelInfo().window, ".", (), (Message("user", "."),))
    try:
        await gateway.complete(request, ModelInfo(), lambda _: None)
    finally:
        await gateway.close()


def _checked_route(settings: ModelSettings, environment: Mapping[str, str]) -> Route:
    route = route_for(settings, environment)
    if route.url and not route.url.startswith(("http://", "https://")):
        raise ModelError(Failure("fatal", "base_url must start with http:// or https://."))
    if route.key and not (route.key.isascii() and route.key.isprintable()):
        raise ModelError(
            Failure("fatal", "The key has a line break or another stray character. Copy it again.")
        )
    if route.provider == "openai" and not (route.url or route.key):
        raise ModelError(
            Failure("fatal", "openai needs a key. Set OPENAI_API_KEY, or api_key in the configuration.")
        )
    if settings.base_url and route.provider and route.provider not in litellm.provider_list:
        # Served models often have a slash in their own name, as in Qwen/Qwen3-8B.
        return route_for(replace(settings, model=f"openai/{settings.model}"), environment)
    return route


def _tls() -> ssl.SSLContext | bool:
    configured = get_ssl_configuration()
    return ssl.create_default_context(cafile=configured) if isinstance(configured, str) else configured


def _cost(route: Route, info: ModelInfo, usage: Any) -> float | None:
    if not (usage and usage.prompt_tokens):
        return None
    if charged := getattr(usage, "cost", None):
        return float(charged)
    if info.input_price is None:
        return None
    try:
        return sum(litellm.cost_per_token(model=route.model, usage_object=usage)) or None
    except Exception:  # litellm raises the bare class for a model that it cannot price
        return None
