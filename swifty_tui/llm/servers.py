"""Asks a server or a provider which models it has, and what their limits are."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from swifty_tui.base.record import Record
from swifty_tui.llm.price_table import Listing
from swifty_tui.llm.route import OLLAMA, PROVIDER_URLS, SUBSCRIPTIONS, Route, is_local, server_root

LOCAL_ANSWER_SECONDS = 2
REMOTE_ANSWER_SECONDS = 4
LONGEST_ANSWER_BYTES = 8_000_000
# Ollama's own default is too small for an agent, and a model's maximum may not fit in memory.
OLLAMA_WINDOW = 32_768
OLLAMA_DEFAULT_WINDOW = 4_096
NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|tts|transcribe|moderation|dall-e|image|realtime|audio|sora|veo-"
)

Page = TypeVar("Page")


class ServerInfo(Record):
    """What a server said of one model."""

    window: int | None = None
    sees_images: bool = False
    truncates_silently: bool = False
    max_output_tokens: int | None = None
    prices: Listing | None = None
    window_source: str = "server"


class _LlamaContext(Record):
    n_ctx: int | None = None


class _Pricing(Record):
    """OpenRouter's prices, in dollars a token."""

    prompt: float | None = None
    completion: float | None = None
    input_cache_read: float | None = None
    input_cache_write: float | None = None


class _Architecture(Record):
    input_modalities: tuple[str, ...] = ()


class ListedModel(Record):
    """An entry in a list of models. Each provider has its own name for the window."""

    id: str = ""
    name: str | None = None  # Gemini has this in place of an id
    type: str | None = None  # LM Studio
    loaded_context_length: int | None = None  # LM Studio
    max_model_len: int | None = None  # vLLM
    meta: _LlamaContext | None = None  # llama.cpp
    max_input_tokens: int | None = None  # Anthropic
    max_tokens: int | None = None  # Anthropic, Vercel
    inputTokenLimit: int | None = None  # Gemini
    outputTokenLimit: int | None = None  # Gemini
    context_length: int | None = None  # OpenRouter, Moonshot
    context_window: int | None = None  # Groq, Vercel
    max_completion_tokens: int | None = None  # Groq
    max_context_length: int | None = None  # Mistral; for LM Studio it is not the loaded window
    pricing: _Pricing | None = None
    architecture: _Architecture | None = None

    @property
    def model(self) -> str:
        return self.id or (self.name or "").removeprefix("models/")

    def info(self) -> ServerInfo:
        loaded = self.loaded_context_length or self.max_model_len or (self.meta or _LlamaContext()).n_ctx
        hosted = self.max_input_tokens or self.inputTokenLimit or self.context_length or self.context_window
        mistrals = None if self.type in ("llm", "vlm") else self.max_context_length
        pricing = self.pricing or _Pricing()
        prices = Listing(
            input_cost_per_token=pricing.prompt,
            output_cost_per_token=pricing.completion,
            cache_read_input_token_cost=pricing.input_cache_read,
            cache_creation_input_token_cost=pricing.input_cache_write,
        )
        return ServerInfo(
            window=loaded or hosted or mistrals,
            sees_images=self.type == "vlm"
            or "image" in (self.architecture or _Architecture()).input_modalities,
            max_output_tokens=self.max_tokens or self.outputTokenLimit or self.max_completion_tokens,
            prices=prices if pricing.prompt is not None and pricing.prompt >= 0 else None,
        )


class _ModelList(Record):
    data: tuple[ListedModel, ...] = ()
    models: tuple[ListedModel, ...] = ()  # Gemini and Ollama


class _OllamaRunning(Record):
    models: tuple[ListedModel, ...]


class _OllamaDetails(Record):
    capabilities: tuple[str, ...] = ()
    parameters: str = ""
    model_info: dict[str, Any] = msgspec.field(default_factory=dict)


class _LlamaProperties(Record):
    default_generation_settings: _LlamaContext
    modalities: dict[str, bool] = msgspec.field(default_factory=dict)


async def ask_server(route: Route) -> ServerInfo:
    """Returns what the route's server says of its model. A server that does not answer says nothing."""
    if route.url and route.provider == OLLAMA:
        return await _ask_ollama(route)
    if not (route.url and route.is_local):
        return _find(route, await _listed_models(route))
    root = server_root(route.url)
    llama, studio, ollama, listed = await asyncio.gather(
        _fetch(route, f"{root}/props", _LlamaProperties),
        _fetch(route, f"{root}/api/v0/models", _ModelList),
        _fetch(route, f"{root}/api/ps", _OllamaRunning),
        _listed_models(route),
    )
    if llama and llama.default_generation_settings.n_ctx:
        return ServerInfo(llama.default_generation_settings.n_ctx, llama.modalities.get("vision", False))
    if ollama:  # behind its OpenAI endpoint, where no window can be asked for
        return ServerInfo(_loaded_window(route, ollama) or OLLAMA_DEFAULT_WINDOW, truncates_silently=True)
    return _find(route, (studio and studio.data) or listed)


