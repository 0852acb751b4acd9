"""Runs one summary at a time in the background, commits it at a quiet moment, and keeps the breaker."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from swifty_tui.context.context import Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.context.summary.writer import SummaryWriter
from swifty_tui.conversation.entries import Result, UserMessage
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Model
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import Compacted, CompactionFailed, CompactionStarted, Notice
from swifty_tui.protocol.values import Trigger

BREAKER_FAILURES = 3


class _Job(NamedTuple):
    task: asyncio.Task[str]
    trigger: Trigger
    covered: int


class BackgroundSummary:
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
        self._job: _Job | None = None
        self._failures = 0
        self._futile_in_epoch: int | None = None
        self._in_turn = False

    @property
    def running(self) -> bool:
        return self._job is not None

    def begin_turn(self) -> None:
        """From now on, a summary that is ready waits for `settle`."""
        self._in_turn, self._futile_in_epoch = True, None

    def end_turn(self) -> None:
        self._in_turn = False
        self.settle()

    def is_due(self, continuing: bool) -> bool:
        view = self._context.view
        held_off = self._failures >= BREAKER_FAILURES or view.summary_undone
        tried_in_vain = continuing and self._futile_in_epoch == view.epoch
        return view.pressure >= self._context.budget.summary_line and not held_off and not tried_in_vain

    def start(self, trigger: Trigger, focus: str = "") -> None:
        """Does nothing if one is running, or if there is no history to cover."""
        view = self._context.view
        covered = settled_items(view) if trigger == "overflow" else _answered_items(view)
        if self._job or not _holds_history(view, covered):
            return
        summariser = SummaryWriter(self._context, self._model, self._emit, view.live[:covered])

        async def write() -> str:
            return await summariser.run(f"{focus}\n{await self._extra_focus(trigger)}".strip())

        self._job = _Job(asyncio.create_task(write()), trigger, covered)
        self._job.task.add_done_callback(lambda _: None if self._in_turn else self.settle())
        self._emit(CompactionStarted(trigger))

    def start_for_user(self, focus: str) -> None:
        if self._job:
            self._emit(Notice("A summary is already being written."))
            return
        self.start("manual", focus)
        if not self._job:
            self._report_refusal("manual", "There is nothing to summarise yet.")

    def cancel(self, reason: str) -> None:
        if job := self._job:
            self._job = None
            if not job.task.cancel():
                job.task.exception()  # it had ended, and asyncio would log a failure that nobody has read
            self._emit(CompactionFailed(reason))

    def settle(self) -> None:
        """Commits a summary that is ready. No stream may be open, and no tool running."""
        if not (job := self._job) or not job.task.done():
            return
        self._job, context = None, self._context
        try:
            context.commit(plan_summary(context, job.task.result(), job.covered, job.trigger, "summary"))
        except RefusedError as refusal:
            self._failures += job.trigger != "manual"
            self._report_refusal(job.trigger, str(refusal))
        except Exception as error:
            self._failures += 1
            self._emit(CompactionFailed(self._explain(error), self._failures >= BREAKER_FAILURES))
        else:
            self._failures = 0
            return
        self._futile_in_epoch = context.view.epoch

    async def wait(self) -> bool:
        """Returns False if one was running and came to nothing."""
        if not self._job:
            return True
        before = self._context.view.summary
        await asyncio.wait([self._job.task])
        self.settle()
        return self._context.view.summary is not before

    def _report_refusal(self, trigger: Trigger, reason: str) -> None:
        view = self._context.view
        self._emit(Compacted(trigger, "summary", False, view.epoch, 0, view.pressure, view.pressure, reason))


def _answered_items(view: View) -> int:
    """How many live items the last accepted request held."""
    return next((index for index, item in enumerate(view.live) if item.id == view.last_reply_id), 0)


def settled_items(view: View) -> int:
    """How many live items can go: all but what still waits for an answer, and the calls that it answers."""
    waiting = next((index for index, item in enumerate(view.live) if view.is_unanswered(item)), None)
    if waiting is None or isinstance(view.live[waiting].entry, Result):
        return _answered_items(view)
    return waiting


def _holds_history(view: View, covered: int) -> bool:
    return any(
        item.id != view.first_prompt_id and not (isinstance(item.entry, UserMessage) and item.entry.briefing)
        for item in view.live[:covered]
    )
