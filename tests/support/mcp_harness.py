"""A hub, a registry and a stand-in for the user, around real server processes."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp.hub import McpHub
from swifty_tui.protocol.commands import AnswerForm
from swifty_tui.tools.registry import ToolRegistry
from tests.support import tools
from tests.support.home import scratch_home

SUPPORT = Path(__file__).parent
# For the BROWSER variable: it follows the redirects of a sign-in, as a user who agrees would.
BROWSER = f"{sys.executable} -c 'import sys, urllib.request as u; u.urlopen(sys.argv[1])' %s"


class RecordingHost:
    def __init__(self):
        self.notices, self.forms, self.samplings = [], [], []
        self.answer = AnswerForm(0, "accept", {})
        self.sampled = ("a sampled reply", "scripted-model")

    def changed(self):
        pass

    def notify(self, text):
        self.notices.append(text)

    async def ask_form(self, server, message, schema, url=""):
        self.forms.append((server, message, schema, url))
        return self.answer

    async def sample(self, server, system, messages, max_tokens):
        self.samplings.append((server, system, messages, max_tokens))
        return self.sampled


def tool_context(folder, progress=lambda text: None, sees_images=True):
    return tools.tool_context(folder, sees_images=sees_images, progress=progress)


class Session:
    def __init__(self, project, servers, built_in=()):
        self.project = project
        self.host = RecordingHost()
        self.hub = McpHub(servers, project, scratch_home(), os.environ, self.host)
        self.registry = ToolRegistry(built_in, self.hub)
        self.progress = []

    async def __aenter__(self):
        self.hub.start()
        await self.hub.wait_ready(90)
        return self

    async def __aexit__(self, *_):
        await self.hub.close()

    async def prepare(self, tool_name, /, **arguments):
        tool, checked = self.registry.resolve(tool_name, json.dumps(arguments))
        return await tool.prepare(checked, tool_context(self.project, self.progress.append))

    async def call(self, tool_name, /, **arguments):
        return await (await self.prepare(tool_name, **arguments)).run()

    async def text(self, tool_name, /, **arguments):
        return (await self.call(tool_name, **arguments)).text

    def row(self, server="s", loaded=()):
        return self.hub.describe(server, loaded).server

    def log(self, server="s"):
        return self.hub.describe(server, ()).log


def plain_server(timeout=120, **behaviour):
    """Settings for `mcp_plain_server.py`, which starts in milliseconds."""
    script = str(SUPPORT / "mcp_plain_server.py")
    return ServerSettings(command=sys.executable, args=("-S", script, json.dumps(behaviour)), timeout=timeout)


async def until(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state


@contextlib.contextmanager
def listening_socket():
    """It outlives the server processes that it is handed to, so one can restart on the same port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


@contextlib.contextmanager
def sdk_server(listener):
    """Runs `mcp_sdk_server.py` over HTTP, and yields its address once it serves."""
    descriptor = listener.fileno()
    command = [sys.executable, str(SUPPORT / "mcp_sdk_server.py"), str(descriptor)]
    with subprocess.Popen(command, pass_fds=[descriptor], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"serving\n"
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
