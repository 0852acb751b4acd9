"""Which model a name means, and which key may go with it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from swifty_tui.config.schema import Config, ModelSettings

MODEL_KEYS = ModelSettings.__struct_fields__
# These belong to one address: they follow it from model to model, and never go to another.
CREDENTIAL_KEYS = ("api_key", "api_key_command", "headers")
ROUTE_KEYS = ("model", "base_url", *CREDENTIAL_KEYS)
SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie|password", re.IGNORECASE)
# How the names start that need no provider in front of them.
BARE_NAMES = {
    "anthropic": r"claude-",
    "deepseek": r"deepseek-(chat|reasoner|v4-)",
    "gemini": r"gemini-",
    "openai": r"(chat)?gpt-(?!oss)|codex-|o\d",
}


def choose_model(config: Config, name: str | None = None) -> ModelSettings:
    """Returns the settings for a name under `models` or any litellm name. No name means the default."""
    default = ModelSettings(**{key: getattr(config, key) for key in MODEL_KEYS})
    if not name:
        return default
    return override([default, *config.overridden_models], {"model": name}, config.models)


def provider_of(model: str, base_url: str | None = None) -> str:
    """Returns the provider whose API a model is called with, or "" if its name does not tell."""
    if "/" in model:
        return model.partition("/")[0]
    provider = next((provider for provider, start in BARE_NAMES.items() if re.match(start, model)), "")
    return "openai" if base_url and provider != "anthropic" else provider


def configured_keys(config: Config) -> list[str]:
    """Returns every key in the configuration, those in headers too, so that they can be masked."""
    keys = []
    for settings in (config, *config.overridden_models, *config.replaced_models, *config.models.values()):
        secret_headers = (value for name, value in settings.headers.items() if SECRET_HEADER.search(name))
        keys += [settings.api_key, *(value.rpartition(" ")[2] for value in secret_headers)]  # after "Bearer"
    return list(dict.fromkeys(filter(None, keys)))


def override(
    earlier: Sequence[ModelSettings], changes: Mapping[str, Any], named: Mapping[str, ModelSettings]
) -> ModelSettings:
    """Applies one more layer of settings to the model. `earlier` lists the models so far, latest first."""
    name = changes.get("model", "")
    if name in named:
        base = named[name]
    elif name and changes.keys() & {"api_key", "api_key_command"}:
        base = ModelSettings(name)  # it brings its own key, which must not reach an inherited URL
    else:
        base = _settings_for(name, earlier) if name else earlier[0]
    no_credentials: dict[str, Any] = {"api_key": None, "api_key_command": None, "headers": {}}
    chosen = replace(base, **{**no_credentials, **changes, "model": base.model})
    return _with_credentials(chosen, [base, *earlier, *named.values()])


def _settings_for(name: str, earlier: Sequence[ModelSettings]) -> ModelSettings:
    """Returns settings for a name. A new model of a provider already in use shares that one's server."""
    if not earlier[0].model:
        return replace(earlier[0], model=name)
    if same := next((settings for settings in earlier if settings.model == name), None):
        return same
    for settings in earlier:
        url = settings.base_url
        if not provider_of(name) or provider_of(name, url) == provider_of(settings.model, url):
            return ModelSettings(name, url)
    return ModelSettings(name)


def _with_credentials(chosen: ModelSettings, known: Sequence[ModelSettings]) -> ModelSettings:
    """Fills in the key and the headers from the first settings that have them for the same address."""
    same_address = [each for each in (chosen, *known) if _address(each) == _address(chosen)]
    keyed = next((each for each in same_address if each.api_key or each.api_key_command), chosen)
    headers = next((each.headers for each in same_address if each.headers), {})
    return replace(chosen, api_key=keyed.api_key, api_key_command=keyed.api_key_command, headers=headers)


def _address(settings: ModelSettings) -> tuple[str, str]:
    if settings.base_url:
        return "url", settings.base_url.rstrip("/")
    provider = provider_of(settings.model)
    return ("provider", provider) if provider else ("model", settings.model)
