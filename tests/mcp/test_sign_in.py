import stat

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.config.schema import OAuthSettings, ServerSettings
from swifty_tui.protocol.commands import ReconnectServer
from tests.support.mcp_harness import Session


async def reconnect(session):
    await session.hub.handle(ReconnectServer("s"))
    await session.hub.wait_ready(90)


async def test_the_browser_opens_only_when_asked_and_tokens_are_kept_and_refreshed(project, address, home):
    servers = {"s": ServerSettings(url=f"{address}/private")}
    async with Session(project, servers) as session:
        assert (session.row().state, session.host.notices) == ("sign-in needed", [])
        assert "sign in" in session.hub.refusal("mcp__s__add")
        await reconnect(session)
        assert session.row().state == "ready", session.log()
        assert "http://127.0.0.1:" in session.host.notices[0]

    async with Session(project, servers) as session:
        await session.call("mcp__s__expire_tokens")
        assert await session.text("mcp__s__add", a=1, b=2) == "3"
        assert session.host.notices == []

    stored = [home / ".swifty/oauth", *(home / ".swifty/oauth").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in stored] == [0o700, 0o600]


async def test_a_call_that_needs_more_scopes_waits_for_the_user(project, address):
    async with Session(project, {"s": ServerSettings(url=f"{address}/private")}) as session:
        await reconnect(session)
        with pytest.raises(ToolError, match="needs the user to sign in"):
            await session.call("mcp__s__administer")
        assert (session.row().state, len(session.host.notices)) == ("sign-in needed", 1)
        await reconnect(session)
        assert await session.text("mcp__s__administer") == "done"


async def test_client_credentials_need_no_browser_but_a_named_issuer(project, address):
    client = {"client_id": "robot", "client_secret": "dummy", "grant": "client_credentials"}
    servers = {
        "s": ServerSettings(url=f"{address}/private", oauth=OAuthSettings(**client, issuer=address)),
        "vague": ServerSettings(url=f"{address}/private", oauth=OAuthSettings(**client)),
    }
    async with Session(project, servers) as session:
        assert await session.text("mcp__s__add", a=1, b=2) == "3"
        assert "set oauth.issuer" in session.row("vague").reason
        assert session.host.notices == []
