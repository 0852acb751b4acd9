"""The model process. Its standard input is a socket to Swifty, and it ends when that closes."""

import asyncio
import os
import socket
import sys
import traceback

from swifty_tui.llm import channel
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.child.patches import hide_openai_variables
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError


async def run_job(model: LiteLLMModel, job: channel.Complete, writer: asyncio.StreamWriter) -> None:
    def answer(content: Delta | Completion | Failure) -> None:
        writer.write(channel.frame(channel.ChildMessage(job.id, content)))

    try:
        answer(await model.send(job.request, job.info, answer))
    except ModelError as error:
        answer(error.failure)
    except Exception as error:  # the parent waits for an answer, whatever happened
        place = traceback.extract_tb(error.__traceback__)[-1]
        answer(
            Failure("fatal", f"Internal error: {type(error).__name__} at {place.filename}:{place.lineno}.")
        )


async def serve() -> None:
    reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=sys.stdin.fileno()))
    model = LiteLLMModel(dict(os.environ))
    hide_openai_variables()
    warming = asyncio.create_task(model.warm_up())
    tasks: dict[int, asyncio.Task[None]] = {}
    async for job in channel.read_frames(reader, channel.Complete | channel.Cancel):
        if isinstance(job, channel.Complete):
            tasks[job.id] = asyncio.create_task(run_job(model, job, writer))
        elif task := tasks.pop(job.id, None):  # the parent cancels every job at its end, finished or not
            task.cancel()
    warming.cancel()
    os._exit(0)  # there is nothing to save, and a normal exit would wait for litellm


if __name__ == "__main__":
    asyncio.run(serve())
