import sys

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp.interface import MAX_MESSAGE_BYTES
from swifty_tui.protocol.commands import AnswerForm
from tests.support.mcp_harness import SUPPORT, Session, listening_socket, plain_server, sdk_server, until


@pytest.mark.parametrize("path", [None, "/mcp", "/sessions", "/sse"])
async def test_each_transport_carries_calls_progress_forms_resources_and_changes(project, address, path):
    stdio = ServerSettings(command=sys.executable, args=(str(SUPPORT / "mcp_sdk_server.py"),))
    async with Session(project, {"s": ServerSettings(url=address + path) if path else stdio}) as session:
        assert session.row().state == "ready", session.log()
        assert await session.text("mcp__s__add", a=2, b="3") == "5"
        await until(lambda: session.progress == ["1/2 adding"])

        session.host.answer = AnswerForm(0, "accept", {"name": "Ada"})
        assert await session.text("mcp__s__greet") == "Hello, Ada"
        assert await session.hub.read_mention("s:notes://tea") == "A note about tea"
        assert len(await session.text("mcp__s__flood", size=3_000_000)) == 3_000_000

        late = await session.text("mcp__s__grow")
        await until(lambda: session.registry.available(f"mcp__s__{late}"))


@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
async def test_old_revisions_work(project, revision):
    async with Session(project, {"s": plain_server(revision=revision)}) as session:
        assert "echo" in await session.text("mcp__s__echo")


async def test_a_server_that_exits_on_the_probe_connects_and_is_not_probed_again(project):
    for probed in (True, False):
        async with Session(project, {"s": plain_server(exit_on_probe=True)}) as session:
            assert session.row().state == "ready"
            assert ("probed" in session.log()) == probed


async def test_after_a_restart_every_http_transport_works_and_no_call_is_repeated(project):
    with listening_socket() as listener:
        with sdk_server(listener) as base:
            servers = {path: ServerSettings(url=f"{base}/{path}") for path in ("mcp", "sessions", "sse")}
            session = await Session(project, servers).__aenter__()
            with pytest.raises(ToolError, match="may have run, so it was not sent again"):
                await session.call("mcp__mcp__crash")
            await until(lambda: session.row("sse").state == "connecting")
        with sdk_server(listener):  # a repeated call would end this one too
            for name in servers:
                assert await session.text(f"mcp__{name}__add", a=1, b=1) == "2"
            await session.hub.close()


async def test_a_wrong_address_or_key_is_named(project, address):
    with listening_socket() as listener:
        closed_port = listener.getsockname()[1]
    servers = {
        "down": ServerSettings(url=f"http://127.0.0.1:{closed_port}/mcp"),
        "path": ServerSettings(url=f"{address}/nothing"),
        "key": ServerSettings(url=f"{address}/private", headers={"Authorization": "Bearer a-wrong-key"}),
        "right": ServerSettings(url=f"{address}/private", headers={"Authorization": "Bearer the-static-key"}),
    }
    async with Session(project, servers) as session:
        assert [row.state for row in session.hub.rows(())] == ["failed", "failed", "failed", "ready"]
        assert "cannot connect" in session.row("down").reason
        assert "HTTP 404" in session.row("path").reason
        assert "HTTP 401" in session.row("key").reason


@pytest.mark.parametrize("path", [None, "/json"])
async def test_a_message_above_the_limit_is_refused_and_the_server_stays_usable(project, address, path):
    async with Session(
        project, {"s": ServerSettings(url=address + path) if path else plain_server()}
    ) as session:
        with pytest.raises(ToolError, match="above the limit of 64MB"):
            await session.call("mcp__s__flood", size=MAX_MESSAGE_BYTES + 1)
        assert await session.text("mcp__s__flood", size=3) == "xxx"
