"""Gathers what is known of a model from its settings, its server and litellm's table."""

import re

from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import ModelInfo
from swifty_tui.llm.price_table import Listing, PriceTable
from swifty_tui.llm.route import OLLAMA, SUBSCRIPTIONS, Route
from swifty_tui.llm.servers import ServerInfo, ask_server

MINUTE, HOUR = 60, 3_600
CLAUDE_HOUR_WRITE_PRICE = 2.0
# Claude models from 4.5 on take `defer_loading` and `tool_reference`.
TAKES_TOOL_REFERENCES = re.compile(r"claude-[a-z]+-(4-[5-9]\b|[5-9]|latest)")


async def gather_info(settings: ModelSettings, route: Route) -> ModelInfo:
    table = PriceTable()
    listed = table.look_up(route.model)
    # A provider is asked only about a model that the table lacks. A reseller may have its own limits.
    is_settled = listed and route.is_providers_own
    served = ServerInfo() if is_settled else await ask_server(route)
    relative = None if listed else table.look_up_relative(route.model)
    listing = listed or relative or Listing(supports_vision="claude" in route.model)
    window, window_source = _window(settings, served, listing, relative is not None)
    sees_images = served.sees_images or bool(listing.supports_vision)
    # A thinking budget must be below the output limit, so such a request cannot be cut short.
    has_thinking_budget = settings.reasoning_effort and not listing.supports_adaptive_thinking
    info = ModelInfo(
        window=window,
        window_source=window_source,
        max_output_tokens=settings.max_output_tokens or served.max_output_tokens or listing.max_output_tokens,
        hour_cache_write_price=CLAUDE_HOUR_WRITE_PRICE if route.is_claude else None,
        cache_seconds=_cache_seconds(route, served, listing),
        cache_refreshable=not has_thinking_budget
        if route.is_claude
        else route.is_gpt and route.provider != "chatgpt",
        sees_images=sees_images if settings.vision is None else settings.vision,
        truncates_silently=served.truncates_silently,
        efforts=listing.efforts if listing.name else None,
        thinks_by_default=_thinks_by_default(route, listing),
        takes_tool_references=route.provider == "anthropic"
        and bool(TAKES_TOOL_REFERENCES.search(route.model)),
        relative=relative.name if relative else None,
    )
    # A model that runs here is free, even if a provider sells one of the same name.
    if _runs_here(route, served) or route.provider in SUBSCRIPTIONS:
        return info
    return _priced(info, listed or served.prices or listing)


def _window(
    settings: ModelSettings, served: ServerInfo, listing: Listing, is_relative: bool
) -> tuple[int, str]:
    for size, source in (
        (settings.context_window, "configuration"),
        (served.window, served.window_source),
        (
            listing.max_input_tokens,
            f"litellm's table, as {listing.name}" if is_relative else "litellm's table",
        ),
    ):
        if size and size > 0:
            return size, source
    return ModelInfo().window, ModelInfo().window_source


def _runs_here(route: Route, served: ServerInfo) -> bool:
    """Whether a local server runs the model itself, and is not a gateway to a provider."""
    names_a_window = served.window and not (served.prices or served.max_output_tokens)
    return route.is_local and bool(names_a_window or route.provider in (OLLAMA, "lm_studio"))


def _thinks_by_default(route: Route, listing: Listing) -> bool:
    if route.is_claude:
        return listing.thinking_always_on or listing.thinking_on_by_default
    return listing.supports_reasoning and "lite" not in route.name  # Gemini's Flash-Lite thinks only if asked


def _cache_seconds(route: Route, served: ServerInfo, listing: Listing) -> float:
    """Returns how long the provider keeps an unused cache."""
    if _runs_here(route, served) and served.window and not served.truncates_silently:
        return 24 * HOUR  # Ollama unloads an idle model; the other servers do not
    if route.provider == "deepseek":
        return 2 * HOUR
    # OpenAI promises 30 minutes for the models on which it charges for cache writes.
    return 30 * MINUTE if "gpt-" in route.model and listing.cache_creation_input_token_cost else 5 * MINUTE


def _priced(info: ModelInfo, listing: Listing) -> ModelInfo:
    price = listing.input_cost_per_token
    if not price:
        return replace(info, input_price=price)
    return replace(
        info,
        input_price=price,
        long_prices=listing.long_prices,
        output_price=(listing.output_cost_per_token or price) / price,
        cache_read_price=(listing.cache_read_input_token_cost or price) / price,
        cache_write_price=(listing.cache_creation_input_token_cost or price) / price,
    )
