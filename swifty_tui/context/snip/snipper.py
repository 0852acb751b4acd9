"""Layer 2: plans that take old content out, with no model."""

from collections.abc import Iterable

from swifty_tui.context.budget import Budget
from swifty_tui.context.snip import markers
from swifty_tui.context.snip.stale import Snippable
from swifty_tui.conversation.entries import Replacement, Rewrite
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.view import View
from swifty_tui.llm.tokens import count_message
from swifty_tui.protocol.values import Trigger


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
