"""A model whose calls run in a child process, so that litellm never holds this one's GIL."""

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator, Callable, Mapping

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm import channel
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ModelInfo, Request
from swifty_tui.llm.model_info import ModelInfoCache


class ChildProcessModel:
    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        self._environment = environment
        self._infos = ModelInfoCache(environment)
        self._ids = itertools.count()
        self._child: _Child | None = None

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    async def warm_up(self) -> None:
        with contextlib.suppress(ModelError):  # the first request will report it
            async with contextlib.aclosing(self._running().ask(channel.WarmUp(next(self._ids)))) as answers:
                await anext(answers)

    async def describe(self, settings: ModelSettings) -> ModelInfo:
        return await self._infos.gather(settings)

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> Completion:
        job = channel.Complete(next(self._ids), request, await self._infos.known(request.settings))
        async with contextlib.aclosing(self._running().ask(job)) as answers:
            while isinstance(answer := await anext(answers), channel.Streamed):
                on_delta(answer.delta)
        assert isinstance(answer, channel.Completed)
        return answer.completion

    async def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.process.kill()
            await child.listener

    def _running(self) -> "_Child":
        if self._child is None or self._child.listener.done():
            try:
                self._child = _Child(self._environment)
            except OSError as error:
                raise ModelError(Failure("fatal", f"The model process cannot start: {error}")) from error
        return self._child


class _Child:
    def __init__(self, environment: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # From / and with -P, no file of the project can be imported in place of a library.
            # In a session of its own, the terminal's signals do not reach it.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "swifty_tui.llm.child"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        self._inboxes: dict[int, asyncio.Queue[channel.FromChild]] = {}
        self._streams = asyncio.create_task(asyncio.open_connection(sock=ours))
        self.listener = asyncio.create_task(self._listen())

    async def ask(self, job: channel.WarmUp | channel.Complete) -> AsyncGenerator[channel.FromChild]:
        """Sends a job and yields the child's answers. Closing the generator cancels the job."""
        inbox = self._inboxes[job.id] = asyncio.Queue()
        try:
            _, writer = await asyncio.shield(self._streams)
            writer.write(channel.frame(job))
            try:
                while not isinstance(answer := await inbox.get(), channel.Failed):
                    yield answer
                raise ModelError(answer.failure)
            finally:
                if not writer.is_closing():
                    writer.write(channel.frame(channel.Cancel(job.id)))
        finally:
            del self._inboxes[job.id]

    async def _listen(self) -> None:
        reader, writer = await self._streams
        try:
            async for answer in channel.read_frames(reader, channel.FromChild):
                if inbox := self._inboxes.get(answer.id):
                    inbox.put_nowait(answer)
        finally:
            writer.close()
            self.process.kill()
            failure = Failure("transient", f"The model process ended with status {self.process.wait()}.")
            for job_id, inbox in self._inboxes.items():
                inbox.put_nowait(channel.Failed(job_id, failure))
