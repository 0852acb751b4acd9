"""litellm's table of windows and prices, read without the seconds that importing litellm takes."""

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


class PriceTable:
    """The table, whose entries are decoded on demand. It holds several megabytes, so it is not kept."""

    def __init__(self) -> None:
        path = litellm_folder() / "model_prices_and_context_window_backup.json"
        self.entries = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])

    def look_up(self, model: str) -> Listing | None:
        """Finds a model. The table lists some with their provider's prefix and some without."""
        # OpenRouter's claude-x-4.5 is claude-x-4-5.
        listing = self._listing(model) or self._listing(model.replace(".", "-"))
        if listing is None and "/" in model:
            return self.look_up(model.partition("/")[2])
        return listing

    def look_up_relative(self, model: str) -> Listing | None:
        """Finds the newest earlier version of a model, such as claude-sonnet-5-5 for claude-sonnet-5-6."""
        wanted = VERSIONED_NAME.fullmatch(model)
        if wanted is None:
            return None
        family = (VERSIONED_NAME.fullmatch(name) for name in self.entries if name.startswith(wanted[1]))
        same_tier = [each for each in family if each and _tier(each) == _tier(wanted)]
        if earlier := [each for each in same_tier if _version(each) <= _version(wanted)]:
            return self._listing(max(earlier, key=lambda each: (each[3] == wanted[3], _version(each)))[0])
        return self.look_up_relative(model.partition("/")[2])

    def models_of(self, provider: str) -> list[str]:
        """Returns the names, without the provider's prefix, of its listed models that can call tools."""
        candidates = (name for name in self.entries if "/" not in name or name.startswith(f"{provider}/"))
        return [
            name.removeprefix(f"{provider}/")
            for name in candidates
            if (listing := self._listing(name))
            and listing.litellm_provider == provider
            and listing.mode in ("chat", "responses")
            and listing.supports_function_calling
        ]

    def _listing(self, name: str) -> Listing | None:
        try:
            listing = msgspec.json.decode(self.entries[name], type=Listing, strict=False)
        except (KeyError, msgspec.ValidationError):
            return None
        if listing.alias_of:
            return self._listing(listing.alias_of)
        tiers = [
            (int(size) * 1_000, float(price)) for size, price in LONG_PRICE.findall(bytes(self.entries[name]))
        ]
        return replace(listing, name=name, long_prices=tuple(sorted(tiers)))


def _tier(name: re.Match[str]) -> str:
    """Returns the word after the version, such as "pro" or "mini"."""
    return name[3].removeprefix("-").partition("-")[0]


def _version(name: re.Match[str]) -> list[int]:
    return [int(number) for number in re.split("[.-]", name[2])]
