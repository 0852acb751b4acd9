"""The engine's life: start up, carry out commands in order, and shut down."""

import asyncio
from contextlib import AsyncExitStack

from swifty_tui.base.crash import report_crash
from swifty_tui.base.masking import Masker
from swifty_tui.config.schema import ConfigError
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine.dispatch import dispatch
from swifty_tui.engine.inbox import Inbox, Input
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.questions import Questions
from swifty_tui.engine.session import Session
from swifty_tui.engine.startup import first_conversation, settle_configuration
from swifty_tui.engine.workspace import Workspace
from swifty_tui.llm.interface import Model
from swifty_tui.llm.keys import provider_keys
from swifty_tui.protocol import Emit
from swifty_tui.protocol.commands import Answer, Command, Interrupt, TakeBack
from swifty_tui.protocol.events import EngineStopped, Notice


async def serve(
    launch: EngineOptions, model: Model, commands: asyncio.Queue[Command | None], emit: Emit
) -> None:
    """Returns when `commands` yields None."""
    service = _Service(launch, model, emit)
    running = asyncio.create_task(service.run())
    while command := await commands.get():
        service.receive(command)
    running.cancel()
    await asyncio.wait([running])


class _Service:
    def __init__(self, launch: EngineOptions, model: Model, emit: Emit) -> None:
        self._launch = launch
        self._model = model
        self._emit = emit
        self._mask = Masker(provider_keys(launch.environment))
        self._questions = Questions(emit)
        self._inbox = Inbox(emit)
        self._waiting: asyncio.Queue[Command] = asyncio.Queue()
        self._ready = False

    def receive(self, command: Command) -> None:
        if isinstance(command, Answer):
            self._questions.answer(command)
        elif not self._ready and isinstance(command, Input) and self._waiting.empty():
            self._inbox.put(command, waits=True)
        elif not self._ready and isinstance(command, TakeBack | Interrupt) and self._inbox:
            self._inbox.take_back()
        else:
            self._waiting.put_nowait(command)

    async def run(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                session = await self._start(stack)
                while True:
                    await self._carry_out(session, await self._waiting.get())
        except (ConfigError, OSError, StorageError) as error:
            self._emit(EngineStopped(self._mask(str(error)), exit_status=2))
        except Exception as error:
            self._emit(EngineStopped(report_crash(error, self._mask)))

    async def _start(self, stack: AsyncExitStack) -> Session:
        launch, emit = self._launch, self._emit
        conversation = first_conversation(launch)
        stack.callback(conversation.log.close)
        config, extensions = await settle_configuration(
            launch, self._model, self._questions, self._mask, emit
        )
        workspace = Workspace(launch, config, extensions, self._model, self._questions, self._mask, emit)
        session = Session(workspace, self._inbox)
        stack.push_async_callback(session.close)
        await session.start(conversation)
        self._ready = True
        session.turns.wake()
        return session

    async def _carry_out(self, session: Session, command: Command) -> None:
        try:
            await dispatch(session, command)
        except Exception as error:
            self._emit(Notice(session.workspace.explain(error), "error"))
