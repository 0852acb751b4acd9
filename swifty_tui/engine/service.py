"""Serves one front end: starts the engine, carries out its commands in order, and shuts down."""

import asyncio
from contextlib import AsyncExitStack

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import first_line
from swifty_tui.config.schema import ConfigError
from swifty_tui.conversation.archive import (
    fork_conversation,
    resolve_id,
    resume_conversation,
    start_conversation,
)
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.engine import queries, rewind
from swifty_tui.engine.front_end import FrontEnd, Questions
from swifty_tui.engine.input import Input
from swifty_tui.engine.model_choice import checked_effort, first_mode, resumed_choice, resumed_mode
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.engine.session import Session
from swifty_tui.engine.startup import first_conversation, settle_configuration
from swifty_tui.engine.turns import Inbox
from swifty_tui.execution.sandbox.probe import probe_sandbox
from swifty_tui.llm.interface import Model
from swifty_tui.llm.keys import provider_keys
from swifty_tui.prompts import prompt
from swifty_tui.protocol import Emit, commands, events
from swifty_tui.protocol.commands import Command
from swifty_tui.protocol.values import Job, PermissionMode
from swifty_tui.tools.builtin.jobs import BackgroundJobs

PROBE_SECONDS = 2


async def serve(
    options: EngineOptions, model: Model, queue: asyncio.Queue[Command | None], emit: Emit
) -> None:
    """Takes commands from the queue until it yields None."""
    service = _Service(options, emit)
    running = asyncio.create_task(service.run(model))
    while command := await queue.get():
        service.receive(command)
    running.cancel()
    await asyncio.wait([running])


async def _has_sandbox(options: EngineOptions) -> bool:
    """Says whether to offer the model a way out of the sandbox. A slow probe is not waited for."""
    try:
        return (await asyncio.wait_for(probe_sandbox(options.environment), PROBE_SECONDS)).state == "on"
    except TimeoutError:
        return True


