"""Runs the engine on a thread of its own, with its own event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from swifty_tui.engine.options import EngineOptions
from swifty_tui.llm.interface import Model
from swifty_tui.protocol import Emit
from swifty_tui.protocol.commands import Command
from swifty_tui.protocol.events import EngineStopped

CLOSE_SECONDS = 15


class EngineThread:
    def __init__(self, options: EngineOptions) -> None:
        self._options = options
        self._loop = asyncio.new_event_loop()
        self._commands: asyncio.Queue[Command | None] = asyncio.Queue()
        self._thread: threading.Thread | None = None

    def start(self, emit: Emit) -> None:
        self._thread = threading.Thread(target=self._run, args=(emit,), name="engine", daemon=True)
        self._thread.start()

    def send(self, command: Command | None) -> None:
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self._commands.put_nowait, command)

    def close(self) -> None:
        if self._thread:
            self.send(None)
            self._thread.join(CLOSE_SECONDS)
        else:
            self._loop.close()

    def _run(self, emit: Emit) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve(emit))
        except Exception as error:  # or the front end would wait for ever
            from swifty_tui.base.crash import report_crash

            emit(EngineStopped(report_crash(error, self._options.mask, self._options.home)))

    async def _serve(self, emit: Emit) -> None:
        async with running_model(self._options) as model:
            from swifty_tui.engine.service import serve

            await serve(self._options, model, self._commands, emit)


@asynccontextmanager
async def running_model(options: EngineOptions) -> AsyncIterator[Model]:
    """Starts to load litellm, which takes longest. So import the rest of the engine inside the block."""
    model = options.start_model()
    warming = asyncio.create_task(model.warm_up())
    await asyncio.sleep(0)
    try:
        yield model
    finally:
        warming.cancel()
        await asyncio.gather(warming, return_exceptions=True)
        await model.close()
