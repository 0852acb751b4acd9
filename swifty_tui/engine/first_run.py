"""Finds a model for someone who has configured none, and tries it."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Literal

from swifty_tui.base.record import Record
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import Message, Model, ModelError, Request, ToolSpec
from swifty_tui.llm.keys import first_set, key_variables, subscription_file
from swifty_tui.llm.route import OLLAMA, route_for
from swifty_tui.llm.servers import served_models
from swifty_tui.protocol.values import FoundModel

USUAL_MODELS = (
    "anthropic/claude-sonnet-5-5",
    "openai/gpt-6.2-sol",
    "gemini/gemini-pro-latest",
    "gemini/gemini-flash-latest",  # a free key has no quota for Pro
    "openrouter/openai/gpt-6.2-sol",
    "deepseek/deepseek-v4-pro",
    "xai/grok-4.7",
    "mistral/mistral-large-latest",
    "moonshot/kimi-k3",
    "zai/glm-5.4",
    "groq/openai/gpt-oss-120b",
)
SUBSCRIPTION_MODELS = {"chatgpt": "chatgpt/gpt-6.2-sol", "github_copilot": "github_copilot/claude-sonnet-5.5"}
LOCAL_PROVIDERS = {"Ollama": OLLAMA, "llama.cpp": "llamafile", "LM Studio": "lm_studio"}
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
        if variable := first_set(environment, key_variables(model.partition("/")[0])):
            found.append(FoundModel(model, variable))
    for provider, model in SUBSCRIPTION_MODELS.items():
        if subscription_file(provider, environment).exists():
            found.append(FoundModel(model, "your subscription"))
    if host := environment.get("OLLAMA_HOST"):
        local_servers = [
            _at_host(server, host) if server.kind == "Ollama" else server for server in local_servers
        ]
    for served in await asyncio.gather(*map(_models_on, local_servers)):
        found += served[:MOST_MODELS_A_SERVER]
    return tuple(found)


def _at_host(ollama: LocalServer, host: str) -> LocalServer:
    """Applies OLLAMA_HOST, which may leave out the scheme, the host or the port."""
    if "://" not in host:
        name, _, port = host.partition(":")
        host = f"http://{name or '127.0.0.1'}:{port or 11434}"
    return LocalServer(ollama.kind, host.replace("//0.0.0.0", "//127.0.0.1").rstrip("/"))


async def _models_on(server: LocalServer) -> list[FoundModel]:
    provider = LOCAL_PROVIDERS[server.kind]
    url = server.url if provider == OLLAMA else f"{server.url}/v1"
    names = await served_models(route_for(ModelSettings(f"{provider}/", url), {}))
    return [FoundModel(f"{provider}/{name}", server.kind, url) for name in names]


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
