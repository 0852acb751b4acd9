"""Plans snips, finds when one pays for the cache that it breaks, and places the cache's breakpoints."""

from collections.abc import Iterable
from typing import NamedTuple

from swifty_tui.context.budget import Budget
from swifty_tui.context.snip import markers
from swifty_tui.context.snip.stale import Snippable, find_snippable
from swifty_tui.conversation.entries import Replacement, Rewrite
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ModelInfo, Usage
from swifty_tui.llm.tokens import count_message
from swifty_tui.protocol.values import Trigger

BREAKPOINTS = 3  # Anthropic takes four, and one is on the system prompt
# Anthropic finds a cached prefix only within 20 blocks of a breakpoint, and a message may be several.
LOOKBACK_MESSAGES = 7


class Snipper:
    """Remembers each item's marker, since most rounds weigh a snip and few make one."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self._markers: dict[int, tuple[Replacement, int]] = {}
        self._epoch: tuple[View, int] | None = None

    def saving(self, view: View, item_id: int) -> int:
        return self._marker(view, item_id)[1]

    def plan(self, view: View, item_ids: Iterable[int], trigger: Trigger) -> Rewrite | None:
        found = [self._marker(view, item_id) for item_id in sorted(item_ids)]
        changes = tuple(change for change, saving in found if saving > 0)
        return Rewrite(trigger, changes) if changes else None

    def plan_relief(self, view: View, snippable: Snippable, budget: Budget) -> Rewrite | None:
        """At the snip line: the stale, and documents too if that is not enough. None if it helps little."""
        chosen = list(snippable.stale)
        estimate = sum(view.tally) - sum(self.saving(view, item_id) for item_id in chosen)
        if view.meter.read(estimate) > budget.stale_is_enough_below:
            for item_id in snippable.documents:
                if view.meter.read(estimate) > budget.document_snip_target:
                    chosen.append(item_id)
                    estimate -= self.saving(view, item_id)
        after = view.meter.read(estimate)
        if after + budget.relief_tokens > min(view.pressure, budget.summary_line):
            return None
        return self.plan(view, chosen, "auto")

    def _marker(self, view: View, item_id: int) -> tuple[Replacement, int]:
        if self._epoch != (view, view.epoch):
            self._epoch, self._markers = (view, view.epoch), {}
        if item_id not in self._markers:
            item = view.items[item_id]
            change = markers.snipped(item, self._outputs)
            changed = (change.message.text, change.message.calls) != (item.message.text, item.message.calls)
            saving = item.tokens - count_message(change.message) if changed else 0
            self._markers[item_id] = change, max(saving, 0)
        return self._markers[item_id]


class SnipCandidate(NamedTuple):
    """A snip of all that is stale from one position on."""

    start: int  # index of the first live item that changes
    item_ids: tuple[int, ...]
    carried: float  # what sending these items has cost since they became stale
    price: float  # of caching again all that follows

    @property
    def is_near(self) -> bool:
        return self.carried >= self.price / 2

    def is_due(self, cache: "Cache") -> bool:
        """The price holds only if a breakpoint has been left there. If not, the next request leaves one."""
        return self.carried >= self.price and cache.holds(self.start)


class SnipOptions(NamedTuple):
    """What could be snipped at some moment."""

    snippable: Snippable
    best: SnipCandidate | None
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


def find_options(view: View, budget: Budget, snipper: Snipper, info: ModelInfo) -> SnipOptions:
    snippable = find_snippable(view, budget)
    best = _best_candidate(view, snippable, snipper, info)
    starts = [best.start] if best else []
    if first := min([*snippable.stale, *snippable.documents], default=None):
        starts.append([item.id for item in view.live].index(first))
    return SnipOptions(snippable, best, tuple(starts))


def _best_candidate(
    view: View, snippable: Snippable, snipper: Snipper, info: ModelInfo
) -> SnipCandidate | None:
    """Finds the position from which a snip pays best. A late one frees less, but keeps more cache."""
    live = view.live
    # A new epoch takes out the reasoning too, so the cache is lost from there at the latest.
    first_reasoning = next((index for index, item in enumerate(live) if item.message.thinking), len(live))
    premium = max(info.cache_write_price - info.cache_read_price, 0.0)
    best: SnipCandidate | None = None
    chosen: list[int] = []
    carried = kept = 0.0
    for index in reversed(range(len(live))):
        item = live[index]
        saving = snipper.saving(view, item.id) if item.id in snippable.stale else 0
        if not view.is_unanswered(item):
            kept += item.tokens - saving
        if saving:
            chosen.append(item.id)
            carried += saving * info.cache_read_price * (view.rounds - snippable.stale[item.id])
        if chosen and (index == first_reasoning or (saving and index < first_reasoning)):
            price = kept * premium + 1
            if best is None or carried / price >= best.carried / best.price:
                best = SnipCandidate(index, tuple(chosen), carried, price)
    return best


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
    if not usage or usage.cached_tokens is None or not view.last_sent:
        return ""
    if usage.cached_tokens >= 0.8 * min(view.meter.reported or usage.prompt_tokens, usage.prompt_tokens):
        return ""
    if sent_at - view.last_sent.at >= info.cache_seconds:
        return f"idle for {max(1, round((sent_at - view.last_sent.at) / 60))} min"
    return view.epoch_cause or "the provider did not serve it"
