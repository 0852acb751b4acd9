"""Where a model's requests go, and which key may go with them."""

import ipaddress
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from swifty_tui.base.record import Record
from swifty_tui.config.models import provider_of
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.keys import first_set, key_variables

OLLAMA = "ollama_chat"
SUBSCRIPTIONS = ("chatgpt", "github_copilot")
# Providers that pass a Claude model's requests on to Anthropic's API, and those that translate them first.
CLAUDE_HOSTS = {"anthropic", "azure_ai", "bedrock", "vertex_ai"}
CLAUDE_GATEWAYS = {"databricks", "litellm_proxy", "openai", "openrouter", "vercel_ai_gateway", ""}
LOCAL_URLS = {OLLAMA: "http://localhost:11434", "lm_studio": "http://localhost:1234/v1"}
PROVIDER_URLS = {
    "anthropic": "https://api.anthropic.com",
    "cerebras": "https://api.cerebras.ai/v1",
    "deepseek": "https://api.deepseek.com",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "moonshot": "https://api.moonshot.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "vercel_ai_gateway": "https://ai-gateway.vercel.sh/v1",
    "xai": "https://api.x.ai/v1",
    "zai": "https://api.z.ai/api/paas/v4",
}
# Where a provider's servers are, besides the host in PROVIDER_URLS. Subdomains count too.
PROVIDER_DOMAINS = {
    "azure": ("azure.com", "azure.us", "azure.cn", "api.cognitive.microsoft.com"),
    "azure_ai": ("azure.com", "azure.us", "azure.cn"),
    "bedrock": ("amazonaws.com", "api.aws"),
    "chatgpt": ("chatgpt.com",),
    "dashscope": ("aliyuncs.com",),
    "databricks": ("databricks.com", "azuredatabricks.net"),
    "fireworks_ai": ("fireworks.ai",),
    "github_copilot": ("githubcopilot.com",),
    "huggingface": ("huggingface.co", "huggingface.cloud"),
    "moonshot": ("api.moonshot.cn",),
    OLLAMA: ("ollama.com",),
    "together_ai": ("together.xyz", "together.ai"),
    "vertex_ai": ("googleapis.com",),
}
# Software that people run themselves. Its key variable can only be meant for the user's own URL.
SERVER_SOFTWARE = {"hosted_vllm", "litellm_proxy", "llamafile", "lm_studio"}
# These have no address until the user gives one, so a configured key is meant for that address.
NO_USUAL_URL = {"azure", "azure_ai", "databricks", "hosted_vllm", "litellm_proxy"}
IRREGULAR_URL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"),
    "mistral": ("MISTRAL_AZURE_API_BASE", "MISTRAL_API_BASE"),
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    OLLAMA: ("OLLAMA_API_BASE",),
}
OPENAI_MODEL = re.compile(r"/(gpt-(?!oss)|o\d|codex-)")


class Route(Record):
    model: str  # as litellm is given it
    provider: str  # empty if litellm is left to work it out
    url: str | None  # None for the provider's own
    key: str | None
    headers: dict[str, str]
    key_source: str | None  # "api_key", "api_key_command" or the name of a variable
    withheld: str | None  # the source of a key that was not sent, because it is meant for another address
    url_variable: str | None  # the variable that gave the URL, if one did

    @property
    def name(self) -> str:
        return self.model.removeprefix(f"{self.provider}/")

    @property
    def api_key(self) -> str | None:
        """The key, unless it is another kind of credential, such as an AWS secret, which litellm applies."""
        return self.key if "API_KEY" in (self.key_source or "").upper() else None

    @property
    def is_claude(self) -> bool:
        """Whether Anthropic's rules hold: cache marks, and an output limit in every request."""
        can_be_claude = self.provider in CLAUDE_HOSTS | CLAUDE_GATEWAYS
        return self.provider == "anthropic" or (can_be_claude and "claude" in self.model)

    @property
    def is_gpt(self) -> bool:
        """Whether this is one of OpenAI's closed models, called through OpenAI's API."""
        return self.provider in ("azure", "chatgpt", "openai") and bool(OPENAI_MODEL.search(self.model))

    @property
    def is_local(self) -> bool:
        return self.url is not None and is_local(self.url)

    @property
    def is_providers_own(self) -> bool:
        return self.url is None or belongs_to(self.provider, self.url)


def route_for(settings: ModelSettings, environment: Mapping[str, str]) -> Route:
    """Works out the address and the key. A key is sent only to the address that it was given for."""
    provider = provider_of(settings.model, settings.base_url)
    name = settings.model.removeprefix(f"{provider}/")
    if provider == "ollama":  # litellm's "ollama/" is the endpoint that cannot call tools
        provider = OLLAMA
    variable = first_set(environment, IRREGULAR_URL_VARIABLES.get(provider, [f"{provider.upper()}_API_BASE"]))
    variable_url = _tidy(environment[variable], provider) if variable else None
    written_url = _tidy(settings.base_url or LOCAL_URLS.get(provider), provider)
    url = written_url if settings.base_url else variable_url or written_url
    is_own = url is None or belongs_to(provider, url)

    keys = []  # each as (source, key, whether it is meant for this URL)
    as_configured = url == written_url or is_own or provider in NO_USUAL_URL
    if settings.api_key or settings.api_key_command:
        keys.append(
            ("api_key_command" if settings.api_key_command else "api_key", settings.api_key, as_configured)
        )
    if source := first_set(environment, key_variables(provider)):
        keys.append(
            (source, environment[source], is_own or url == variable_url or provider in SERVER_SOFTWARE)
        )
    key_source, key = next(((source, key) for source, key, meant in keys if meant), (None, None))
    return Route(
        model=f"{provider}/{name}" if provider else name,
        provider=provider,
        url=url,
        key=key,
        headers=settings.headers if as_configured else {},
        key_source=key_source,
        withheld=next((source for source, _, meant in keys if not meant), None),
        url_variable=None if settings.base_url else variable,
    )


def _tidy(url: str | None, provider: str) -> str | None:
    return url and (server_root(url) if provider == OLLAMA else url.rstrip("/"))


def server_name(route: Route) -> str:
    """Returns the server's name for a message: its URL without a password or a query."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", route.url or route.provider or route.model)


def server_root(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")


def belongs_to(provider: str, url: str) -> bool:
    """Whether the URL is one of the provider's own servers, over TLS."""
    domains = [*PROVIDER_DOMAINS.get(provider, ()), _host(PROVIDER_URLS.get(provider, ""))]
    host = f".{_host(url)}"
    return url.startswith("https://") and any(domain and host.endswith(f".{domain}") for domain in domains)


def is_local(url: str) -> bool:
    """Whether the URL's host is this machine or is on its private network."""
    host = _host(url)
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(host) and (
            "." not in host or host.endswith((".local", ".lan", ".internal", ".localhost"))
        )


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
