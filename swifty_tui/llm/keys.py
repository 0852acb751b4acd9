"""The environment variables that hold providers' keys."""

from collections.abc import Iterable, Mapping

IRREGULAR_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "huggingface": ("HF_TOKEN", "HUGGINGFACE_API_KEY"),
    "ollama_chat": ("OLLAMA_API_KEY",),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY"),
}


def key_variables(provider: str) -> tuple[str, ...]:
    return IRREGULAR_VARIABLES.get(provider, (f"{provider.upper()}_API_KEY",))


def first_value(environment: Mapping[str, str], names: Iterable[str]) -> str | None:
    return next((environment[name] for name in names if environment.get(name)), None)


def provider_keys(environment: Mapping[str, str]) -> list[str]:
    """Returns every value that litellm might use as a key, so that it can be masked."""
    irregular = {name for names in IRREGULAR_VARIABLES.values() for name in names}
    named = (value for name, value in environment.items() if name.endswith("_API_KEY") or name in irregular)
    return list(filter(None, map(str.strip, named)))
