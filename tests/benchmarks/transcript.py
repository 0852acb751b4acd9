"""What the transcript costs: streams through a real terminal, and growth with the length of the history."""

import argparse
import asyncio
import fcntl
import inspect
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

from swifty_tui.protocol import events as ev

COLUMNS, ROWS = 160, 45
EVENTS_A_SECOND = 25
KEY = "ж"  # in none of the streams


def _code():
    return [line for line in inspect.getsource(argparse).splitlines()[100:] if line.strip()]


def _document():
    code = _code()
    return "".join(
        f"## Step {n}\n\nHere `stage_{n}()` **checks its input**, then hands the *rest* to the next stage. "
        "Errors come back as values, so that a caller can choose what to do about each of them.\n\n"
        f"- read the options\n- update `table[{n}]`\n- return\n\n"
        "```python\n" + "\n".join(code[n * 18 : n * 18 + 18]) + "\n```\n\n"
        for n in range(60)
    )[:40_000]


# The text, and the seconds over which it arrives.
STREAMS = {
    "40 KB of Markdown in 20 s": lambda: (_document(), 20),
    "16 KB fence in 4 s": lambda: (("```python\n" + "\n".join(_code()))[:16_000], 4),
    "500-row table in 4 s": lambda: (
        "| n | name | note |\n|--:|---|---|\n"
        + "".join(f"| {n} | `row_{n}` | is **{n * n}** |\n" for n in range(500)),
        4,
    ),
    "40 KB paragraph in 4 s": lambda: (
        "Some **bold** words and `code` in a sentence that goes on. " * 680,
        4,
    ),
    "24 KB of CJK in 4 s": lambda: ("这个函数先检查输入，然后**更新状态**，最后返回结果。" * 340, 4),
}


