"""Each dialog and panel of the real program in a pseudo-terminal, at a usual size and at ten times that."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.conversations import add_turn, open_context, prose
from tests.support.engine import write_config
from tests.support.model_server import ModelServer, call
from tests.support.pty_app import PtyApp

ESCAPE, DOWN, UP, END, PAGE_DOWN = "\x1b[27u", "\x1b[B", "\x1b[A", "\x1b[F", "\x1b[6~"
QUIET_SECONDS, QUIET_CPU = 0.25, 0.005


def _cpu_seconds(app):
    """Of all its threads, and of the children that have ended, such as git."""
    fields = Path(f"/proc/{app.process.pid}/stat").read_text().rpartition(")")[2].split()
    children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return time.clock_gettime(~app.process.pid << 3 | 2) + children  # as clock_getcpuclockid makes it


def _settle(app):
    while True:
        before, end = _cpu_seconds(app), time.monotonic() + QUIET_SECONDS
        while (left := end - time.monotonic()) > 0:
            app.read(left)
        if _cpu_seconds(app) - before < QUIET_CPU:
            return


def _store_conversations(project, scale):
    """50 of 200 KB each, and a last one with 40 turns, times the scale."""
    for number in range(50 * scale + 1):
        context = open_context(project)
        for turn in range(40 * scale if number == 50 * scale else 20):
            add_turn(context, f"Task {number}, step {turn}.", prose(5_000, turn) * 2)
        context.conversation.log.close()


def _rewrite_files(scale, word):
    """A command that writes 30 files of 100 lines and one of 1,000, times the scale."""
    line = f"sed 's/.*/value_& = {word}(&)/'"
    return (
        f"for n in $(seq {30 * scale}); do seq 100 | {line} >module_$n.py; done; "
        f"seq {1000 * scale} | {line} >a_long_one.py"
    )


def _steps(app, server, scale):
    """Yields a name, keys, and a text that they lead to. A step with no name is not timed."""
    server.script(call("Bash", command=_rewrite_files(scale, "old")), "Written.")
    yield "", "Write them.\r", "Written."
    server.script(call("Bash", command=_rewrite_files(scale, "new")), "Changed.")
    yield "a turn that changes 30 files, with their panel", "Change them.\r", "Changed."
    yield "/diff of 30 files", "/diff\r", "1 of "
    yield "/diff, a page of a diff of 2,000 lines", PAGE_DOWN, ""
    yield "/diff, the next file", DOWN, ""
    yield "/diff, back to the long one", UP, ""
    yield "/diff, the whole conversation", "\t", ""
    yield "", ESCAPE, ""
    yield "/rewind, 40 messages", "/rewind\r", "changed since"
    yield "/rewind, the preview of 30 files", "\r", "restores"
    yield "", ESCAPE, ""
    yield "", ESCAPE, ""
    yield "/resume, 50 conversations", "/resume\r", "just now|ago"
    yield "/resume, a search with no match", "zebra", ""
    yield "", ESCAPE, ""
    yield "/find in 400 KB", "/find step 1.\r", "1 match"
    yield "/find, the jump", "\r", ""
    yield "the inspector, 160 items", "/context\r", "System prompt"
    yield "the inspector, sorting", "s", ""
    yield "", ESCAPE, ""
    yield "/model, 50 models", "/model\r", "model-1"
    yield "/model, a key", "4", ""
    yield "", ESCAPE, ""
    yield "/permissions, 30 rules", "/permissions\r", "tool1"
    yield "", ESCAPE, ""
    yield "/export", "/export\r", "Exported"
    yield "a paste of 100 KB", f"\x1b[200~{prose(5_000, 1) * 20 * scale}\x1b[201~", "[paste"
    yield "", "\x15", ""
    yield "1,000 characters as keys", "word " * 200 * scale, ""
    yield "", "\x15", ""
    yield "a change of theme", "/theme swifty-light\r", ""
    yield "a resize", lambda: app.resize(100, 30), ""
    yield "", lambda: app.resize(120, 40), ""
    server.script(call("ProposePlan", plan="1. Change **`total()`** so that it counts.\n" * 50 * scale))
    yield "", "/mode plan\r", ""
    yield "a turn that proposes a plan of 50 lines", "Plan it.\r", "Carry out"


def _measure(scale):
    figures = {}
    with tempfile.TemporaryDirectory() as folder, ModelServer(window=5_000_000, keep=1) as server:
        os.environ["HOME"] = folder
        project = Path(folder, "shop").resolve()
        subprocess.run(["git", "init", "-q", project], check=True)
        server.pages["/v1/models"] = {"data": [{"id": f"model-{n}"} for n in range(50 * scale)]}
        rules = [{"rule": f"Bash(tool{n} *)", "effect": "allow"} for n in range(30 * scale)]
        write_config(server.settings(), permission_mode="bypassPermissions", permissions=rules)
        _store_conversations(project, scale)
        with PtyApp(folder, (sys.executable, "-m", "swifty_tui", "-c"), project) as app:
            app.see("Answered.")
            for name, keys, texts in _steps(app, server, scale):
                since, before = len(app.output), _cpu_seconds(app)
                app.type(keys) if isinstance(keys, str) else keys()
                app.until(lambda: any(text.encode() in app.output[since:] for text in texts.split("|")))  # noqa: B023
                _settle(app)
                figures[name] = 1000 * (_cpu_seconds(app) - before)
            app.type("\x11")
            app.exit_status()
    del figures[""]
    return figures


def run() -> dict[str, float | str]:
    if sys.platform != "linux":
        return {"CPU time of the screens": "needs Linux"}
    usual, tenfold = _measure(1), _measure(10)
    return {f"{name}, CPU ms": f"{usual[name]:5.0f}; at ten times {tenfold[name]:5.0f}" for name in usual}
