"""The calls to litellm. Import this module only after `patches.load_litellm` has run."""

import contextlib
import math
import re
import ssl
from collections.abc import AsyncGenerator, Callable, Mapping
from contextvars import ContextVar
from typing import Any

import httpx
import litellm
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler, get_ssl_configuration
from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.arguments import NO_KEY, SELF_HOSTED, Call
from swifty_tui.llm.child.assembly import Assembly
from swifty_tui.llm.child.failures import CallError, classify, key_advice
from swifty_tui.llm.child.patches import current_client, list_model
from swifty_tui.llm.child.transport import BatchingTransport
from swifty_tui.llm.child.workarounds import Workarounds, known_workarounds, learn
from swifty_tui.llm.interface import (
    Completion,
    Delta,
    Failure,
    Message,
    ModelError,
    ModelInfo,
    Request,
    Usage,
)
from swifty_tui.llm.keys import provider_keys, subscription_file
from swifty_tui.llm.route import OLLAMA, PROVIDER_URLS, SUBSCRIPTIONS, Route, route_for

# The providers whose calls use Swifty's transport. The others keep litellm's own HTTP client.
TAKE_OUR_TRANSPORT = {
    *SELF_HOSTED,
    *(OLLAMA, "anthropic", "deepseek", "gemini", "groq", "mistral", "moonshot", "openrouter", "xai", "zai"),
}
SILENCE_SECONDS = 300
LOCAL_SILENCE_SECONDS = 1_800  # a local server says nothing while it reads a long prompt
# A local server that has answered before may be restarting, and is worth this many more tries.
TRIES_WHEN_UNREACHABLE = 3
HEADER_LINE = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[ -~]*", re.ASCII)
DUMMY_REPLY = b'data: {"choices":[{"index":0,"delta":{"content":"."},"finish_reason":"stop"}]}\n\n'

_current_route: ContextVar[Route] = ContextVar("current_route")


class Gateway:
    def __init__(
        self,
        environment: Mapping[str, str],
        silence: float | None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._environment = environment
        self._silence = silence
        self._http = httpx.AsyncClient(
            transport=transport or BatchingTransport(_tls),
            trust_env=False,
            event_hooks={"request": [_add_headers]},
        )
        self._handler = AsyncHTTPHandler(client=self._http, follow_redirects=False)
        # Both by URL and model, for those that have answered.
        self._workarounds: dict[tuple[str | None, str], Workarounds] = {}
        self._tries_left: dict[tuple[str | None, str], float] = {}

    async def complete(
        self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]
    ) -> Completion:
        """Calls the model, and again at once for each refusal that a change to the request can avoid."""
        route = _checked_route(request.settings, self._environment)
        list_model(route, info.relative)
        address = (route.url, route.model)
        workarounds = self._workarounds.get(address) or known_workarounds(route)
        while True:
            call, assembly = Call(request, route, info, workarounds), Assembly(route)
            try:
                await self._stream(call, assembly, on_delta)
                break
            except CallError as error:
                learned = learn(workarounds, error.status, error.text, request, call.output_limit)
                if assembly.has_begun or learned == workarounds:
                    raise ModelError(self._failure(error, call, assembly.has_begun)) from None
                workarounds = learned
        self._workarounds[address] = replace(workarounds, output_limit=None)  # that one fits one request
        self._tries_left[address] = TRIES_WHEN_UNREACHABLE if route.is_local else math.inf
        completion = assembly.completion()
        return replace(completion, cost=_cost(call, info, completion.usage, assembly.reported_usage))

    async def close(self) -> None:
        await self._http.aclose()

    async def _stream(self, call: Call, assembly: Assembly, on_delta: Callable[[Delta], None]) -> None:
        async with contextlib.aclosing(self._chunks(call)) as chunks:
            async for chunk in chunks:
                for delta in assembly.add(chunk):
                    on_delta(delta)
        for delta in assembly.end():
            on_delta(delta)

    async def _chunks(self, call: Call) -> AsyncGenerator[Any]:
        route = call.route
        client = self._handler if route.provider in TAKE_OUR_TRANSPORT else None
        current_client.set(client)
        _current_route.set(route)
        stream = None
        try:
            stream = await litellm.acompletion(
                **call.arguments(),
                client=client,
                extra_headers=None if client else dict(route.headers) or None,
                timeout=self._silence or (LOCAL_SILENCE_SECONDS if route.is_local else SILENCE_SECONDS),
            )
            async with contextlib.aclosing(stream):
                async for chunk in stream:
                    # litellm holds usage back for a last chunk of its own, wherever the server sent it.
                    if usage := getattr(chunk, "usage", None):
                        usage.cost = _charged(stream.chunks)
                    yield chunk
                    if usage:
                        break  # all that is left is its logging, which copies the whole request
        except Exception as error:
            if stream is not None and stream.received_finish_reason == "length":
                yield stream.finish_reason_handler()  # OpenRouter follows a reply's limit with an error
                return
            secrets = [route.key, *route.headers.values(), *provider_keys(self._environment)]
            raise CallError(error, secrets) from None
        if not (stream.received_finish_reason or stream.intermittent_finish_reason):
            raise ModelError(Failure("transient", "The reply stopped before its end.", reply_began=True))

    def _failure(self, error: CallError, call: Call, reply_began: bool) -> Failure:
        failure = classify(error, call, reply_began)
        address = (call.route.url, call.route.model)
        if error.is_unreachable and self._tries_left.get(address):
            self._tries_left[address] -= 1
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