async def served_models(route: Route) -> list[str]:
    """Returns the names of the server's chat models. Of Ollama's, only those that can call tools."""
    names = [each.model for each in await _listed_models(route) if not NOT_FOR_CHAT.search(each.model)]
    if route.provider != OLLAMA:
        return list(filter(None, names))
    details = await asyncio.gather(*(_ollama_details(route, name) for name in names))
    # An old Ollama lists no capabilities at all.
    return [
        name for name, each in zip(names, details, strict=True) if "tools" in (each.capabilities or ["tools"])
    ]


async def _listed_models(route: Route) -> tuple[ListedModel, ...]:
    url = route.url or (route.api_key and PROVIDER_URLS.get(route.provider))
    if not url or route.provider in SUBSCRIPTIONS:
        return ()
    pages = {
        "anthropic": f"{server_root(url)}/v1/models?limit=1000",
        "gemini": f"{url}/models?pageSize=1000",
        OLLAMA: f"{url}/api/tags",
    }
    has_path = url.count("/") > 2
    listed = await _fetch(
        route, pages.get(route.provider, url + ("/models" if has_path else "/v1/models")), _ModelList
    )
    return (listed.data or listed.models) if listed else ()


def _find(route: Route, listed: tuple[ListedModel, ...]) -> ServerInfo:
    return next((each.info() for each in listed if each.model == route.name), ServerInfo())


def _loaded_window(route: Route, running: _OllamaRunning | None) -> int | None:
    names = (route.name, f"{route.name}:latest")
    return next((m.context_length for m in (running.models if running else ()) if m.name in names), None)


async def _ollama_details(route: Route, name: str) -> _OllamaDetails:
    return await _fetch(route, f"{route.url}/api/show", _OllamaDetails, {"model": name}) or _OllamaDetails()


async def _ask_ollama(route: Route) -> ServerInfo:
    details, running = await asyncio.gather(
        _ollama_details(route, route.name), _fetch(route, f"{route.url}/api/ps", _OllamaRunning)
    )
    chosen = re.search(r"^num_ctx\s+(\d+)", details.parameters, re.MULTILINE)
    window = int(chosen[1]) if chosen else max(_loaded_window(route, running) or 0, OLLAMA_WINDOW)
    trained = details.model_info.get(f"{details.model_info.get('general.architecture')}.context_length")
    window = min(window, trained) if isinstance(trained, int) else window
    source = "Swifty's default for Ollama" if window == OLLAMA_WINDOW and not chosen else "server"
    return ServerInfo(window, "vision" in details.capabilities, truncates_silently=True, window_source=source)


async def _fetch(route: Route, url: str, shape: type[Page], body: object = None) -> Page | None:
    """Returns a JSON page, or None if the server is absent, is slow or has no such page."""
    seconds = LOCAL_ANSWER_SECONDS if is_local(url) else REMOTE_ANSWER_SECONDS
    try:
        async with asyncio.timeout(seconds):
            data = await asyncio.to_thread(_read, url, _headers(route), body, seconds)
        return msgspec.json.decode(data, type=shape, strict=False)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def _headers(route: Route) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": "swifty-tui"}
    if route.provider == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    if route.api_key:
        name = {"anthropic": "x-api-key", "gemini": "x-goog-api-key"}.get(route.provider)
        headers |= {name: route.api_key} if name else {"Authorization": f"Bearer {route.api_key}"}
    return headers | route.headers


def _read(url: str, headers: Mapping[str, str], body: object, seconds: float) -> bytes:
    from http.client import HTTPException
    from urllib import request

    # With no redirect handler, the key cannot be led to another host.
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({} if is_local(url) else None))
    opener.add_handler(request.HTTPSHandler() if url.startswith("https:") else request.HTTPHandler())
    opener.add_handler(request.UnknownHandler())
    data = None if body is None else msgspec.json.encode(body)
    try:
        with opener.open(request.Request(url, data, dict(headers)), timeout=seconds) as response:
            return bytes(response.read(LONGEST_ANSWER_BYTES))
    except HTTPException as error:
        raise OSError(error) from error
