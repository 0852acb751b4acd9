"""Which model a name means, and which key may go with it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from swifty_tui.config.schema import Config, ModelSettings

MODEL_KEYS = ModelSettings.__struct_fields__
ROUTE_KEYS = ("model", "base_url", "api_key")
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
    everything = (config, *config.overridden_models, *config.replaced_models, *config.models.values())
    return list(dict.fromkeys(settings.api_key for settings in everything if settings.api_key))


def override(
    earlier: Sequence[ModelSettings], changes: Mapping[str, Any], named: Mapping[str, ModelSettings]
) -> ModelSettings:
    """Applies one more layer of settings to the model. `earlier` lists the models so far, latest first."""
    name = changes.get("model", "")
    if name in named:
        base = named[name]
    elif name and "api_key" in changes:
        base = ModelSettings(name)  # it brings its own key, which must not reach an inherited URL
    else:
        base = _settings_for(name, earlier) if name else earlier[0]
    chosen = replace(base, **{"api_key": None, **changes, "model": base.model})
    return replace(chosen, api_key=chosen.api_key or _key_for(chosen, [base, *earlier, *named.values()]))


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


def _key_for(chosen: ModelSettings, known: Sequence[ModelSettings]) -> str | None:
    address = _address(chosen)
    return next((each.api_key for each in known if each.api_key and _address(each) == address), None)


def _address(settings: ModelSettings) -> tuple[str, str]:
    if settings.base_url:
        return "url", settings.base_url.rstrip("/")
    provider = provider_of(settings.model)
    return ("provider", provider) if provider else ("model", settings.model)
