"""litellm's table of windows and prices, read without the seconds that importing litellm takes."""

import functools
import re

import msgspec
from msgspec.structs import replace

from swifty_tui.base.paths import litellm_folder
from swifty_tui.base.record import Record

LONG_PRICE = re.compile(rb'"input_cost_per_token_above_(\d+)k_tokens":\s*([\d.eE+-]+)')


class Listing(Record):
    alias_of: str | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    input_cost_per_token: float | None = None
    cache_read_input_token_cost: float | None = None
    cache_creation_input_token_cost: float | None = None
    supports_vision: bool | None = None
    long_prices: tuple[tuple[int, float], ...] = ()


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
    tiers = sorted(
        (int(size) * 1_000, float(price)) for size, price in LONG_PRICE.findall(bytes(_table()[name]))
    )
    return replace(listing, long_prices=tuple(tiers))


def look_up(model: str) -> Listing | None:
    """Finds a model in the table, which lists some with their provider's prefix and some without."""
    listing = _listing(model)
    if listing is None and "/" in model:
        return look_up(model.partition("/")[2])
    return listing or _listing(model.replace(".", "-"))  # OpenRouter's claude-x-4.5 is claude-x-4-5
