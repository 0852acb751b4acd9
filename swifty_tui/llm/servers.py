"""Asks a self-hosted server (llama.cpp, Ollama, LM Studio, vLLM) about its models."""

import asyncio
import re
from typing import Any, TypeVar

import msgspec

from swifty_tui.base.record import Record
from swifty_tui.llm.route import OLLAMA, Route, is_local, server_root

ANSWER_SECONDS = 2
LONGEST_ANSWER_BYTES = 8_000_000
# Ollama's own default is too small for an agent, and a model's maximum may not fit in memory.
OLLAMA_WINDOW = 32_768
OLLAMA_DEFAULT_WINDOW = 4_096

Page = TypeVar("Page")


class ServerInfo(Record):
    """What a server said of the model that it runs."""

    window: int | None = None
    sees_images: bool = False
    truncates_silently: bool = False


class _LlamaContext(Record):
    n_ctx: int | None = None


class ListedModel(Record):
    id: str
    type: str = ""  # LM Studio
    loaded_context_length: int | None = None  # LM Studio
    max_model_len: int | None = None  # vLLM
    meta: _LlamaContext | None = None  # llama.cpp


class ModelList(Record):
    data: tuple[ListedModel, ...]


class OllamaModel(Record):
    name: str
    context_length: int | None = None


class OllamaList(Record):
    models: tuple[OllamaModel, ...]


class OllamaDetails(Record):
    capabilities: tuple[str, ...] = ()
    parameters: str = ""
    model_info: dict[str, Any] = msgspec.field(default_factory=dict)


class _LlamaProperties(Record):
    default_generation_settings: _LlamaContext
    modalities: dict[str, bool] = msgspec.field(default_factory=dict)


async def fetch(url: str, shape: type[Page], key: str | None = None, body: object = None) -> Page | None:
    """Returns a JSON page, or None if the server is absent, is slow or has no such page."""
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            return msgspec.json.decode(await asyncio.to_thread(_read, url, key, body), type=shape)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return None


def _read(url: str, key: str | None, body: object) -> bytes:
    from http.client import HTTPException
    from urllib import request

    # With no redirect handler, the key cannot be led to another host.
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({} if is_local(url) else None))
    opener.add_handler(request.HTTPSHandler() if url.startswith("https:") else request.HTTPHandler())
    opener.add_handler(request.UnknownHandler())
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    data = None if body is None else msgspec.json.encode(body)
    try:
        with opener.open(request.Request(url, data, headers), timeout=ANSWER_SECONDS) as response:
            return bytes(response.read(LONGEST_ANSWER_BYTES))
    except HTTPException as error:
        raise OSError(error) from error


async def ask_server(route: Route) -> ServerInfo:
    if route.url is None or not (route.is_local or route.provider in (OLLAMA, "hosted_vllm", "openai")):
        return ServerInfo()
    root = server_root(route.url)
    if route.provider == OLLAMA:
        return await _ask_ollama(route, root)
    if not route.is_local:
        return _from_list(route, await fetch(f"{route.url}/models", ModelList, route.key))
    llama, studio, ollama, listed = await asyncio.gather(
        fetch(f"{root}/props", _LlamaProperties, route.key),
        fetch(f"{root}/api/v0/models", ModelList, route.key),
        fetch(f"{root}/api/ps", OllamaList, route.key),
        fetch(f"{root}/v1/models", ModelList, route.key),
    )
    if llama and llama.default_generation_settings.n_ctx:
        return ServerInfo(llama.default_generation_settings.n_ctx, llama.modalities.get("vision", False))
    if ollama:  # behind its OpenAI endpoint, where no window can be asked for
        return ServerInfo(_loaded_window(route, ollama) or OLLAMA_DEFAULT_WINDOW, truncates_silently=True)
    return _from_list(route, studio or listed)


def _from_list(route: Route, listed: ModelList | None) -> ServerInfo:
    for model in listed.data if listed else ():
        if model.id == route.name:
            window = (
                model.loaded_context_length or model.max_model_len or (model.meta or _LlamaContext()).n_ctx
            )
            return ServerInfo(window, sees_images=model.type == "vlm")
    return ServerInfo()


def _loaded_window(route: Route, loaded: OllamaList | None) -> int | None:
    names = (route.name, f"{route.name}:latest")
    return next((m.context_length for m in (loaded.models if loaded else ()) if m.name in names), None)


async def _ask_ollama(route: Route, root: str) -> ServerInfo:
    details, loaded = await asyncio.gather(
        fetch(f"{root}/api/show", OllamaDetails, route.key, {"model": route.name}),
        fetch(f"{root}/api/ps", OllamaList, route.key),
    )
    details = details or OllamaDetails()
    chosen = re.search(r"^num_ctx\s+(\d+)", details.parameters, re.MULTILINE)
    window = int(chosen[1]) if chosen else max(_loaded_window(route, loaded) or 0, OLLAMA_WINDOW)
    trained = details.model_info.get(f"{details.model_info.get('general.architecture')}.context_length")
    window = min(window, trained) if isinstance(trained, int) else window
    return ServerInfo(window, "vision" in details.capabilities, truncates_silently=True)
