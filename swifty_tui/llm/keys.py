"""Where keys come from: a provider's variable, a command, or a subscription's sign-in."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from swifty_tui.base.masking import MASK
from swifty_tui.execution.processes import run_command
from swifty_tui.llm.interface import Failure, ModelError

KEY_COMMAND_SECONDS = 120  # a password manager may wait for its owner
LONGEST_COMMAND_OUTPUT = 64_000
IRREGULAR_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "azure": ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN"),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "fireworks_ai": ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "huggingface": ("HF_TOKEN", "HUGGINGFACE_API_KEY"),
    "ollama_chat": ("OLLAMA_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY", "OR_API_KEY"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY"),
    "vercel_ai_gateway": ("VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN"),
}


def key_variables(provider: str) -> tuple[str, ...]:
    return IRREGULAR_VARIABLES.get(provider, (f"{provider.upper()}_API_KEY",))


def first_set(environment: Mapping[str, str], names: Iterable[str]) -> str | None:
    """Returns the name of the first of these variables that has a value."""
    return next(filter(environment.get, names), None)


def provider_keys(environment: Mapping[str, str]) -> list[str]:
    """Returns every value that litellm might use as a key, so that it can be masked."""
    irregular = {name for names in IRREGULAR_VARIABLES.values() for name in names}
    named = (value for name, value in environment.items() if name.endswith("_API_KEY") or name in irregular)
    return list(filter(None, map(str.strip, named)))


def subscription_file(provider: str, environment: Mapping[str, str]) -> Path:
    """Returns the file in which litellm keeps the sign-in to "chatgpt" or "github_copilot"."""
    usual_folder = _home(environment) / ".config/litellm" / provider
    folder = Path(environment.get(f"{provider.upper()}_TOKEN_DIR", usual_folder))
    if provider == "chatgpt":
        return folder / environment.get("CHATGPT_AUTH_FILE", "auth.json")
    return folder / environment.get("GITHUB_COPILOT_ACCESS_TOKEN_FILE", "access-token")


async def run_key_command(command: str, environment: Mapping[str, str]) -> str:
    """Returns the first line that the command prints. Its output never appears in an error."""
    output, errors = bytearray(), bytearray()
    try:
        status = await run_command(
            command,
            cwd=_home(environment),  # in the project, `python -m keyring` could run a stranger's file
            environment=environment,
            timeout=KEY_COMMAND_SECONDS,
            on_output=lambda data: output.extend(data[: LONGEST_COMMAND_OUTPUT - len(output)]),
            on_errors=lambda data: errors.extend(data[: LONGEST_COMMAND_OUTPUT - len(errors)]),
        )
    except OSError as error:
        raise ModelError(Failure("fatal", f"api_key_command cannot start: {error}")) from error
    key = output.decode("utf-8-sig", "replace").strip().partition("\n")[0].strip()
    if status == 0 and key:
        return key
    if status is None:
        problem = f"did not finish in {KEY_COMMAND_SECONDS} seconds"
    else:
        problem = f"failed with status {status}" if status else "printed no key"
    reason = errors.decode(errors="replace").strip().rpartition("\n")[2]
    reason = (reason.replace(key, MASK) if key else reason)[:300]
    raise ModelError(Failure("fatal", f"api_key_command {problem}. {reason}".strip()))


def _home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME", "/"))
