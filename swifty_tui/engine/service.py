"""Serves one front end: starts the engine, carries out its commands in order, and shuts down."""

import asyncio
from contextlib import AsyncExitStack

from swifty_tui.base.errors import UserError
from swifty_tui.base.masking import Masker
from swifty_tui.config.models import MODEL_KEYS
from swifty_tui.context import steering
from swifty_tui.conversation.archive import list_conversations, resume_conversation, start_conversation
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.export import export
from swifty_tui.engine import rewind
from swifty_tui.engine.front_end import FrontEnd, Questions
from swifty_tui.engine.input import Input
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.runtime import Runtime
from swifty_tui.engine.session import Session
from swifty_tui.engine.startup import first_conversation, settle_configuration
from swifty_tui.engine.turns import Inbox
from swifty_tui.llm.interface import Model
from swifty_tui.llm.keys import provider_keys
from swifty_tui.protocol import Emit, commands, events
from swifty_tui.protocol.commands import Command
from swifty_tui.tools.builtin.jobs import BackgroundJobs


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


class _Service:
    _runtime: Runtime
    _session: Session

    def __init__(self, options: EngineOptions, emit: Emit) -> None:
        mask = Masker(provider_keys(options.environment))
        self._options = options
        self._front_end = FrontEnd(emit, Questions(emit), options.interactive, mask, options.home)
        self._jobs = BackgroundJobs(lambda jobs: emit(events.JobsChanged(jobs)))
        self._typed_early = Inbox(emit)
        self._waiting: asyncio.Queue[Command] = asyncio.Queue()
        self._ready = False

    def receive(self, command: Command) -> None:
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
            self._waiting.put_nowait(command)

    async def run(self, model: Model) -> None:
        front_end = self._front_end
        try:
            async with AsyncExitStack() as stack:
                await self._start(model, stack)
                while True:
                    await self._carry_out(await self._waiting.get())
        except Exception as error:
            status = 2 if isinstance(error, UserError | OSError) else 1
            front_end.emit(events.EngineStopped(front_end.explain(error), status))

    async def _start(self, model: Model, stack: AsyncExitStack) -> None:
        conversation = first_conversation(self._options)
        stack.callback(conversation.log.close)
        config, extensions = await settle_configuration(self._options, model, self._front_end)
        self._runtime = Runtime(self._options, config, extensions, model)
        self._session = await self._make_session(conversation, None)
        stack.push_async_callback(self._close)
        self._session.open()
        await self._runtime.servers.start()
        self._ready = True
        self._session.turns.inbox = self._typed_early
        self._session.turns.wake()

    async def _close(self) -> None:
        await self._session.close()
        await asyncio.gather(self._jobs.close(), self._runtime.servers.close())

    async def _make_session(self, conversation: Conversation, previous: Session | None) -> Session:
        """A resumed conversation goes on with the model that /model gave it, unless flags set one."""
        runtime = self._runtime
        remembered = None if self._options.flags.keys() & MODEL_KEYS else conversation.view.setup.choice
        model = (
            previous.context.model if previous and not remembered else await runtime.choose_model(remembered)
        )
        mode = previous.permissions.mode if previous else runtime.config.permission_mode
        return Session(runtime, conversation, model, mode, self._front_end, self._jobs)

    async def _switch_to(self, conversation: Conversation) -> None:
        session = await self._make_session(conversation, self._session)
        await self._session.close()
        self._session = session
        session.open()

    async def _carry_out(self, command: Command) -> None:
        try:
            if reply := await self._reply_to(command):
                self._front_end.emit(reply)
            else:
                await self._change(command)
        except Exception as error:
            self._front_end.emit(events.Notice(self._front_end.explain(error), "error"))

    async def _reply_to(self, command: Command) -> events.Event | None:
        """Answers a command that leaves the session as it is."""
        runtime, session, project, home = (
            self._runtime,
            self._session,
            self._options.project,
            self._options.home,
        )
        match command:
            case commands.CompleteMention(query=query):
                found = await runtime.files.complete(query, runtime.servers.hub.mentions())
                return events.MentionsCompleted(query, found)
            case commands.ListConversations():
                return events.ConversationsListed(tuple(list_conversations(project, home)))
            case commands.ListContext():
                return session.inspect().listing()
            case commands.ReadItem():
                return session.inspect().read(command.item_id)
            case commands.Steer(preview=True):
                return steering.preview(session.context, command)
            case commands.ListRewindPoints():
                return rewind.list_points(session.conversation)
            case commands.PreviewRewind():
                return rewind.preview(session.conversation, command.item_id, project, home)
            case commands.Export():
                path = export(session.conversation, project, home, command.path)
                return events.Notice(f"Exported to {home.shorten(path)}")
        return None

    async def _change(self, command: Command) -> None:
        session, project, home = self._session, self._options.project, self._options.home
        match command:
            case _ if isinstance(command, Input):
                session.turns.submit(command)
            case commands.Interrupt():
                await session.turns.interrupt()
            case commands.TakeBack():
                session.turns.inbox.take_back()
            case commands.SetPermissionMode():
                session.set_mode(command.mode)
            case commands.SwitchModel():
                await session.switch_model(command.name)
            case commands.NewConversation():
                await self._switch_to(start_conversation(project, home))
            case commands.ResumeConversation() if command.conversation_id != session.conversation.id:
                await self._switch_to(resume_conversation(project, home, command.conversation_id))
            case commands.Rewind():
                await session.rewind(command)
            case commands.Compact():
                session.compact(command.focus)
            case commands.Steer():
                session.steer(command)
            case commands.StopJob():
                await session.jobs.stop(command.job_id)
            case commands.DescribeServer():
                session.presenter.describe_server(command.server)
            case commands.ServerCommand():
                await self._runtime.servers.hub.handle(command)
