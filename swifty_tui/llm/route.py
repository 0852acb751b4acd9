"""Where a model's requests go, and which dialect is spoken there."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from swifty_tui.base.record import Record
from swifty_tui.config.models import provider_of
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.keys import first_value, key_variables

OLLAMA = "ollama_chat"
CLAUDE_HOSTS = {"azure_ai", "bedrock", "databricks", "litellm_proxy", "openrouter", "vertex_ai"}
USUAL_URLS = {OLLAMA: "http://localhost:11434", "lm_studio": "http://localhost:1234/v1"}
URL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "hosted_vllm": ("HOSTED_VLLM_API_BASE",),
    "lm_studio": ("LM_STUDIO_API_BASE",),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    OLLAMA: ("OLLAMA_API_BASE",),
}


class Route(Record):
    model: str  # as litellm is given it
    provider: str  # empty if litellm is left to work it out
    url: str | None  # None for the provider's own
    key: str | None

    @property
    def name(self) -> str:
        return self.model.removeprefix(f"{self.provider}/")

    @property
    def is_claude(self) -> bool:
        """Whether Anthropic's rules hold: cache marks, and an output limit in every request."""
        hosted = self.provider in CLAUDE_HOSTS or not self.provider
        return self.provider == "anthropic" or (hosted and "claude" in self.model)

    @property
    def is_local(self) -> bool:
        return self.url is not None and is_local(self.url)


def route_for(settings: ModelSettings, environment: Mapping[str, str]) -> Route:
    provider = provider_of(settings.model, settings.base_url)
    name = settings.model.removeprefix(f"{provider}/")
    if provider == "ollama":  # litellm's "ollama/" is the endpoint that cannot call tools
        provider = OLLAMA
    from_environment = first_value(environment, URL_VARIABLES.get(provider, ()))
    url = settings.base_url or from_environment or USUAL_URLS.get(provider)
    if url:
        url = server_root(url) if provider == OLLAMA else url.rstrip("/")
    key = settings.api_key or first_value(environment, key_variables(provider))
    return Route(f"{provider}/{name}" if provider else name, provider, url, key)


def server_root(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")


def is_local(url: str) -> bool:
    """Whether the URL's host is this machine or is on its private network."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return False
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal", ".localhost"))
