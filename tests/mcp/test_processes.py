import asyncio
import json
import shlex
import signal
import subprocess
import sys

import msgspec
import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp import process
from swifty_tui.mcp import server as server_module
from swifty_tui.protocol.commands import ReconnectServer, ToggleServer
from tests.support.mcp_harness import SUPPORT, Session, is_running, plain_server, until


@pytest.fixture(autouse=True)
def little_grace(monkeypatch):
    """These servers ignore gentle endings on purpose."""
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)


async def all_ended(pids):
    await until(lambda: not any(map(is_running, pids)))


def shell(script, **settings):
    return ServerSettings(command="sh", args=("-c", script), **settings)


def wrapped(settings):
    return shell(f"{shlex.join([settings.command, *settings.args])}; echo done")


async def test_broken_servers_say_why_and_leave_the_others_working(project, capfd):
    servers = {
        "silent": shell("echo waiting for a licence >&2; exec sleep 300", timeout=2),
        "exits": shell("echo no such database >&2; exit 3"),
        "junk": shell("yes not json"),
        "missing": ServerSettings(command="no-such-program"),
        "nowhere": ServerSettings(command="sh", cwd="absent"),
        "s": plain_server(junk="Welcome to the server!"),
    }
    async with Session(project, servers) as session:
        assert [row.state for row in session.hub.rows(())] == ["failed"] * 5 + ["ready"]
        assert session.row("silent").reason == "no answer in 2 s; it printed: waiting for a licence"
        assert session.row("exits").reason == "it exited with status 3; it printed: no such database"
        assert session.row("junk").reason == "its output is not MCP; it printed: not json"
        assert "no-such-program" in session.row("missing").reason
        assert "absent" in session.row("nowhere").reason
        assert "Welcome" in session.log()
        assert "echo" in await session.text("mcp__s__echo")
        with pytest.raises(ToolError, match="exits failed: it exited with status 3"):
            await session.call("mcp__exits__anything")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("toggle", [True, False])
async def test_no_process_is_left_behind_a_wrapper(project, toggle):
    async with Session(project, {"s": wrapped(plain_server(stubborn=True))}) as session:
        pids = json.loads(await session.text("mcp__s__pids"))
        assert all(map(is_running, pids))
        if toggle:
            await session.hub.handle(ToggleServer("s", False))
            await all_ended(pids)
    await all_ended(pids)
    assert asyncio.all_tasks() == {asyncio.current_task()}


OWNER = """
import asyncio, pathlib, sys, msgspec
from tests.support.mcp_harness import ServerSettings, Session

async def main():
    settings = msgspec.json.decode(sys.argv[1], type=ServerSettings)
    async with Session(pathlib.Path.home(), {"s": settings}) as session:
        print(await session.text("mcp__s__pids"), flush=True)
        await asyncio.sleep(300)

asyncio.run(main())
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
async def test_no_process_is_left_when_swifty_is_killed(number):
    command = [sys.executable, "-c", OWNER, msgspec.json.encode(wrapped(plain_server(stubborn=True)))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=SUPPORT.parents[1]) as owner:
        pids = json.loads(owner.stdout.readline())
        owner.send_signal(number)
    await all_ended(pids)


async def test_a_crashed_server_comes_back_without_the_call_and_without_losing_its_tools(project):
    # Its child keeps the pipes open, so only the exit itself tells of the crash.
    async with Session(project, {"s": plain_server(stubborn=True)}) as session:
        before, pids = session.registry.catalogue(), json.loads(await session.text("mcp__s__pids"))
        with pytest.raises(ToolError, match=r"status 1; it printed: Error: out of coffee\n.*not sent again"):
            await session.call("mcp__s__crash")
        assert (session.row().state, session.registry.catalogue()) == ("connecting", before)
        assert "echo" in await session.text("mcp__s__echo")
        assert session.log().count("called crash") == 1
        await all_ended(pids)


async def test_a_server_that_does_not_come_back_fails_until_it_is_reconnected(project, monkeypatch):
    monkeypatch.setattr(server_module, "RETRY_SECONDS", (0, 0))
    plain = plain_server()
    settings = shell(f"test -e broken && exit 7; exec {shlex.join([plain.command, *plain.args])}")
    async with Session(project, {"s": settings}) as session:
        (project / "broken").touch()
        with pytest.raises(ToolError):
            await session.call("mcp__s__crash")
        await until(lambda: session.row().state == "failed")
        assert (session.hub.tools(), session.row().reason) == ({}, "it exited with status 7")
        (project / "broken").unlink()
        await session.hub.handle(ReconnectServer("s"))
        await until(lambda: session.registry.available("mcp__s__echo"))


async def test_a_server_gets_its_own_keys_and_the_proxy_but_no_other_keys(project, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy")
    monkeypatch.setenv("no_proxy", "localhost")
    settings = msgspec.structs.replace(
        plain_server(junk="key: a-long-dummy-token"), env={"TOKEN": "a-long-dummy-token"}
    )
    async with Session(project, {"s": settings}) as session:
        seen = json.loads(await session.text("mcp__s__environment"))
        assert (seen["TOKEN"], seen["no_proxy"], seen["cwd"]) == (
            "a-long-dummy-token",
            "localhost",
            str(project),
        )
        assert "SOME_API_KEY" not in seen
        assert "key: [masked key]" in session.log()


def test_the_sdk_is_not_imported_until_a_server_connects():
    check = "import sys, swifty_tui.tools.registry; print({'mcp', 'jsonschema', 'httpx2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
