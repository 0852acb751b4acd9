"""Drives the real engine, on its own thread and through real litellm, as a front end would."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import msgspec

from swifty_tui.base.paths import write_private
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import EngineThread
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.protocol import commands, events
from tests.support.home import scratch_home

PATIENCE_SECONDS = 90
SUMMARY = "<analysis>A draft.</analysis><summary>Work goes on.</summary>"


def asks_for_summary(received):
    last = received.messages[-1]
    return last.role == "user" and last.text.endswith("Do not call any tool.")


def plain_mcp_server(**behaviour):
    script = Path(__file__).with_name("mcp_plain_server.py")
    return {"command": sys.executable, "args": [str(script), json.dumps(behaviour)]}


def write_config(settings, **more):
    given = {key: value for key, value in msgspec.structs.asdict(settings).items() if value not in (None, {})}
    write_private(scratch_home().config, json.dumps(given | more).encode())


def kill_once_it_prints(project, text):
    """Runs a headless turn, and kills Swifty as soon as an event holds the text."""
    command = [sys.executable, "-m", "swifty_tui", "-p", "Go.", "--output-format", "stream-json"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert any(text in line for line in process.stdout)
        process.kill()


class Driver:
    def __init__(self, project, thread=None, **options):
        self.events = []
        self._read = 0
        self._arrived = threading.Condition()
        options = {"environment": dict(os.environ), "make_model": LiteLLMModel} | options
        self.thread = thread or EngineThread(EngineOptions(project, scratch_home(), **options))
        self.thread.start(self._receive)

    def _receive(self, event):
        with self._arrived:
            self.events.append(event)
            self._arrived.notify_all()

    def send(self, command):
        self.thread.send(command)

    def send_together(self, *batch):
        """The engine gets all of them before it does anything else."""
        self.thread._loop.call_soon_threadsafe(lambda: [self.thread.send(command) for command in batch])

    def wait(self, kind, where=lambda event: True):
        """The next such event after the last one that was waited for."""
        with self._arrived:
            while True:
                arrived = self._arrived.wait_for(lambda: self._read < len(self.events), PATIENCE_SECONDS)
                assert arrived, f"no {kind}; the last events were {str(self.events[-8:])[:3000]}"
                event, self._read = self.events[self._read], self._read + 1
                if isinstance(event, kind) and where(event):
                    return event
                assert not isinstance(event, events.EngineStopped), event.message

    def ask(self, command, kind, where=lambda event: True):
        self._read = len(self.events)
        self.send(command)
        return self.wait(kind, where)

    def turn(self, text="Go on."):
        return self.ask(commands.Prompt(text), events.TurnFinished)

    def finish(self, text="Go on."):
        end = self.turn(text)
        assert end.outcome == "finished", end.reason
        return end

    def listing(self):
        return self.ask(commands.ListContext(), events.ContextListed).items

    def steer(self, action, *item_ids, text=""):
        """Returns the preview, and carries it out unless that is a refusal."""
        preview = self.ask(commands.Steer(action, item_ids, text, preview=True), events.SteerPreviewed)
        if not preview.refusal:
            self.send(commands.Steer(action, item_ids, text))
            self.listing()
        return preview

    def compact(self, focus=""):
        return self.ask(commands.Compact(focus), events.Compacted | events.CompactionFailed)

    def all(self, kind):
        return [event for event in list(self.events) if isinstance(event, kind)]

    def last(self, kind):
        return self.all(kind)[-1]

    def compactions(self, method):
        return [event for event in self.all(events.Compacted) if event.method == method and event.committed]

    def forget(self):
        with self._arrived:
            self.events.clear()
            self._read = 0

    def tasks(self):
        return asyncio.all_tasks(self.thread._loop)

    def close(self):
        self.thread.close()
