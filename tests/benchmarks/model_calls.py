"""CPU that the model layer uses, in this thread and the child process together. Linux only."""

import asyncio
import os
import time
from pathlib import Path

from swifty_tui.llm.interface import Message, ToolCall
from swifty_tui.llm.process import ChildProcessModel
from tests.support.model_calls import ask, result, user
from tests.support.model_server import ModelServer, say

ROUNDS = 120
DELTAS = 10_000


def cpu_seconds(model):
    threads = Path(f"/proc/{model.pid}/task").glob("*/schedstat")
    return time.thread_time() + sum(int(path.read_text().split()[0]) for path in threads) / 1e9


async def measure(server):
    model = ChildProcessModel(os.environ)
    started = time.thread_time()
    await ask(model, server.settings())
    figures = {"start of the model process and one call, CPU s": cpu_seconds(model) - started}
    for api in ("openai", "anthropic"):
        settings, history = server.settings(api), [user("Go")]
        await ask(model, settings)
        started = cpu_seconds(model)
        for number in range(ROUNDS):
            history.append(
                Message("assistant", "", calls=(ToolCall(f"c{number}", "ReadFile", '{"path":"a"}'),))
            )
            history.append(result(f"c{number}", f"line {number} of text\n" * 140))
            await ask(model, settings, *history, breakpoints=(len(history) - 1,))
        figures[f"{api}: a round, growing to 100k tokens, CPU ms"] = (
            (cpu_seconds(model) - started) / ROUNDS * 1e3
        )
        server.script(say("word" * DELTAS, chunk=4, pause=20 / DELTAS))
        started = cpu_seconds(model)
        await ask(model, settings)
        figures[f"{api}: 10,000 deltas in 20 s, CPU s"] = cpu_seconds(model) - started
    started = time.monotonic()
    await model.close()
    return figures | {"exit, ms": (time.monotonic() - started) * 1e3}


def run() -> dict[str, float | str]:
    if not Path("/proc/self/schedstat").exists():
        return {"model calls": "measured only on Linux"}
    with ModelServer(keep=1) as server:
        server.respond = lambda received: "Fine."
        return asyncio.run(measure(server))
