"""Decides when to snip and when to summarise, and tells the front end how that goes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import format_tokens
from swifty_tui.context import refusals, spill
from swifty_tui.context.budget import ECONOMY_FLOOR_TOKENS, IMAGE_BYTES
from swifty_tui.context.context import Context, Outgoing
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.summary.restore import answered_items, holds_history, plan_summary, settled_items
from swifty_tui.context.summary.writer import SummaryWriter, digest
from swifty_tui.context.warmer import CacheWarmer
from swifty_tui.conversation.entries import Plan, Rewrite
from swifty_tui.llm.interface import Failure, Model, ModelError
from swifty_tui.protocol import Emit, events
from swifty_tui.protocol.values import Trigger

BREAKER_FAILURES = 3


class CannotFitError(UserError):
    """No compaction can make the next request fit."""


class _SummaryJob(NamedTuple):
    task: asyncio.Task[str]
    trigger: Trigger
    covered: int


class Compactor:
    """Makes room before each request. One summary at a time is written in the background."""

    def __init__(
        self,
        context: Context,
        model: Model,
        emit: Emit,
        extra_focus: Callable[[Trigger], Awaitable[str]],
        explain: Callable[[Exception], str],
    ) -> None:
        self._context = context
        self._model = model
        self._emit = emit
        self._extra_focus = extra_focus
        self._explain = explain
        self.warmer = CacheWarmer(context, model)
        self._image_budget = IMAGE_BYTES
        self._job: _SummaryJob | None = None
        self._failures = 0  # summaries in a row that came to nothing
        self._failed_in_epoch: int | None = None
        self._in_turn = False
        self._refused: tuple[int, int] | None = None  # the size and round of the last refused request

    def begin_turn(self) -> None:
        """During a turn, a summary that is ready waits for the gap between two rounds."""
        self._in_turn, self._failed_in_epoch, self._refused = True, None, None

    def end_turn(self) -> None:
        self._in_turn = False
        self._commit_summary()

    def summarise_for_user(self, focus: str) -> None:
        if self._job:
            self._emit(events.Notice("A summary is already being written."))
        elif not self._start_summary("manual", focus):
            self._report_refusal("manual", "There is nothing to summarise yet.")

    def cancel_summary(self, reason: str) -> None:
        if job := self._job:
            self._job = None
            if not job.task.cancel():
                job.task.exception()  # it had ended, and asyncio would log a failure that nobody has read
            self._emit(events.CompactionFailed(reason))

    async def make_room(self, continuing: bool = False) -> None:
        """Runs before every request, with no stream open and no tool running."""
        context = self._context
        self.warmer.stop()
        # A wrong count from the provider must not stop requests, since only a request can correct it.
        tally = context.view.tally
        self._check_fixed_part(min(context.view.fixed_tokens, tally.system + tally.tools))
        if plan := refusals.plan_after_refusal(context):
            self._withhold(plan, "The model refused to answer")
        self._commit_summary()
        self._try(lambda: spill.plan_round_spill(context.view, context.outputs, context.budget))
        if spill.image_bytes(context.view) > self._image_budget:
            self._spill_images(self._image_budget // 2)
        if context.view.pressure <= context.budget.window and not self._job:
            self._try(self._automatic_snip)
            if self._summary_is_due(continuing) or self._over_force_line:
                self._start_summary("auto")
        if self._over_force_line:
            await self._force_room()

    async def recover(self, failure: Failure, outgoing: Outgoing) -> None:
        """Prepares another try after a request has failed, or raises if none can succeed."""
        context = self._context
        if failure.kind not in ("overflow", "too_large", "rejected"):
            could_be_an_item = failure.may_be_content and failure.kind != "transient"
            if could_be_an_item and await self.remove_rejected(failure, outgoing):
                return
            raise ModelError(failure)
        # An error that gives no figure and names no item may be a passing fault. It must repeat to count.
        has_figure = context.fits_past_requests(failure.limit) if failure.limit else failure.counted
        explained = has_figure or failure.kind == "too_large" or failure.about_image
        if not explained and self._refused != (attempt := (outgoing.sent.estimate, context.view.rounds)):
            self._refused = attempt
            return
        if failure.kind == "rejected":
            if not await self.remove_rejected(failure, outgoing):
                raise ModelError(failure)
            return
        if failure.kind == "too_large" and (held := spill.image_bytes(context.view)):
            self._image_budget = held - 1
            self._spill_images(held // 2)
        else:
            context.learn_window(failure, outgoing.sent.estimate)
            window = format_tokens(context.budget.window)
            self._emit(
                events.Notice(f"Going on with a window of {window} tokens. {failure.message}", "warning")
            )
            self._check_fixed_part(context.view.fixed_tokens)
            await self._force_room()
        if sum(context.view.tally) >= outgoing.sent.estimate:
            raise CannotFitError(failure.message)

    async def remove_rejected(self, failure: Failure, outgoing: Outgoing) -> bool:
        """Takes out the item that causes a failure, and returns whether there was one."""
        context = self._context
        if not (item := await refusals.find_rejected(context, self._model, failure, outgoing.request)):
            return False
        plan = refusals.plan_removal(context, item)
        self._withhold(plan, "The provider rejected the request", failure.message)
        if item.is_prompt and plan.state == "dropped" and not refusals.has_something_to_answer(context.view):
            raise UserError(failure.message)
        return True

    def _withhold(self, plan: Rewrite, cause: str, detail: str = "") -> None:
        self.cancel_summary("The context was changed under it.")
        what = refusals.describe(plan, self._context.view)
        self._context.commit(plan)
        text = f"{cause}, so {what} left the context. You can restore it in the inspector. {detail}"
        self._emit(events.Notice(text.strip(), "warning"))

    async def _force_room(self) -> None:
        """Takes ever more drastic steps, until the context is below the force line."""
        context = self._context
        can_summarise = await self._wait_for_summary()
        if self._over_force_line:
            self._try(lambda: context.snipper.plan_all(context.budget))
        if self._over_force_line and can_summarise:
            self._start_summary("overflow")
            can_summarise = await self._wait_for_summary()
        if self._over_force_line and not can_summarise:
            self._try(self._digest)
        if self._over_force_line:
            self._try(lambda: spill.plan_last_resort(context.view, context.outputs, context.budget))
        if min(context.view.pressure, sum(context.view.tally)) > context.budget.window:
            size, window = format_tokens(context.view.pressure), format_tokens(context.budget.window)
            raise CannotFitError(f"The context holds {size} tokens and cannot be brought under {window}.")

    def _summary_is_due(self, continuing: bool) -> bool:
        view = self._context.view
        held_off = self._failures >= BREAKER_FAILURES or view.summary_undone
        tried_in_vain = continuing and self._failed_in_epoch == view.epoch
        return view.pressure >= self._context.budget.summary_line and not held_off and not tried_in_vain

    def _start_summary(self, trigger: Trigger, focus: str = "") -> bool:
        """Returns False if one is running already, or if there is no history to cover."""
        view = self._context.view
        covered = settled_items(view) if trigger == "overflow" else answered_items(view)
        if self._job or not holds_history(view, covered):
            return False
        writer = SummaryWriter(self._context, self._model, covered, self._report_progress, self._report_retry)

        async def write() -> str:
            return await writer.run(f"{focus}\n{await self._extra_focus(trigger)}".strip())

        self._job = _SummaryJob(asyncio.create_task(write(), name="summary"), trigger, covered)
        self._job.task.add_done_callback(lambda _: None if self._in_turn else self._commit_summary())
        self._emit(events.CompactionStarted(trigger))
        return True

    def _commit_summary(self) -> None:
        """Commits a summary that is ready. No stream may be open, and no tool running."""
        if not (job := self._job) or not job.task.done():
            return
        self._job, context = None, self._context
        try:
            context.commit(plan_summary(context, job.task.result(), job.covered, job.trigger, "summary"))
        except RefusedError as refusal:
            if job.trigger != "manual":
                self._failures += 1
            self._report_refusal(job.trigger, str(refusal))
        except Exception as error:
            self._failures += 1
            self._emit(events.CompactionFailed(self._explain(error), self._failures >= BREAKER_FAILURES))
        else:
            self._failures = 0
            return
        self._failed_in_epoch = context.view.epoch

    async def _wait_for_summary(self) -> bool:
        """Returns False if one was running and came to nothing."""
        if not self._job:
            return True
        before = self._context.view.summary
        await asyncio.wait([self._job.task])
        self._commit_summary()
        return self._context.view.summary is not before

    def _report_progress(self, tokens: int) -> None:
        self._emit(events.CompactionProgressed(tokens))

    def _report_retry(self, retry: events.Retrying) -> None:
        self._emit(events.Notice(f"Retrying the summary in {retry.seconds:.0f}s: {retry.reason}", "warning"))

    def _report_refusal(self, trigger: Trigger, reason: str) -> None:
        epoch, size = self._context.view.epoch, self._context.view.pressure
        self._emit(events.Compacted(trigger, "summary", False, epoch, 0, size, size, reason))

    def _automatic_snip(self) -> Plan | None:
        context = self._context
        view, budget, timing = context.view, context.budget, context.settings.snip
        if timing == "never":
            return None
        if budget.threshold < 1 and view.pressure >= min(budget.snip_line, budget.summary_line):
            plan = context.snipper.plan_relief(budget)
            if plan or timing != "always":
                return plan
        if timing == "always":
            return context.snipper.plan_stale(budget, "auto")
        if timing == "auto" and view.pressure > ECONOMY_FLOOR_TOKENS:
            return context.snipper.plan_if_it_pays(budget, context.cache)
        return None

    def _digest(self) -> Plan:
        context = self._context
        covered = settled_items(context.view)
        text = digest(context.view, covered, context.budget.summary_reserve // 2)
        return plan_summary(context, text, covered, "overflow", "digest")

    def _spill_images(self, target_bytes: int) -> None:
        self._try(lambda: spill.plan_image_spill(self._context.view, self._context.outputs, target_bytes))

    def _try(self, strategy: Callable[[], Plan | None]) -> None:
        """Commits a strategy's plan. If it is refused or has a bug, nothing changes and the turn goes on."""
        try:
            if plan := strategy():
                self._context.commit(plan)
        except RefusedError:
            pass
        except Exception as error:
            self._emit(events.CompactionFailed(self._explain(error)))

    @property
    def _over_force_line(self) -> bool:
        return self._context.view.pressure >= self._context.budget.force_line

    def _check_fixed_part(self, fixed: int) -> None:
        budget = self._context.budget
        if fixed >= budget.force_line:
            raise CannotFitError(
                f"The system prompt and tools take {format_tokens(fixed)} tokens, too many for a window of "
                f"{format_tokens(budget.window)}. Shorten the instruction files, or raise the window."
            )
