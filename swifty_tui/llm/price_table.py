"""litellm's table of windows and prices, read without the seconds that importing litellm takes."""

import functools
import re

import msgspec
from msgspec.structs import replace

from swifty_tui.base.paths import litellm_folder
from swifty_tui.base.record import Record
from swifty_tui.llm.interface import EFFORTS

LONG_PRICE = re.compile(rb'"input_cost_per_token_above_(\d+)k_tokens":\s*([\d.eE+-]+)')
# Families in which a higher number is a newer model of the same kind. The version may be written 5.5 or 5-5.
VERSIONED_NAME = re.compile(
    r"(.*(?:claude-[a-z]+-|gpt-|gemini-|grok-|glm-|kimi-k|deepseek-v))(\d+(?:[.-]\d\b)?)(.*?)(?:-[\d-]{8,})?"
)


class Listing(Record):
    name: str = ""
    litellm_provider: str = ""
    mode: str = ""
    alias_of: str | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    input_cost_per_token: float | None = None
    output_cost_per_token: float | None = None
    cache_read_input_token_cost: float | None = None
    cache_creation_input_token_cost: float | None = None
    long_prices: tuple[tuple[int, float], ...] = ()
    supports_vision: bool | None = None
    supports_function_calling: bool = False
    supports_reasoning: bool = False
    supports_adaptive_thinking: bool = False
    thinking_always_on: bool = False
    thinking_on_by_default: bool = False
    reasoning_effort_levels: tuple[str, ...] | None = None
    supports_none_reasoning_effort: bool = False
    supports_minimal_reasoning_effort: bool = False
    supports_low_reasoning_effort: bool = True
    supports_xhigh_reasoning_effort: bool = False
    supports_max_reasoning_effort: bool = False

    @property
    def efforts(self) -> tuple[str, ...]:
        if self.reasoning_effort_levels is not None or not self.supports_reasoning:
            return self.reasoning_effort_levels or ()
        return tuple(level for level in EFFORTS if getattr(self, f"supports_{level}_reasoning_effort", True))


def look_up(model: str) -> Listing | None:
    """Finds a model in the table, which lists some with their provider's prefix and some without."""
    listing = _listing(model) or _listing(
        model.replace(".", "-")
    )  # OpenRouter's claude-x-4.5 is claude-x-4-5
    if listing is None and "/" in model:
        return look_up(model.partition("/")[2])
    return listing


def look_up_relative(model: str) -> Listing | None:
    """Finds the newest earlier version of a model, such as claude-sonnet-5-5 for claude-sonnet-5-6."""
    wanted = VERSIONED_NAME.fullmatch(model)
    if wanted is None:
        return None
    family = filter(None, (VERSIONED_NAME.fullmatch(name) for name in _table() if name.startswith(wanted[1])))
    earlier = [each for each in family if _tier(each) == _tier(wanted) and _version(each) <= _version(wanted)]
    if earlier:
        return _listing(max(earlier, key=lambda each: (each[3] == wanted[3], _version(each)))[0])
    return look_up_relative(model.partition("/")[2])


def models_of(provider: str) -> list[str]:
    """Returns the names, without the provider's prefix, of its listed models that can call tools."""
    mentions = (name for name, raw in _table().items() if f'"{provider}"'.encode() in bytes(raw))
    listings = {name: listing for name in mentions if (listing := _listing(name))}
    return [
        name.removeprefix(f"{provider}/")
        for name, listing in listings.items()
        if listing.litellm_provider == provider
        and listing.mode in ("chat", "responses")
        and listing.supports_function_calling
    ]


def _tier(name: re.Match[str]) -> str:
    """Returns the word after the version, such as "pro" or "mini"."""
    return name[3].removeprefix("-").partition("-")[0]


def _version(name: re.Match[str]) -> list[int]:
    return [int(number) for number in re.split("[.-]", name[2])]


@functools.cache
def _table() -> dict[str, msgspec.Raw]:
    path = litellm_folder() / "model_prices_and_context_window_backup.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])


def _listing(name: str) -> Listing | None:
    try:
        listing = msgspec.json.decode(_table()[name], type=Listing, strict=False)
    except (KeyError, msgspec.ValidationError):
        return None
    if listing.alias_of:
        return _listing(listing.alias_of)
    tiers = [(int(size) * 1_000, float(price)) for size, price in LONG_PRICE.findall(bytes(_table()[name]))]
    return replace(listing, name=name, long_prices=tuple(sorted(tiers)))
