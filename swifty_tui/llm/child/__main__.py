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
        self._model = LiteLLMModel()
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def take(self, order: channel.Order) -> None:
        if not isinstance(order, channel.Cancel):
            self._tasks[order.id] = asyncio.create_task(self._carry_out(order))
            self._tasks[order.id].add_done_callback(lambda _: self._tasks.pop(order.id))
        elif task := self._tasks.get(order.id):
            task.cancel()

    async def _carry_out(self, order: channel.WarmUp | channel.Complete) -> None:
        try:
            self._send(await self._answer(order))
        except ModelError as error:
            self._send(channel.Failed(order.id, error.failure))
        except Exception as error:  # the parent waits for an answer, whatever happened
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"Internal error: {type(error).__name__} at {place.filename}:{place.lineno}."
            self._send(channel.Failed(order.id, Failure("fatal", message)))

    async def _answer(self, order: channel.WarmUp | channel.Complete) -> channel.Answer:
        if isinstance(order, channel.WarmUp):
            await self._model.warm_up()
            return channel.Warm(order.id)
        completion = await self._model.complete(
            order.request, lambda delta: self._send(channel.Streamed(order.id, delta)), order.info
        )
        return channel.Completed(order.id, completion)

    def _send(self, answer: channel.Answer) -> None:
        self._writer.write(channel.frame(answer))


async def serve() -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    worker = Worker(writer)
    async for order in channel.read_frames(reader, channel.Order):
        worker.take(order)
    os._exit(0)  # there is nothing to save, and an orderly exit would wait for litellm


if __name__ == "__main__":
    asyncio.run(serve())
