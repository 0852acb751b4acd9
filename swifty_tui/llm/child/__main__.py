"""The model process. Its standard input is a socket to Swifty, and it ends when that closes."""

import asyncio
import os
import socket
import sys
import traceback

from swifty_tui.llm import channel
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.interface import Failure, ModelError


class Worker:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._model = LiteLLMModel(os.environ)
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def receive(self, job: channel.ToChild) -> None:
        if not isinstance(job, channel.Cancel):
            self._tasks[job.id] = asyncio.create_task(self._run(job))
            self._tasks[job.id].add_done_callback(lambda _: self._tasks.pop(job.id))
        elif task := self._tasks.get(job.id):
            task.cancel()

    async def _run(self, job: channel.WarmUp | channel.Complete) -> None:
        try:
            self._send(await self._answer(job))
        except ModelError as error:
            self._send(channel.Failed(job.id, error.failure))
        except Exception as error:  # the parent waits for an answer, whatever happened
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"Internal error: {type(error).__name__} at {place.filename}:{place.lineno}."
            self._send(channel.Failed(job.id, Failure("fatal", message)))

    async def _answer(self, job: channel.WarmUp | channel.Complete) -> channel.FromChild:
        if isinstance(job, channel.WarmUp):
            await self._model.warm_up()
            return channel.WarmedUp(job.id)
        completion = await self._model.complete(
            job.request, lambda delta: self._send(channel.Streamed(job.id, delta)), job.info
        )
        return channel.Completed(job.id, completion)

    def _send(self, answer: channel.FromChild) -> None:
        self._writer.write(channel.frame(answer))


async def serve() -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    worker = Worker(writer)
    async for job in channel.read_frames(reader, channel.ToChild):
        worker.receive(job)
    os._exit(0)  # there is nothing to save, and a normal exit would wait for litellm


if __name__ == "__main__":
    asyncio.run(serve())
