"""When a snip pays for the cache that it breaks, and where breakpoints limit that damage."""

from typing import NamedTuple

from swifty_tui.context.budget import Budget
from swifty_tui.context.snip.snipper import Snipper
from swifty_tui.context.snip.stale import Snippable, find_snippable
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ModelInfo, Usage

BREAKPOINTS = 3  # Anthropic takes four, and one is on the system prompt
# Anthropic finds a cached prefix only within 20 blocks of a breakpoint, and a message may be several.
LOOKBACK_MESSAGES = 7


class SnipCandidate(NamedTuple):
    """A snip of the stale from one place on, with the rent paid to carry it and the price of the rewrite."""

    start: int  # index of the first live item that changes
    item_ids: tuple[int, ...]
    rent: float
    price: float

    @property
    def is_near(self) -> bool:
        return self.rent >= self.price / 2

    def is_due(self, cache: "Cache") -> bool:
        """The price holds only if a breakpoint has been left there. If not, the next request leaves one."""
        return self.rent >= self.price and cache.holds(self.start)


class SnipOptions(NamedTuple):
    """What could be snipped at some moment."""

    snippable: Snippable
    bargain: SnipCandidate | None
    rewrite_starts: tuple[int, ...]  # indices of live items at which the next snip may begin


class Cache(NamedTuple):
    """What the provider should have cached of a view at some moment."""

    view: View
    info: ModelInfo
    now: float

    @property
    def warm_until(self) -> float | None:
        if not self.view.last_sent:
            return None
        return self.view.last_sent.at + (0 if self.view.cache_lost else self.info.cache_seconds)

    @property
    def is_cold(self) -> bool:
        return (self.warm_until or 0) <= self.now

    @property
    def held_items(self) -> int:
        return next((count for count in range(len(self.view.live), 0, -1) if self.holds(count)), 0)

    def holds(self, items: int) -> bool:
        """Whether a cached prefix ends after exactly this many live items."""
        placed = self.view.breakpoints.get(self.view.live[items - 1].id)
        return placed is not None and self.now < placed + self.info.cache_seconds

    def tokens_rebilled(self, after: View) -> int:
        """What it would have served, and must be paid for again after a change."""
        start = Cache(after, self.info, self.now).held_items
        if start == self.held_items:
            return 0
        sent = sum(item.tokens for item in after.live[start:] if not after.is_unanswered(item))
        return round(sent * after.meter.ratio)


def survey(view: View, budget: Budget, snipper: Snipper, info: ModelInfo) -> SnipOptions:
    snippable = find_snippable(view, budget)
    bargain = _best_bargain(view, snippable, snipper, info)
    starts = [bargain.start] if bargain else []
    if first := min([*snippable.stale, *snippable.documents], default=None):
        starts.append([item.id for item in view.live].index(first))
    return SnipOptions(snippable, bargain, tuple(starts))


def _best_bargain(
    view: View, snippable: Snippable, snipper: Snipper, info: ModelInfo
) -> SnipCandidate | None:
    """Rent or buy. Starting late leaves some stale behind, but keeps the cache before it."""
    live = view.live
    # A new epoch takes out the reasoning too, so the cache is lost from there at the latest.
    first_reasoning = next((index for index, item in enumerate(live) if item.message.thinking), len(live))
    premium = max(info.cache_write_price - info.cache_read_price, 0.0)
    best: tuple[int, int, float, float] | None = None
    chosen: list[int] = []
    rent = kept = 0.0
    for index in reversed(range(len(live))):
        item = live[index]
        saving = snipper.saving(view, item.id) if item.id in snippable.stale else 0
        if not view.is_unanswered(item):
            kept += item.tokens - saving
        if saving:
            chosen.append(item.id)
            rent += saving * info.cache_read_price * (view.rounds - snippable.stale[item.id])
        if chosen and (index == first_reasoning or (saving and index < first_reasoning)):
            price = kept * premium + 1
            if best is None or rent / price >= best[2] / best[3]:
                best = index, len(chosen), rent, price
    return SnipCandidate(best[0], tuple(chosen[: best[1]]), best[2], best[3]) if best else None


def breakpoints(cache: Cache, rewrite_starts: tuple[int, ...]) -> tuple[int, ...]:
    """Indices of live items: the last, the end of what is cached, and where the next rewrite may start."""
    view = cache.view
    ends = [len(view.live)]
    if (held := cache.held_items) < len(view.live) - LOOKBACK_MESSAGES:
        ends.append(held)
    ends += rewrite_starts
    return tuple(sorted([end - 1 for end in dict.fromkeys(ends) if end > 0][:BREAKPOINTS]))


def why_missed(view: View, info: ModelInfo, usage: Usage | None, sent_at: float) -> str:
    """Empty if the cache served most of what had been sent before."""
    if not usage or not view.last_sent:
        return ""
    if usage.cached_tokens >= 0.8 * min(view.meter.reported or usage.prompt_tokens, usage.prompt_tokens):
        return ""
    if sent_at - view.last_sent.at >= info.cache_seconds:
        return f"idle for {max(1, round((sent_at - view.last_sent.at) / 60))} min"
    return view.epoch_cause or "the provider did not serve it"
