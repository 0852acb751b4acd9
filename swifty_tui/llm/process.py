"""A model whose calls run in a child process, so that litellm never holds this one's GIL."""

import asyncio
import contextlib
import itertools
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping

from swifty_tui.llm import channel
from swifty_tui.llm.base_model import BaseModel, SecretListener
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ModelInfo, Request


class ChildProcessModel(BaseModel):
    def __init__(self, environment: Mapping[str, str], on_secret: SecretListener | None = None) -> None:
        super().__init__(environment, on_secret)
        self._ids = itertools.count()
        self._child: _Child | None = None

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    async def warm_up(self) -> None:
        with contextlib.suppress(ModelError):  # the first request will report it
            self._running()

    async def send(self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]) -> Completion:
        job = channel.Complete(next(self._ids), request, info)
        return await self._running().complete(job, on_delta)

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
                umask=0o077,  # for a subscription's token file, which litellm writes
                start_new_session=True,
            )
        self._inboxes: dict[int, asyncio.Queue[Delta | Completion | Failure]] = {}
        self._streams = asyncio.create_task(asyncio.open_connection(sock=ours))
        self.listener = asyncio.create_task(self._listen())

    async def complete(self, job: channel.Complete, on_delta: Callable[[Delta], None]) -> Completion:
        inbox = self._inboxes[job.id] = asyncio.Queue()
        _, writer = await asyncio.shield(self._streams)
        try:
            writer.write(channel.frame(job))
            while isinstance(content := await inbox.get(), Delta):
                on_delta(content)
        finally:
            del self._inboxes[job.id]
            if not writer.is_closing():
                writer.write(channel.frame(channel.Cancel(job.id)))
        if isinstance(content, Failure):
            raise ModelError(content)
        return content

    async def _listen(self) -> None:
        reader, writer = await self._streams
        try:
            async for answer in channel.read_frames(reader, channel.ChildMessage):
                if inbox := self._inboxes.get(answer.id):
                    inbox.put_nowait(answer.content)
        finally:
            writer.close()
            self.process.kill()
            failure = Failure("transient", f"The model process ended with status {self.process.wait()}.")
            for inbox in self._inboxes.values():
                inbox.put_nowait(failure)