def _stream(name, report):
    """Runs in the child, on its terminal."""
    from swifty_tui.base.paths import Home
    from swifty_tui.config.schema import Config
    from swifty_tui.ui.run import run_tui

    text, seconds = STREAMS[name]()
    size = -(-len(text) // (seconds * EVENTS_A_SECOND))

    def play(emit):
        time.sleep(1)
        spent, began = time.process_time(), time.monotonic()
        emit(ev.TurnStarted())
        for n, start in enumerate(range(0, len(text), size)):
            time.sleep(max(0, began + n / EVENTS_A_SECOND - time.monotonic()))
            emit(ev.TextStreamed(text[start : start + size]))
        emit(ev.ReplyFinished(1, text))
        emit(ev.TurnFinished("finished"))
        time.sleep(0.3)
        Path(report).write_text(str(time.process_time() - spent))
        emit(ev.EngineStopped("", 0))

    class Player:
        def start(self, emit):
            threading.Thread(target=play, args=(emit,), daemon=True).start()

        def send(self, command):
            pass

        def close(self):
            pass

    run_tui(Player(), Config(), Path.cwd(), Home(Path.home()), os.environ)


def _in_terminal(name, typing=False):
    """Returns the CPU seconds of the stream, and how long each key took to be drawn."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    with tempfile.TemporaryDirectory() as home:
        report = Path(home, "cpu")
        command = [sys.executable, __file__, name, report]
        environment = {"HOME": home, "TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        child = subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=home, env=environment
        )
        echoes, pressed, due, seen = [], None, time.monotonic() + 3, b""
        while child.poll() is None:
            if select.select([ours], [], [], 0.02)[0]:
                seen = seen[-200:] + os.read(ours, 1 << 16)
            now = time.monotonic()
            if pressed and (KEY * (len(echoes) + 1)).encode() in seen:
                echoes.append(now - pressed)
                pressed, due = None, now + 0.17
            elif typing and not pressed and now > due and len(echoes) < 80:
                os.write(ours, KEY.encode())
                pressed = now
        os.close(ours)
        os.close(theirs)
        return float(report.read_text()), echoes


def _one_line(start, chars):
    """Returns the CPU seconds for streaming one line, with a frame for every 2,000 characters."""
    from swifty_tui.ui.chat.block_list import BlockList
    from swifty_tui.ui.chat.viewport import Viewport

    text = start + "".join(f"word {n:06} " for n in range(chars // 12))
    blocks, began = BlockList(), time.process_time()
    viewport = Viewport(blocks, follows=True)
    viewport.width, viewport.height = COLUMNS, ROWS
    for at in range(0, len(text), 2000):
        blocks.apply(ev.TextStreamed(text[at : at + 2000]))
        viewport.visible()
    return time.process_time() - began


def _history(count):
    from tests.support.chat import REPLY, call

    kinds = (
        lambda n: ev.MessageAdded(n, "And the next one, please"),
        lambda n: ev.ReplyFinished(n, REPLY),
        lambda n: call(n, "Bash", "ok\n" * 50, {"command": "pytest -q"}),
        lambda n: call(n, "ReadFile", "line\n" * 200, {"file_path": "cart.py"}),
    )
    return ev.ConversationOpened("long", tuple(kinds[n % 4](n) for n in range(count)))


async def _cpu(steps):
    began = time.process_time()
    for step in steps:
        await step
    return time.process_time() - began


async def _with_history(count):
    from swifty_tui.ui.chat.transcript import Transcript
    from tests.support.ui import Host, drive

    opened = _history(count)
    async with drive(Host(Transcript()), (COLUMNS, ROWS)) as ui:
        await ui.emit(_history(4))
        return {
            "open": await _cpu([ui.emit(opened)]),
            "append": await _cpu(ui.emit(ev.MessageAdded(count + n, "More")) for n in range(30)),
            "resize": await _cpu(ui.pilot.resize_terminal(COLUMNS - n, ROWS) for n in range(15)),
            "scroll": await _cpu(ui.press("pageup") for _ in range(10)),
        }


async def _large_diff():
    from swifty_tui.ui.questions.approval import Approval
    from tests.support.scenes import approval
    from tests.support.ui import Host, drive

    diff = "@@ -0,0 +1,5000 @@\n" + "".join(f"+{line}\n" for line in (_code() * 3)[:5000])
    async with drive(Host(), (COLUMNS, ROWS)) as ui:
        began = time.process_time()
        await ui.app.mount(Approval(approval(subject="large.py", diff=diff)))
        await ui.pilot.pause()
        return time.process_time() - began


async def _large_inspector():
    from swifty_tui.protocol.values import ContextItem
    from swifty_tui.ui.screens.inspector import Inspector
    from tests.support.ui import Host, drive

    items = tuple(ContextItem(n, "result", f"ReadFile module_{n}.py", n * 37 % 900, n) for n in range(5000))
    async with drive(Host(), (COLUMNS, ROWS)) as ui:
        await ui.app.push_screen(Inspector())
        return await _cpu([ui.emit(ev.ContextListed(items, 0, 20_000)), ui.press("s")])


def run() -> dict[str, float | str]:
    figures = {f"{name}, CPU s": _in_terminal(name)[0] for name in STREAMS}
    echoes = _in_terminal(next(iter(STREAMS)), typing=True)[1]
    figures["key echo while streaming, p95 ms"] = 1000 * statistics.quantiles(echoes, n=20)[-1]
    for kind, start in (("line", ""), ("fenced line", "```json\n")):
        figures[f"one {kind} of 1.6 MB, times that of 0.4 MB"] = _one_line(start, 1_600_000) / _one_line(
            start, 400_000
        )
    short, long = asyncio.run(_with_history(100)), asyncio.run(_with_history(20_000))
    for step in ("append", "scroll", "resize"):
        figures[f"{step} at 20,000 messages, times that at 100"] = long[step] / short[step]
    figures["open 20,000 messages, CPU s"] = long["open"]
    figures["show a 5,000-line diff, CPU s"] = asyncio.run(_large_diff())
    figures["list and sort 5,000 items in the inspector, CPU s"] = asyncio.run(_large_inspector())
    return {label: round(figure, 2) for label, figure in figures.items()}


if __name__ == "__main__":
    _stream(*sys.argv[1:])
