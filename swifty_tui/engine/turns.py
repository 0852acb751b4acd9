"""Runs one turn at a time as a task, and decides when other work may touch the conversation."""

import asyncio
from collections import deque
from collections.abc import Callable

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.file_updates import FileUpdates
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.input import Input, InputReader, as_typed
from swifty_tui.engine.limits import Continuations, CutOffError, DeclinedError, StoppedError, TurnLimits
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.engine.runtime import Runtime
from swifty_tui.engine.verify import Verifier
from swifty_tui.permissions import Permissions
from swifty_tui.protocol import Emit
from swifty_tui.protocol.commands import RunShell
from swifty_tui.protocol.events import Notice, PromptReturned, QueueChanged, TurnFinished, TurnStarted
from swifty_tui.protocol.values import Outcome


class Inbox:
    """What the user has sent and the conversation has not yet taken in."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._entries: deque[Input] = deque()
        self._shown = False  # the front end shows the queue, which it does once something has had to wait

    def __len__(self) -> int:
        return len(self._entries)

    def put(self, entry: Input, waits: bool = False) -> None:
        self._entries.append(entry)
        self._shown |= waits
        self._show()

    def take(self) -> Input:
        entry = self._entries.popleft()
        self._show()
        return entry

    def put_back(self, entry: Input) -> None:
        self._entries.appendleft(entry)

    def take_back(self) -> None:
        if self._entries:
            self._emit(PromptReturned(as_typed(self._entries.pop())))
            self._show()

    def return_all(self) -> None:
        """Puts everything back in the prompt box, for the user to decide what is still worth sending."""
        entries = list(self._entries)
        self._entries.clear()
        if len(entries) > 1:  # in one draft, a command would go to the model, or a prompt to the shell
            for command in (entry for entry in entries if isinstance(entry, RunShell)):
                self._emit(Notice(f"Not run: {as_typed(command)}"))
            entries = [entry for entry in entries if not isinstance(entry, RunShell)]
        if entries:
            self._emit(PromptReturned("\n\n".join(map(as_typed, entries))))
        self._show()

    def _show(self) -> None:
        if self._shown:
            self._emit(QueueChanged(tuple(map(as_typed, self._entries))))
            self._shown = bool(self._entries)


class Turns:
    """Starts a turn when there is input, feeds it what arrives meanwhile, and reports how it ended."""

    def __init__(
        self,
        runtime: Runtime,
        agent: Agent,
        reader: InputReader,
        hooks: Hooks,
        changes: Changes,
        permissions: Permissions,
        front_end: FrontEnd,
    ) -> None:
        self._runtime = runtime
        self._agent = agent
        self._reader = reader
        self._hooks = hooks
        self._changes = changes
        self._permissions = permissions
        self._front_end = front_end
        self._ledger = agent.context.conversation.ledger
        self.inbox = Inbox(front_end.emit)
        self.on_finished: Callable[[TurnFinished], None] = front_end.emit
        self._task: asyncio.Task[None] | None = None
        self.news: list[str] = []
        self._postponed: list[Callable[[], None]] = []
        self.limits = self._new_limits()

    @property
    def busy(self) -> bool:
        return self._task is not None

    def submit(self, entry: Input) -> None:
        self.inbox.put(entry, waits=self.busy)
        self.wake()

    def tell_model(self, news: str) -> None:
        """Keeps news for the model's next request. It starts no turn."""
        self.news.append(news)

    def wake(self) -> None:
        """Starts a turn if the user has sent something."""
        if self.inbox and not self._task:
            self.limits = self._new_limits()
            self._agent.compactor.begin_turn()
            self._front_end.emit(TurnStarted())
            self._task = asyncio.create_task(self._run())
            self._task.add_done_callback(self._finish)

    def between_rounds(self, change: Callable[[], None]) -> None:
        """Makes a change now, or as soon as no stream is open and no tool runs."""
        self._postponed.append(change)
        if self.busy:
            self._front_end.tell("This takes effect after the current round.")
        else:
            self._make_postponed_changes()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    async def interrupt(self) -> None:
        """Cancels the turn and any summary, and waits until they have ended."""
        self._agent.compactor.cancel_summary("Cancelled.")
        while task := self._task:
            task.cancel()
            await asyncio.wait([task])
            # `_finish` is among the task's callbacks, which may not have had their turn yet.
            await asyncio.sleep(0)
            self._agent.compactor.cancel_summary("Cancelled.")  # one that was waiting for the round

    async def _run(self) -> None:
        await self._changes.start_turn()
        try:
            await self._work()
        finally:
            await self._changes.end_turn()

    async def _work(self) -> None:
        self._agent.context.close_lost_calls()
        if not await self._take_input():
            return
        verifier = Verifier(self._runtime.config.verify, self._agent, self._changes, self._permissions)
        await verifier.start()
        checks = [
            FileUpdates(self._changes).reported(each, self._agent.context)
            for each in (self._hooks.on_stop, verifier.check)
        ]
        continuations = Continuations(self.limits.max_continuations, checks)
        await self._agent.run_turn(self.limits, continuations, self._take_input)
        verifier.raise_if_failing()

    async def _take_input(self) -> bool:
        """Adds all queued input to the conversation, and returns whether the model should answer it."""
        while self.news:
            self._agent.context.add_message(reminder(self._front_end.clean(self.news.pop(0))))
        if self.inbox:
            self._make_postponed_changes()
            self._agent.prompts.refresh()  # the user's words are the last thing that the model reads
        prompted = False
        while self.inbox:
            entry = self.inbox.take()
            try:
                prompted |= await self._reader.add(entry)
            except BaseException as error:
                # Input that cannot be read ends the turn only if the model has nothing else to work on.
                at_work = prompted or self.limits.rounds
                if not (at_work and isinstance(error, ToolError)):
                    if not self._reader.recorded:
                        self.inbox.put_back(entry)
                    raise
                self._front_end.warn(f"{first_line(as_typed(entry), 80)} was not sent. {error}")
        self._make_postponed_changes()
        return prompted

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._task = None
        outcome, reason = self._outcome(task)
        if outcome != "finished":
            self.inbox.return_all()
        self._make_postponed_changes()
        self._agent.compactor.end_turn()
        self._agent.fallback.hand_back()
        priced = self._ledger.cost is not None
        text = self._agent.answer if self.limits.rounds else ""
        cost = self.limits.cost if priced else None
        stop = task.exception() if outcome == "stopped" else None
        declined, cut_off = isinstance(stop, DeclinedError), isinstance(stop, CutOffError)
        rounds, changed = self.limits.rounds, self._changes.turn_files
        self.on_finished(
            TurnFinished(outcome, reason, text, rounds, cost, changed, declined=declined, cut_off=cut_off)
        )
        self.wake()

    def _outcome(self, task: asyncio.Task[None]) -> tuple[Outcome, str]:
        if task.cancelled():
            return "interrupted", ""
        if (error := task.exception()) is None:
            return "finished", ""
        if isinstance(error, StoppedError):
            return "stopped", str(error)
        return "failed", self._front_end.explain(error)

    def _make_postponed_changes(self) -> None:
        while self._postponed:
            try:
                self._postponed.pop(0)()
            except Exception as error:
                self._front_end.warn(self._front_end.explain(error))

    def _new_limits(self) -> TurnLimits:
        return TurnLimits(self._runtime.options, self._runtime.config.max_continuations, self._ledger)
