"""Bad input on stdin, a start that must not wait, and an editor that goes away."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from acp import schema

from swifty_tui.cli.acp.agent import SwiftyAgent
from swifty_tui.cli.acp.transport import MAX_LINE_BYTES
from swifty_tui.engine.options import EngineOptions
from swifty_tui.mcp.setup import Preferences
from tests.support.editor import Editor, open_editor
from tests.support.engine import plain_mcp_server, write_config
from tests.support.home import scratch_home
from tests.support.mcp_harness import is_running, until
from tests.support.model_server import call, say


def request(number, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()


# Runs Swifty, and says on stderr whether litellm's process had to wait for the SDK's import.
WATCHED = """
import sys
def watch(event, values):
    if event == "subprocess.Popen" and "swifty_tui.llm.child" in values[1]:
        print("SDK imported first:", "acp" in sys.modules, file=sys.stderr)
sys.addaudithook(watch)
import swifty_tui.__main__
"""


def test_every_malformed_message_gets_an_error_and_stdout_has_nothing_else():
    lines = [
        (b"not json", None, -32700),
        (b"\xff\xfe\xfd", None, -32700),
        (b"[" * 100_000, None, -32700),
        (b'[{"jsonrpc": "2.0"}]', None, -32600),
        (b"42", None, -32600),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "initialize"}', None, -32600),
        (b"x" * (MAX_LINE_BYTES + 100), None, -32600),
        (b'{"jsonrpc": "2.0", "id": 1}', 1, -32600),
        (b'{"jsonrpc": "2.0", "id": 2, "method": []}', 2, -32600),
        (request(3, "session/list"), 3, -32600),
        (request(4, "initialize"), 4, -32602),
        (request(5, "initialize", protocolVersion=99), 5, 0),
        (request(6, "no/such"), 6, -32601),
        (request(7, "session/prompt", sessionId="a", prompt=[]), 7, -32002),
    ]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, "acp"],
        input=b"\r\n\n".join(line for line, *_ in lines),
        capture_output=True,
        timeout=100,
    )
    answers = sorted(map(json.loads, done.stdout.splitlines()), key=lambda answer: answer["id"] or 0)
    assert [(each["id"], each.get("error", {}).get("code", 0)) for each in answers] == [
        line[1:] for line in lines
    ]
    assert (answers[-3]["result"]["protocolVersion"], done.returncode) == (1, 0)
    assert done.stderr == b"SDK imported first: False\n"


async def test_a_new_session_does_not_wait_for_a_server_that_is_switched_off(server, project, monkeypatch):
    monkeypatch.setattr("swifty_tui.cli.acp.session.SERVERS_SECONDS", None)
    write_config(server.settings())
    Preferences(project, scratch_home(), pytest.fail).update("notes", enabled=False)
    options = EngineOptions(project, scratch_home(), dict(os.environ))
    agent = SwiftyAgent(options, options.start_model())
    agent.on_connect(Editor())
    await agent.initialize()
    notes = schema.McpServerStdio(name="notes", env=[], **plain_mcp_server())
    opened = await asyncio.wait_for(agent.new_session(cwd=str(project), mcp_servers=[notes]), 60)
    assert opened.session_id
    await agent.close_all()


def descendants(pid):
    rows = [
        line.split()
        for line in subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True).splitlines()
    ]
    found = [str(pid)]
    for parent in found:
        found += [child for child, its_parent in rows if its_parent == parent]
    return found


@pytest.mark.parametrize(
    "how",
    [
        None,
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(signal.SIGKILL, marks=pytest.mark.slow),
    ],
)
async def test_an_editor_that_goes_away_leaves_no_process_and_loses_nothing(server, project, home, how):
    write_config(server.settings(), permissions=[{"rule": "Bash(*)", "effect": "allow"}])
    asking = call("AskUser", question="Which?", choices=["Red", "Blue"])
    server.script(asking, say("Starting.", calls=[call("Bash", command="touch started; sleep 600")]))
    async with open_editor(home, capabilities={}) as editor:
        editor.choices = ["Blue"]
        broken = {"name": "broken", "command": "/no/__such__/![a](b)", "args": [], "env": []}
        session = await editor.new(
            project, mcp_servers=[plain_mcp_server() | {"name": "s", "env": []}, broken]
        )
        turn = asyncio.create_task(editor.say(session, "Work."))
        await until((project / "started").exists)
        # This editor has no notices and no forms.
        assert "> MCP server broken: failed" in editor.text(session)
        assert r"/no/\_\_such\_\_/!\[a](b)" in editor.text(session)
        assert "Blue" in server.requests[-1].messages[-1].text
        processes = descendants(editor.process.pid)
        assert len(processes) >= 4
        editor.process.send_signal(how) if how else editor.process.stdin.close()
        assert await editor.process.wait() == (-how if how == signal.SIGKILL else 0)
        await until(lambda: not any(map(is_running, processes)))
        turn.cancel()
        await asyncio.gather(turn, return_exceptions=True)
    (log,) = Path(home / ".swifty/sessions").glob("*.jsonl")
    assert "Work." in log.read_text() and "Starting." in log.read_text()
