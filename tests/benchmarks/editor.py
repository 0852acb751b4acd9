"""One prompt through `swifty-tui acp`, beside the same one through headless mode."""

import asyncio
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.conversations import prose
from tests.support.editor import open_editor
from tests.support.engine import write_config
from tests.support.model_server import ModelServer, say

RUNS = 3
TOKENS = (500, 5_000)  # of the prompt, and of the reply, which comes four characters at a time


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def headless(prompt, folder):
    command = [sys.executable, "-m", "swifty_tui", "-p", "--output-format", "stream-json"]
    subprocess.run(command, cwd=folder, input=prompt.encode(), check=True, capture_output=True)


def in_an_editor(prompt, folder):
    async def converse():
        async with open_editor(Path.home()) as editor:
            assert await editor.say(await editor.new(folder), prompt) == "end_turn"

    asyncio.run(converse())


def measured(front_end, *arguments):
    """Returns the wall time and the CPU time of Swifty's processes, from their start to their exit."""
    started, used = time.perf_counter(), children_seconds()
    front_end(*arguments)
    return time.perf_counter() - started, children_seconds() - used


def run():
    figures = {}
    with ModelServer() as server, tempfile.TemporaryDirectory() as folder:
        write_config(server.settings())
        for tokens in TOKENS:
            text = prose(tokens, 0)
            server.respond = lambda _, text=text: say(text, chunk=4)
            runs = [[measured(each, text, folder) for each in (headless, in_an_editor)] for _ in range(RUNS)]
            for at, clock in enumerate(("wall", "CPU")):
                plain, acp = (statistics.median(run[which][at] for run in runs) for which in (0, 1))
                figures[f"{tokens} tokens each way, {clock} time: headless, s"] = plain
                figures[f"{tokens} tokens each way, {clock} time: ACP as a multiple of that"] = acp / plain
    return figures
