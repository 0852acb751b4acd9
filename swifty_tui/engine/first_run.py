"""Finds a model for someone who has configured none, and tries it."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Literal

from swifty_tui.base.record import Record
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import Message, Model, ModelError, Request, ToolSpec
from swifty_tui.llm.keys import key_variables
from swifty_tui.llm.servers import ModelList, OllamaDetails, OllamaList, fetch
from swifty_tui.protocol.values import FoundModel

USUAL_MODELS = (
    "anthropic/claude-sonnet-5-5",
    "openai/gpt-6.2-sol",
    "gemini/gemini-pro-latest",
    "openrouter/openai/gpt-6.2-sol",
    "deepseek/deepseek-v4-pro",
    "xai/grok-4.7",
    "mistral/mistral-large-latest",
    "moonshot/kimi-k3",
    "zai/glm-5.4",
    "groq/openai/gpt-oss-120b",
)
MOST_MODELS_A_SERVER = 8
TRIAL_SECONDS = 120  # a local server may have to load the model first
TRIAL_OUTPUT_TOKENS = 64
# A model that cannot take tools is of no use, and is best found out now.
TRIAL_TOOL = ToolSpec("Wait", "Does nothing.", {"type": "object", "properties": {"why": {"type": "string"}}})


class LocalServer(Record):
    kind: Literal["Ollama", "llama.cpp", "LM Studio"]
    url: str


DEFAULT_LOCAL_SERVERS = (
    LocalServer("Ollama", "http://127.0.0.1:11434"),
    LocalServer("llama.cpp", "http://127.0.0.1:8080"),
    LocalServer("LM Studio", "http://127.0.0.1:1234"),
)


async def find_models(
    environment: Mapping[str, str], local_servers: Iterable[LocalServer] = DEFAULT_LOCAL_SERVERS
) -> tuple[FoundModel, ...]:
    found = []
    for model in USUAL_MODELS:
        if variable := next(filter(environment.get, key_variables(model.partition("/")[0])), None):
            found.append(FoundModel(model, variable))
    for served in await asyncio.gather(*map(_models_on, local_servers)):
        found += served[:MOST_MODELS_A_SERVER]
    return tuple(found)


async def _models_on(server: LocalServer) -> list[FoundModel]:
    if server.kind == "Ollama":
        names = await _ollama_models(server.url)
        return [FoundModel(f"ollama_chat/{name}", server.kind, server.url) for name in names]
    # Not "openai/", or OPENAI_API_KEY would go to whatever listens on the port. A llamafile is llama.cpp.
    provider = "lm_studio" if server.kind == "LM Studio" else "llamafile"
    listed = await fetch(f"{server.url}/v1/models", ModelList)
    names = [model.id for model in (listed.data if listed else ()) if "embed" not in model.id]
    return [FoundModel(f"{provider}/{name}", server.kind, f"{server.url}/v1") for name in names]


async def _ollama_models(url: str) -> list[str]:
    listed = await fetch(f"{url}/api/tags", OllamaList)
    names = [model.name for model in (listed.models if listed else ())]
    details = await asyncio.gather(
        *(fetch(f"{url}/api/show", OllamaDetails, body={"model": n}) for n in names)
    )
    # An old Ollama lists no capabilities at all.
    abilities = [(detail and detail.capabilities) or ("tools",) for detail in details]
    return [name for name, able in zip(names, abilities, strict=True) if "tools" in able]


async def try_model(model: Model, settings: ModelSettings) -> str | None:
    """Sends one tiny request, and returns why it failed."""
    try:
        async with asyncio.timeout(TRIAL_SECONDS):
            window = (await model.describe(settings)).window
            greeting = (Message("user", "Say OK."),)
            request = Request(settings, window, "", (TRIAL_TOOL,), greeting, (), TRIAL_OUTPUT_TOKENS)
            await model.complete(request, lambda _: None)
    except ModelError as error:
        return error.failure.message
    except TimeoutError:
        return f"The model did not answer in {TRIAL_SECONDS} seconds."
    return None
