"""Keeps the provider's cache warm through a pause, while that is cheaper than losing it."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.context.budget import CHEAP_REWRITE_TOKENS
from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Refresh
from swifty_tui.llm.interface import Model

REFRESH_AT = 0.95  # of the cache's lifetime


class CacheWarmer:
    def __init__(self, context: Context, model: Model) -> None:
        self._context = context
        self._model = model
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Call it after each reply."""
        self.stop()
        if self.next_refresh is not None:
            self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None

    @property
    def next_refresh(self) -> float | None:
        """The time at which the next refresh is due, if there is to be one."""
        context = self._context
        due = context.view.cache_used_at + REFRESH_AT * context.model.info.cache_seconds
        return due if due <= (keeps_warm_until(context) or 0) else None

    async def refresh(self) -> bool:
        """Sends the last request again, for no answer. Returns whether the cache served it."""
        context = self._context
        assert context.accepted
        now = context.conversation.clock()
        completion = await self._model.complete(
            replace(context.accepted.request, refresh_only=True), lambda _: None
        )
        context.conversation.append(Refresh(now, completion.cost))
        usage = completion.usage
        return bool(usage and (usage.cached_tokens or 0) * 2 > usage.prompt_tokens)

    async def _run(self) -> None:
        with suppress(UserError):  # the next real request meets the same error, and reports it
            while (due := self.next_refresh) is not None:
                await asyncio.sleep(due - self._context.conversation.clock())
                # Meanwhile the context may have changed, or the computer slept until the cache was cold.
                if self.next_refresh != due or self._context.cache.is_cold or not await self.refresh():
                    return


def keeps_warm_until(context: Context) -> float | None:
    """Returns the time after which no refresh is sent in this pause, or None if none is sent at all."""
    view, info, settings = context.view, context.model.info, context.settings
    wanted = settings.snip == "auto" and settings.keep_warm_minutes and view.pressure >= CHEAP_REWRITE_TOKENS
    works = info.cache_refreshable and info.cache_read_price and context.conversation.ledger.cached_tokens
    if not (wanted and works and context.accepted) or view.epoch_cause:
        return None
    # By then the refreshes have cost as much as a cold start would.
    seconds = context.cache.premium / info.cache_read_price * REFRESH_AT * info.cache_seconds
    if not view.open_calls:  # the user may not come back
        seconds = min(seconds, settings.keep_warm_minutes * 60)
    return context.accepted.sent.at + seconds
