"""Plans snips, and finds the moment at which one pays for the cache that it breaks."""

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from swifty_tui.context.budget import Budget
from swifty_tui.context.cache import Cache
from swifty_tui.context.snip.markers import MarkerWriter
from swifty_tui.context.snip.usage import UseTracker
from swifty_tui.context.snip.verdicts import Verdicts
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import Rewrite
from swifty_tui.conversation.item import Item
from swifty_tui.llm.tokens import count_message, count_tokens
from swifty_tui.protocol.values import Trigger

MARKER_TOKENS = 70  # about what stays of a snipped item
LINE_TOKENS = 10  # and of a folded step, less the framing that providers add to a call
ITEMS_PER_ENTRY = 100  # a context of n times so many items is weighed once in n entries


class Candidate(NamedTuple):
    """A snip of all that is stale from one position on."""

    start: int  # index of the first live item that changes
    freed: int
    carried: float  # what sending those tokens has cost since they became stale
    price: float  # of caching again all that follows


class Snipper:
    def __init__(self, conversation: Conversation, by_use: bool) -> None:
        self._conversation = conversation
        self._by_use = by_use
        self._usage: UseTracker | None = None
        self._weighed: tuple[object, list[Candidate]] = None, []
        self._no_relief: object = None

    def verdicts(self, budget: Budget) -> Verdicts:
        return Verdicts(self._current_usage(), budget, self._by_use)

    def plan_stale(self, budget: Budget, trigger: Trigger) -> Rewrite | None:
        verdicts = self.verdicts(budget)
        return self._plan(trigger, verdicts, verdicts.stale)

    def plan_all(self, budget: Budget) -> Rewrite | None:
        verdicts = self.verdicts(budget)
        return self._plan("overflow", verdicts, [*verdicts.stale, *verdicts.spare], verdicts.stale_rounds)

    def plan_relief(self, budget: Budget) -> Rewrite | None:
        """Plans a snip of the stale, and of more if that is not enough. Returns None if it helps little."""
        if self._no_relief == self._moment(budget):
            return None
        view, verdicts = self._conversation.view, self.verdicts(budget)
        chosen = list(verdicts.stale)
        estimate = sum(view.tally) - sum(self._savings(verdicts).values())
        if view.meter.read(estimate) > budget.stale_is_enough_below:
            for item_id in verdicts.spare:
                if view.meter.read(estimate) > budget.document_snip_target:
                    chosen.append(item_id)
                    estimate -= self._freed_by_marker(view.items[item_id])
        if view.meter.read(estimate) + budget.relief_tokens > min(view.pressure, budget.summary_line):
            self._no_relief = self._moment(budget)
            return None
        return self._plan("auto", verdicts, chosen, verdicts.stale_rounds)

    def plan_if_it_pays(self, budget: Budget, cache: Cache) -> Rewrite | None:
        """Plans a snip if the cache is cold, or carrying the stale has cost as much as a rewrite will."""
        start = 0
        if not cache.is_cold:
            # The price holds only where a breakpoint was left. If none was, the next request leaves one.
            due = [
                each
                for each in self._candidates(budget, cache)
                if _pays(each, cache) and cache.holds(each.start)
            ]
            if not due:
                return None
            start = cache.view.live[max(due, key=lambda each: each.carried - each.price).start].id
        verdicts = Verdicts(self._current_usage(), budget, self._by_use, cache.is_cold)
        items, rounds = (
            [i for i in stale if i >= start] for stale in (verdicts.stale, verdicts.stale_rounds)
        )
        return self._plan("auto", verdicts, items, rounds)

    def next_starts(self, budget: Budget, cache: Cache) -> list[int]:
        """Returns the positions at which the next snip may begin: the best one, and the earliest."""
        if not (candidates := self._candidates(budget, cache)):
            return []
        return [max(candidates, key=lambda each: each.carried / each.price).start, candidates[-1].start]

    def _candidates(self, budget: Budget, cache: Cache) -> list[Candidate]:
        """Weighs every position at which a snip could start, last first."""
        if self._weighed[0] == self._moment(budget):
            return self._weighed[1]
        view, verdicts = self._conversation.view, self.verdicts(budget)
        savings = self._savings(verdicts)
        overdue = verdicts.stale | verdicts.stale_rounds
        candidates, freed, kept, carried = [], 0, 0, 0.0
        for index in reversed(range(len(view.live))):
            item = view.live[index]
            saving = savings.get(item.id, 0)
            kept += 0 if view.is_unanswered(item) else _size(item)
            if saving > 0:
                freed, kept = freed + saving, kept - saving
                carried += saving * cache.info.cache_read_price * overdue[item.id]
                candidates.append(Candidate(index, freed, carried, max(kept, 0) * cache.premium + 1))
        self._weighed = self._moment(budget), candidates
        return candidates

    def _moment(self, budget: Budget) -> object:
        """Changes whenever the context should be weighed again, which keeps a round's share of that flat."""
        view = self._conversation.view
        return (
            view,
            view.epoch,
            budget.window,
            self._conversation.next_id // (len(view.live) // ITEMS_PER_ENTRY + 1),
        )

    def _savings(self, verdicts: Verdicts) -> dict[int, int]:
        """Estimates the tokens that each stale item frees. A folded round counts under its reply."""
        usage = self._current_usage()
        items = usage.view.items
        savings = {item_id: self._freed_by_marker(items[item_id]) for item_id in verdicts.stale}
        for reply_id in verdicts.stale_rounds:
            savings[reply_id] = 0
            for step in usage.steps[reply_id]:
                savings.pop(step.result_id, None)
                call_tokens = LINE_TOKENS if items[reply_id].is_marker else step.call_tokens
                savings[reply_id] += items[step.result_id].tokens + call_tokens - LINE_TOKENS
        return savings

    def _freed_by_marker(self, item: Item) -> int:
        steps = self._current_usage().steps.get(item.id)
        return max((sum(step.call_tokens for step in steps) if steps else item.tokens) - MARKER_TOKENS, 0)

    def _plan(
        self, trigger: Trigger, verdicts: Verdicts, item_ids: Iterable[int], rounds: Collection[int] = ()
    ) -> Rewrite | None:
        usage = self._current_usage()
        items = usage.view.items
        folded = {*rounds, *(step.result_id for reply_id in rounds for step in usage.steps[reply_id])}
        snipped = sorted(set(item_ids) - folded)
        writer = MarkerWriter(
            usage, self._conversation.outputs, self._conversation.project, folded.union(snipped)
        )
        changes = []
        for item_id in snipped:
            reason = verdicts.reasons[item_id] if item_id in verdicts.stale else "Taken to make room"
            change = writer.snipped(items[item_id], reason)
            if count_message(change.message) < _size(items[item_id]):
                changes.append(change)
        runs = [list(run) for fold, run in groupby(usage.view.live, lambda item: item.id in folded) if fold]
        folds = tuple(
            fold for run in runs if count_tokens((fold := writer.fold(run)).text) < sum(map(_size, run))
        )
        return Rewrite(trigger, tuple(changes), folds=folds) if changes or folds else None

    def _current_usage(self) -> UseTracker:
        view, usage = self._conversation.view, self._usage
        if (
            not usage
            or usage.view is not view
            or usage.summary_id != (view.summary.id if view.summary else None)
        ):
            usage = self._usage = UseTracker(view, self._conversation.project)
        usage.catch_up()
        return usage


def _size(item: Item) -> int:
    """Counts the tokens without the reasoning, which goes anyway once anything before it changes."""
    return item.tokens - item.reasoning_tokens


def _pays(candidate: Candidate, cache: Cache) -> bool:
    """Whether a snip has paid for itself, or takes the prompt below a size at which all tokens cost more."""
    size = cache.view.pressure
    after = size - candidate.freed * cache.view.meter.ratio
    leaves_tier = any(after * 1.1 < tier < size for tier, _ in cache.info.long_prices)
    return leaves_tier or candidate.carried >= candidate.price
