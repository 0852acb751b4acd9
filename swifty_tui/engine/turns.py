"""Runs one turn at a time as a task, and decides when other work may touch the conversation."""

import asyncio
from collections.abc import Callable

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.continuations import Continuations
from swifty_tui.engine.delivery import Delivery
from swifty_tui.engine.inbox import Inbox, as_typed
from swifty_tui.engine.limits import StoppedError, TurnLimits
from swifty_tui.engine.verify import Verifier
from swifty_tui.engine.workspace import Workspace
from swifty_tui.mcp.hub import McpHub
from swifty_tui.protocol.events import Notice, TurnFinished, TurnStarted
from swifty_tui.protocol.values import Outcome


class Turns:
    def __init__(self, workspace: Workspace, agent: Agent, inbox: Inbox, hub: McpHub) -> None:
        self._workspace = workspace
        self._agent = agent
        self._inbox = inbox
        self._delivery = Delivery(workspace, agent, hub)
        self._task: asyncio.Task[None] | None = None
        self._postponed: list[Callable[[], None]] = []
        self.limits = self._new_allowance()

    @property
    def busy(self) -> bool:
        return self._task is not None

    def wake(self) -> None:
        """Starts a turn if the user has sent something."""
        if self._inbox and not self._task:
            self.limits = self._new_allowance()
            self._agent.summaries.begin_turn()
            self._workspace.emit(TurnStarted())
            self._task = asyncio.create_task(self._run())
            self._task.add_done_callback(self._finish)

    def between_rounds(self, change: Callable[[], None]) -> None:
        """Makes a change now, or as soon as no stream is open and no tool runs."""
        self._postponed.append(change)
        if self.busy:
            self._workspace.emit(Notice("This takes effect after the current round."))
        else:
            self._make_postponed_changes()

    async def interrupt(self) -> None:
        self._agent.summaries.cancel("Cancelled.")
        while task := self._task:
            task.cancel()
            await asyncio.wait([task])
            # `_finish` is among the task's callbacks, which may not have had their turn yet.
            await asyncio.sleep(0)
            self._agent.summaries.cancel("Cancelled.")  # one that was waiting for the round

    async def _run(self) -> None:
        agent, workspace = self._agent, self._workspace
        agent.context.close_lost_calls()
        if not await self._take_input():
            return
        verifier = await Verifier.start(workspace, agent)
        continuations = Continuations(
            workspace.config.max_continuations, [workspace.hooks.on_stop, verifier.offer]
        )
        await agent.run_turn(self.limits, continuations, self._take_input)
        verifier.raise_if_failing()

    async def _take_input(self) -> bool:
        prompted = False
        while self._inbox:
            entry = self._inbox.take()
            try:
                prompted |= await self._delivery.deliver(entry)
            except BaseException as error:
                at_work = prompted or self.limits.rounds
                if not (at_work and isinstance(error, ToolError)):
                    if not self._delivery.recorded:
                        self._inbox.put_back(entry)
                    raise
                self._workspace.warn(f"{first_line(as_typed(entry), 80)} was not sent. {error}")
        self._make_postponed_changes()
        return prompted

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._task = None
        outcome, reason = self._outcome(task)
        if outcome != "finished":
            self._inbox.return_all()
        self._make_postponed_changes()
        self._agent.summaries.end_turn()
        priced = self._agent.context.conversation.ledger.cost is not None
        text = self._agent.answer if self.limits.rounds else ""
        cost = self.limits.cost if priced else None
        self._workspace.emit(TurnFinished(outcome, reason, text, self.limits.rounds, cost))
        self.wake()

    def _outcome(self, task: asyncio.Task[None]) -> tuple[Outcome, str]:
        if task.cancelled():
            return "interrupted", ""
        if (error := task.exception()) is None:
            return "finished", ""
        if isinstance(error, StoppedError):
            return "stopped", str(error)
        return "failed", self._workspace.explain(error)

    def _make_postponed_changes(self) -> None:
        while self._postponed:
            try:
                self._postponed.pop(0)()
            except Exception as error:
                self._workspace.emit(Notice(self._workspace.explain(error), "warning"))

    def _new_allowance(self) -> TurnLimits:
        ledger = self._agent.context.conversation.ledger
        return TurnLimits(self._workspace.launch, lambda: ledger.cost or 0.0)
