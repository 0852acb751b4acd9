"""Decides when to snip and summarise, and gets a conversation out of an overflow."""

from collections.abc import Callable

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import format_tokens
from swifty_tui.context import spill
from swifty_tui.context.budget import IMAGE_BYTES
from swifty_tui.context.context import Context, Outgoing
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.summary.background import BackgroundSummary, settled_items
from swifty_tui.context.summary.digest import digest
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.conversation.entries import Plan
from swifty_tui.llm.interface import Failure
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import CompactionFailed, Notice


class CannotFitError(UserError):
    """No compaction can make the next request fit."""


class Compactor:
    def __init__(
        self, context: Context, summaries: BackgroundSummary, emit: Emit, explain: Callable[[Exception], str]
    ) -> None:
        self._context = context
        self._summaries = summaries
        self._emit = emit
        self._explain = explain
        self._image_budget = IMAGE_BYTES

    async def make_room(self, continuing: bool = False) -> None:
        """Runs before every request, with no stream open and no tool running."""
        context, summaries = self._context, self._summaries
        self._check_fixed_part()
        summaries.settle()
        self._try(lambda: spill.plan_round_spill(context.view, context.outputs, context.budget))
        if spill.image_bytes(context.view) > self._image_budget:
            self._spill_images(self._image_budget // 2)
        if context.view.pressure <= context.budget.window and not summaries.running:
            self._try(self._automatic_snip)
            if summaries.is_due(continuing) or self._over_force_line:
                summaries.start("auto")
        if self._over_force_line:
            await self._escape()

    async def recover(self, failure: Failure, outgoing: Outgoing) -> None:
        """Makes the context smaller after a rejection, or raises."""
        context = self._context
        if failure.kind == "too_large" and (held := spill.image_bytes(context.view)):
            self._image_budget = held - 1
            self._spill_images(held // 2)
        else:
            context.learn_window(failure, outgoing.sent.estimate)
            window = format_tokens(context.budget.window)
            self._emit(Notice(f"Going on with a window of {window} tokens. {failure.message}", "warning"))
            self._check_fixed_part()
            await self._escape()
        if sum(context.view.tally) >= outgoing.sent.estimate:
            raise CannotFitError(failure.message)

    async def _escape(self) -> None:
        """Each step runs only if those before it have not made room."""
        context, summaries = self._context, self._summaries
        can_summarise = await summaries.wait()
        if self._over_force_line:
            self._try(self._snip_all)
        if self._over_force_line and can_summarise:
            summaries.start("overflow")
            can_summarise = await summaries.wait()
        if self._over_force_line and not can_summarise:
            self._try(self._digest)
        if self._over_force_line:
            self._try(lambda: spill.plan_last_resort(context.view, context.outputs, context.budget))
        if context.view.pressure > context.budget.window:
            size, window = format_tokens(context.view.pressure), format_tokens(context.budget.window)
            raise CannotFitError(f"The context holds {size} tokens and cannot be brought under {window}.")

    def _automatic_snip(self) -> Plan | None:
        context = self._context
        view, budget, timing = context.view, context.budget, context.settings.snip
        if timing == "never":
            return None
        if budget.threshold < 1 and view.pressure >= min(budget.snip_line, budget.summary_line):
            plan = context.snipper.plan_relief(view, context.survey().snippable, budget)
            if plan or timing != "always":
                return plan
        if timing == "always" or (context.economises and context.cache.is_cold):
            return context.snipper.plan(view, context.survey().snippable.stale, "auto")
        if context.economises and (bargain := context.outlook().bargain) and bargain.is_due(context.cache):
            return context.snipper.plan(view, bargain.item_ids, "auto")
        return None

    def _snip_all(self) -> Plan | None:
        stale, documents = self._context.survey().snippable
        return self._context.snipper.plan(self._context.view, [*stale, *documents], "overflow")

    def _digest(self) -> Plan:
        context = self._context
        covered = settled_items(context.view)
        text = digest(context.view.live[:covered], context.budget.summary_reserve // 2)
        return plan_summary(context, text, covered, "overflow", "digest")

    def _spill_images(self, target_bytes: int) -> None:
        self._try(lambda: spill.plan_image_spill(self._context.view, self._context.outputs, target_bytes))

    def _try(self, strategy: Callable[[], Plan | None]) -> None:
        """A plan that is refused, or a strategy with a bug, changes nothing, and the turn goes on."""
        try:
            if plan := strategy():
                self._context.commit(plan)
        except RefusedError:
            pass
        except Exception as error:
            self._emit(CompactionFailed(self._explain(error)))

    @property
    def _over_force_line(self) -> bool:
        return self._context.view.pressure >= self._context.budget.force_line

    def _check_fixed_part(self) -> None:
        fixed, budget = self._context.view.fixed_tokens, self._context.budget
        if fixed >= budget.force_line:
            raise CannotFitError(
                f"The system prompt and tools take {format_tokens(fixed)} tokens, too many for a window of "
                f"{format_tokens(budget.window)}. Shorten the instruction files, or raise the window."
            )
