"""What the provider should have cached of a conversation, and where a request marks its prefixes."""

from collections.abc import Iterable
from typing import NamedTuple

from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ModelInfo, Usage

BREAKPOINTS = 3  # Anthropic takes four, and one is on the system prompt
# Anthropic finds a cached prefix only within 20 blocks of a breakpoint, and a message may be several.
LOOKBACK_MESSAGES = 7


class Cache(NamedTuple):
    """What the provider should have cached of a view at some moment."""

    view: View
    info: ModelInfo
    now: float

    @property
    def warm_until(self) -> float | None:
        if not self.view.last_sent:
            return None
        return self.view.cache_used_at + (0 if self.view.cache_lost else self.info.cache_seconds)

    @property
    def is_cold(self) -> bool:
        return (self.warm_until or 0) <= self.now

    @property
    def premium(self) -> float:
        """How much more a token costs when it must be cached again, in uncached tokens."""
        return max(self.info.cache_write_price - self.info.cache_read_price, 0.0)

    @property
    def held_items(self) -> int:
        return next((count for count in range(len(self.view.live), 0, -1) if self.holds(count)), 0)

    def holds(self, items: int) -> bool:
        """Whether a cached prefix ends after exactly this many live items."""
        placed = self.view.breakpoints.get(self.view.live[items - 1].id)
        return placed is not None and self.now < placed + self.info.cache_seconds

    def tokens_rebilled(self, after: View) -> int:
        """Counts the tokens that it would have served, and that must be paid for again after a change."""
        start = Cache(after, self.info, self.now).held_items
        if start == self.held_items:
            return 0
        sent = sum(item.tokens for item in after.live[start:] if not after.is_unanswered(item))
        return round(sent * after.meter.ratio)

    def breakpoints(self, snip_starts: Iterable[int]) -> tuple[int, ...]:
        """Chooses the live items that end a prefix: the last, the last cached, and those before a snip."""
        ends = [len(self.view.live)]
        if (held := self.held_items) < len(self.view.live) - LOOKBACK_MESSAGES:
            ends.append(held)
        ends += snip_starts
        return tuple(sorted([end - 1 for end in dict.fromkeys(ends) if end > 0][:BREAKPOINTS]))

    def why_missed(self, usage: Usage | None) -> str:
        """Explains a reply's usage. It is empty if the cache served most of what had been sent before."""
        view = self.view
        if not usage or usage.cached_tokens is None or not view.last_sent:
            return ""
        if usage.cached_tokens >= 0.8 * min(view.meter.reported or usage.prompt_tokens, usage.prompt_tokens):
            return ""
        if (idle := self.now - view.cache_used_at) >= self.info.cache_seconds:
            return f"idle for {max(1, round(idle / 60))} min"
        return view.epoch_cause or "the provider did not serve it"
