"""Each feature through the screen, headless mode and an editor, at its usual size and at ten times that.

`python -m tests.benchmarks.features --help` shows how to run some of the cases, or to count CPU time.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from swifty_tui.conversation.archive import all_logs, id_of
from tests.benchmarks.feature_cases import CASES
from tests.support.editor import open_editor
from tests.support.engine import SUMMARY, asks_for_summary, write_config
from tests.support.home import scratch_home
from tests.support.model_server import ModelServer, call
from tests.support.pty_app import PtyApp

SWIFTY = (sys.executable, "-m", "swifty_tui")
END, ASIDE = "Ж", "Ю"  # the last reply and the one after it, in letters that nothing else draws
SCALES = (1, 10)


def cpu_seconds(pid="self"):
    """Returns the CPU time of all the processes below one, living or ended. Linux only."""
    with suppress(OSError):
        own, system, *ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        ticks = sum(map(int, ended if pid == "self" else (own, system, *ended)))
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return ticks / 100 + sum(cpu_seconds(child) for each in lists for child in each.read_text().split())
    return 0


class TimedServer(ModelServer):
    """Plays a case and holds its clock. Wall time stands still while the server checks a request."""

    def __init__(self, case, counts_cpu):
        super().__init__(keep=1)
        self._checking = 0
        self._now = cpu_seconds if counts_cpu else lambda: time.perf_counter() - self._checking
        # The first command waits for litellm, the first snapshot and the sandbox's probe.
        warm_up = [] if case.from_launch else [call("Bash", command="touch warm")]
        self._replies = iter([*warm_up, *case.replies, END])
        self._first = None if case.from_launch else len(warm_up) + 1
        self.respond = lambda received: SUMMARY if asks_for_summary(received) else next(self._replies, ASIDE)

    def answer(self, received):
        started = time.perf_counter()
        reply = super().answer(received)
        self._checking += time.perf_counter() - started
        if self.count == self._first:
            self.start_clock()
        return reply

    def start_clock(self):
        self._started = self._now()

    def seconds(self):
        return self._now() - self._started


def on_screen(case, project, server):
    with PtyApp(Path.home(), (*SWIFTY, case.prompt, *case.flags), project) as app:
        app.see(END)
        if case.command:
            time.sleep(0.5)  # the turn ends just after its last word
            app.read(0)
            since = len(app.output)
            server.start_clock()
            app.type(f"{case.command[0]}\r")
            app.see(case.command[1], since)
        return server.seconds()


def headless(case, project, server):
    if case.command:
        return None
    command = [*SWIFTY, "-p", "--output-format", "stream-json", *case.flags]
    done = subprocess.run(command, cwd=project, input=case.prompt.encode(), check=True, capture_output=True)
    seconds = server.seconds()
    assert END.encode() in done.stdout and b'"failed":true' not in done.stdout, done.stdout[-2000:]
    return seconds


def in_an_editor(case, project, server):
    async def converse():
        async with open_editor(Path.home(), capabilities={}) as editor:
            if case.flags:
                (session,) = map(id_of, all_logs(scratch_home()))
                await editor.agent.load_session(session_id=session, cwd=str(project), mcp_servers=[])
            else:
                session = await editor.new(project)
            assert await editor.say(session, case.prompt) == "end_turn"
            if case.command:
                server.start_clock()
                await editor.say(session, case.command[0])
            return server.seconds()

    return None if "--fork" in case.flags else asyncio.run(converse())


def timed(make_case, scale, front_end, counts_cpu):
    with tempfile.TemporaryDirectory() as folder:
        (project := Path(folder, "project").resolve()).mkdir()
        (home := Path(folder, "home")).mkdir()
        os.environ["HOME"] = str(home)
        case = make_case(project, scale)
        with TimedServer(case, counts_cpu) as server:
            write_config(server.settings(), permission_mode="auto", **case.config)
            server.start_clock()
            return front_end(case, project, server)


def rows(labels, counts_cpu=False):
    yield "seconds at 1x and 10x", f"{'screen':>12}{'headless':>14}{'editor':>14}"
    for label in labels:
        ways = (on_screen, headless, in_an_editor)
        times = [[timed(CASES[label], scale, way, counts_cpu) for scale in SCALES] for way in ways]
        yield (
            label,
            "  ".join(" " * 12 if None in pair else "{:5.2f} {:6.2f}".format(*pair) for pair in times),
        )


def run():
    return dict(rows(CASES))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*", default=[""], help="run the cases whose label has one of these")
    parser.add_argument(
        "--cpu", action="store_true", help="count CPU time, which a busy machine changes less"
    )
    options = parser.parse_args()
    for row in rows([label for label in CASES if any(word in label for word in options.words)], options.cpu):
        print("{:56}{}".format(*row), flush=True)
