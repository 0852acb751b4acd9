"""Gathers what is known of a model from its settings, its server and litellm's table."""

from collections.abc import Mapping

from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import ModelInfo
from swifty_tui.llm.price_table import Listing, look_up
from swifty_tui.llm.route import OLLAMA, Route, route_for
from swifty_tui.llm.servers import ServerInfo, ask_server

MINUTE, HOUR = 60, 3_600


class ModelInfoCache:
    """Looks models up. It keeps each answer, so that requests use the figures that the engine has."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._known: dict[ModelSettings, ModelInfo] = {}

    async def known(self, settings: ModelSettings) -> ModelInfo:
        return self._known.get(settings) or await self.gather(settings)

    async def gather(self, settings: ModelSettings) -> ModelInfo:
        route = route_for(settings, self._environment)
        served = await ask_server(route)
        listing = look_up(route.model) or Listing(supports_vision="claude" in route.model)
        windows = (
            (settings.context_window, "configuration"),
            (served.window, "server"),
            (listing.max_input_tokens, "litellm's table"),
        )
        usual = ModelInfo()
        sees_images = served.sees_images or bool(listing.supports_vision)
        found = (pair for pair in windows if pair[0] and pair[0] > 0)
        window, source = next(found, (usual.window, usual.window_source))
        info = ModelInfo(
            window=window or usual.window,
            window_source=source,
            max_output_tokens=settings.max_output_tokens or listing.max_output_tokens,
            sees_images=sees_images if settings.vision is None else settings.vision,
            cache_seconds=_cache_seconds(route, served, listing) or usual.cache_seconds,
            truncates_silently=served.truncates_silently,
        )
        # A model that runs here is free, even if a provider sells one of the same name.
        runs_here = route.is_local and (served.window or route.provider in (OLLAMA, "lm_studio"))
        self._known[settings] = info if runs_here else _priced(info, listing)
        return self._known[settings]


def _cache_seconds(route: Route, served: ServerInfo, listing: Listing) -> int | None:
    """Returns how long the provider keeps an unused cache, or None for the usual five minutes."""
    if served.window and not served.truncates_silently:  # Ollama unloads an idle model; the others do not
        return 24 * HOUR if route.is_local else None
    if route.provider == "deepseek":
        return 2 * HOUR
    # OpenAI promises 30 minutes for the models on which it charges for cache writes.
    return 30 * MINUTE if "gpt-" in route.model and listing.cache_creation_input_token_cost else None


def _priced(info: ModelInfo, listing: Listing) -> ModelInfo:
    price = listing.input_cost_per_token
    if not price:
        return replace(info, input_price=price)
    return replace(
        info,
        input_price=price,
        long_prices=listing.long_prices,
        cache_read_price=(listing.cache_read_input_token_cost or price) / price,
        cache_write_price=(listing.cache_creation_input_token_cost or price) / price,
    )