async def _add_headers(request: httpx.Request) -> None:
    """Adds the configured headers last, since litellm would overwrite or filter some of them."""
    route = _current_route.get()
    for name, value in list(request.headers.items()):
        if route.headers and value.endswith(NO_KEY):  # the headers may carry the real credentials
            del request.headers[name]
    for name, value in route.headers.items():
        is_list = name.lower() == "anthropic-beta" and name in request.headers
        request.headers[name] = f"{request.headers[name]},{value}" if is_list else value


def _checked_route(settings: ModelSettings, environment: Mapping[str, str]) -> Route:
    route = route_for(settings, environment)
    if settings.base_url and route.provider not in litellm.provider_list:
        # Served models often have a slash in their own name, as in Qwen/Qwen3-8B.
        route = route_for(replace(settings, model=f"openai/{settings.model}"), environment)
    if fault := _fault_in(route, environment):
        raise ModelError(Failure("fatal", fault))
    return route


def _fault_in(route: Route, environment: Mapping[str, str]) -> str | None:
    if route.url and not route.url.startswith(("http://", "https://")):
        return f"{route.url_variable or 'base_url'} must start with http:// or https://."
    if route.key and not (route.key.isascii() and route.key.isprintable()):
        return "The key has a line break or another stray character. Copy it again."
    for name, value in route.headers.items():
        if not HEADER_LINE.fullmatch(f"{name}\n{value}"):
            return f"The header {name!r} has a character that HTTP does not allow. Correct it under headers."
    if route.provider in SUBSCRIPTIONS:
        if not (route.is_providers_own or route.url_variable):
            return f"A {route.provider} sign-in is sent only to its own servers. Remove base_url."
        if not subscription_file(route.provider, environment).is_file():
            return f"You are not signed in. Run `swifty-tui login {route.provider}`."
    # Anthropic also takes credentials that only litellm can find.
    elif route.provider in PROVIDER_URLS.keys() - {"anthropic"} and not (
        route.url or route.key or route.headers
    ):
        return key_advice(route)
    return None


def _tls() -> ssl.SSLContext | bool:
    configured = get_ssl_configuration()
    return ssl.create_default_context(cafile=configured) if isinstance(configured, str) else configured


def _cost(call: Call, info: ModelInfo, usage: Usage | None, reported: Any) -> float | None:
    """Returns what the provider says that it charged, else the price of the tokens."""
    if usage is None:
        return None
    if (charged := _amount(getattr(reported, "cost", None))) or info.input_price is None:
        return charged or None
    if getattr(reported.prompt_tokens_details, "cached_tokens", None) in (None, usage.cached_tokens):
        with contextlib.suppress(Exception):  # litellm raises the bare class for a model that it cannot price
            if listed := _amount(sum(litellm.cost_per_token(model=call.route.model, usage_object=reported))):
                return listed
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    tokens = max(usage.prompt_tokens - cached - written, 0) + usage.completion_tokens * info.output_price
    tokens += cached * info.cache_read_price + written * info.cache_write_price
    return info.dollars(tokens, usage.prompt_tokens) or None


def _charged(chunks: list[Any]) -> float:
    """Returns the cost that the server itself reported, or zero."""
    usage = next(filter(None, (getattr(chunk, "usage", None) for chunk in reversed(chunks))), None)
    charged = _amount(getattr(usage, "cost", None))
    if getattr(usage, "is_byok", False):  # with the user's own key, OpenRouter's cost is only its fee
        charged += _amount((getattr(usage, "cost_details", None) or {}).get("upstream_inference_cost"))
    return charged


def _amount(dollars: object) -> float:
    """Returns a reported cost, or zero if it is not a positive and finite number."""
    return float(dollars) if isinstance(dollars, int | float) and 0 < dollars < 1e9 else 0