class _Service:
    _runtime: Runtime
    _session: Session

    def __init__(self, options: EngineOptions, emit: Emit) -> None:
        options.mask.add(provider_keys(options.environment))
        self._options = options
        self._front_end = FrontEnd(emit, Questions(emit), options.interactive, options.mask, options.home)
        self._jobs = BackgroundJobs(lambda jobs: emit(events.JobsChanged(jobs)), self._job_ended)
        self._typed_early = Inbox(emit)  # input that arrives during the start
        self._waiting: asyncio.Queue[Command] = asyncio.Queue()
        self._queries: set[asyncio.Task[None]] = set()
        self._ready = False  # the first session is open, and takes input itself
        self._occupied = False  # a command is being carried out, and others wait for it

    def receive(self, command: Command) -> None:
        """Queues a command. Answers and interrupts cannot wait, since a running command may need them."""
        if isinstance(command, commands.Answer):
            self._front_end.questions.answer(command)
        elif not self._ready and isinstance(command, Input) and self._waiting.empty():
            self._typed_early.put(command, waits=True)
        elif (
            not self._ready
            and isinstance(command, commands.TakeBack | commands.Interrupt)
            and self._typed_early
        ):
            self._typed_early.take_back()
        else:
            if self._occupied and isinstance(command, commands.Interrupt):
                self._session.turns.cancel()
            self._waiting.put_nowait(command)

    async def run(self, model: Model) -> None:
        front_end = self._front_end
        try:
            async with AsyncExitStack() as stack:
                await self._start(model, stack)
                while True:
                    await self._take_next()
        except Exception as error:
            status = 2 if isinstance(error, UserError | OSError) else 1
            front_end.emit(events.EngineStopped(front_end.explain(error), status))

    async def _take_next(self) -> None:
        command = await self._waiting.get()
        if isinstance(command, queries.SlowQuery):
            self._queries.add(task := asyncio.create_task(self._carry_out(command)))
            task.add_done_callback(self._queries.discard)
        else:
            self._occupied = True
            await self._carry_out(command)
            self._occupied = False
        self._waiting.task_done()

    async def _send(self, *batch: Command) -> None:
        """Takes commands from the engine itself, and returns when they have been carried out."""
        for command in batch:
            self._waiting.put_nowait(command)
        await self._waiting.join()

    async def _start(self, model: Model, stack: AsyncExitStack) -> None:
        options = self._options
        conversation = first_conversation(options, self._front_end)
        stack.callback(conversation.log.close)
        loaded, extensions = await settle_configuration(options, model, self._front_end)
        self._runtime = Runtime(options, loaded, extensions, model, await _has_sandbox(options))
        mode = first_mode(conversation, loaded.config, options)
        choice = resumed_choice(conversation, options.flags)
        if level := options.flags.get("reasoning_effort"):
            choice = replace(choice, effort=checked_effort(await self._runtime.choose_model(choice), level))
        self._session = await self._make_session(conversation, choice, mode)
        stack.push_async_callback(self._close)
        self._session.open()
        await self._runtime.servers.start()
        self._ready = True
        self._session.take_over(self._typed_early)

    async def _close(self) -> None:
        for task in self._queries:
            task.cancel()
        await self._session.close()
        self._session.conversation.log.close()
        await asyncio.gather(
            self._jobs.close(), self._runtime.servers.close(), self._runtime.checkpoints.close()
        )

    async def _make_session(
        self, conversation: Conversation, choice: ModelChoice, mode: PermissionMode
    ) -> Session:
        model = await self._runtime.choose_model(choice)
        return Session(
            self._runtime, conversation, choice, model, mode, self._front_end, self._jobs, self._send
        )

    async def _switch_to(self, conversation: Conversation, choice: ModelChoice, mode: PermissionMode) -> None:
        """Opens another conversation, or the same one afresh. If that fails, the open session stays."""
        old = self._session
        self._session = await self._make_session(conversation, choice, mode)
        await old.close()
        if conversation.ledger.headers[0] == old.conversation.ledger.headers[0]:  # the same, or a fork of it
            self._session.turns.news = old.turns.news
        if conversation is old.conversation:
            self._session.permissions.conversation_grants = old.permissions.conversation_grants
        else:
            old.conversation.log.close()
        self._session.open()

    async def _new(self) -> None:
        await self._session.turns.interrupt()
        try:
            await self._read_settings_again()
        except ConfigError as error:
            self._front_end.warn(f"{error}. The earlier settings stay.")
        conversation = start_conversation(self._options.project, self._options.home)
        await self._switch_to(conversation, self._session.choice, self._session.permissions.mode)

    async def _resume(self, wanted: str) -> None:
        project, home = self._options.project, self._options.home
        if (
            wanted != self._session.conversation.id
            and resolve_id(project, home, wanted) != self._session.conversation.id
        ):
            conversation = resume_conversation(project, home, wanted)
            choice = resumed_choice(conversation, self._options.flags)
            await self._switch_to(
                conversation, choice, resumed_mode(conversation, self._session.permissions.mode)
            )

    async def _fork(self, item_id: int | None) -> None:
        old = self._session
        await old.turns.interrupt()
        item = old.context.view.items.get(item_id) if item_id is not None else None
        if item_id is not None and not (item and item.is_prompt):
            raise UserError("A fork can start only from one of your own messages.")
        if not old.context.view.items:
            raise UserError("There is nothing to fork yet.")
        await self._switch_to(fork_conversation(old.conversation, item_id), old.choice, old.permissions.mode)
        self._front_end.tell(
            f"You are in a fork. The original is {old.conversation.id}, and /resume lists both."
        )
        if item:
            self._front_end.emit(events.PromptReturned(rewind.typed_text(item)))

    async def _reload(self) -> None:
        session = self._session
        if session.turns.busy:
            raise UserError("A turn is running. Reload when it has ended.")
        await self._read_settings_again()
        await self._switch_to(session.conversation, session.choice, session.permissions.mode)
        self._front_end.tell("Reloaded the configuration, instructions, skills and commands.")

    async def _read_settings_again(self) -> None:
        runtime = self._runtime
        await runtime.reconfigure(*await settle_configuration(self._options, runtime.model, self._front_end))

    def _job_ended(self, job: Job, tail: str) -> None:
        self._front_end.emit(events.JobEnded(job, tail))
        news = f"Job {job.job_id} ({first_line(job.command, 80)}) ended with exit status {job.exit_status}."
        self._session.turns.tell_model(f"{news} Its last lines:\n{tail}" if tail else news)

    async def _carry_out(self, command: Command) -> None:
        try:
            if reply := await queries.answer(command, self._runtime, self._session, self._front_end.mask):
                self._front_end.emit(reply)
            else:
                await self._change(command)
        except Exception as error:
            self._front_end.emit(events.Notice(self._front_end.explain(error), "error"))

    async def _change(self, command: Command) -> None:  # noqa: C901 (a flat table)
        session = self._session
        match command:
            case _ if isinstance(command, Input):
                session.submit(command)
            case commands.DraftInstructions():
                session.submit(commands.Prompt(prompt("init"), shown="/init"))
            case commands.Interrupt():
                await session.interrupt()
            case commands.AskAside():
                await session.ask_aside(command.question)
            case commands.TakeBack():
                session.turns.inbox.take_back()
            case commands.SetPermissionMode():
                session.set_mode(command.mode)
            case commands.SwitchModel():
                await session.switch_model(command.name)
            case commands.SetEffort():
                await session.set_effort(command.level)
            case commands.NewConversation():
                await self._new()
            case commands.ResumeConversation():
                await self._resume(command.conversation_id)
            case commands.Fork():
                await self._fork(command.item_id)
            case commands.Reload():
                await self._reload()
            case commands.NameConversation():
                session.rename(command.name)
            case commands.Rewind():
                await session.turns.interrupt()
                await session.rewinder.rewind(command)
            case commands.UndoRewind():
                await session.turns.interrupt()
                await session.rewinder.undo(command.rewind_id)
            case commands.Compact():
                session.compact(command.focus)
            case commands.Steer():
                session.steer(command)
            case commands.RevokeGrant():
                session.permissions.revoke(command.grant)
                await self._carry_out(commands.ListGrants())
            case commands.StopJob():
                await session.jobs.stop(command.job_id)
            case commands.DescribeServer():
                session.presenter.describe_server(command.server)
            case commands.ServerCommand():
                await self._runtime.servers.hub.handle(command)
