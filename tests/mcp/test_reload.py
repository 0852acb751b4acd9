"""Servers whose settings change, or are completed by the user."""

import json
import sys

from swifty_tui.config.schema import ServerInput, ServerSettings
from swifty_tui.protocol.commands import AnswerForm, ReconnectServer
from tests.support.mcp_harness import SUPPORT, Session, plain_server

TOKEN = "typed-in-the-form"


def needing_a_token():
    """A server that prints its token, and then runs."""
    script = 'echo "got $0" >&2; exec "$@"'
    arguments = ("-c", script, "${input:token}", sys.executable, "-S", str(SUPPORT / "mcp_plain_server.py"))
    inputs = (ServerInput("token", "Your token", is_secret=True),)
    return ServerSettings("sh", (*arguments, json.dumps({})), inputs=inputs)


async def test_new_settings_restart_only_what_changed(project):
    async with Session(project, dict.fromkeys(("same", "changed", "removed"), plain_server())) as session:
        hub, before = session.hub, dict(session.hub.servers)
        await hub.update({"same": plain_server(), "changed": plain_server(60), "added": plain_server()})
        assert [server.state for server in before.values()] == ["ready", "off", "off"]
        assert hub.servers["same"] is before["same"]
        await hub.wait_ready(90)
        assert list(hub.tools()) == ["same", "changed", "added"]


async def test_an_input_is_asked_for_once_and_masked(project):
    session = Session(project, {"a": needing_a_token(), "b": needing_a_token()})
    session.host.answer = AnswerForm(0, "accept", {"token": TOKEN})
    async with session:
        ((_, _, schema, _),) = session.host.forms
        assert schema["properties"] == {
            "token": {"type": "string", "title": "Your token", "format": "password"}
        }
        assert [session.row(name).state for name in "ab"] == ["ready", "ready"]
        assert "got [masked key]" in session.log("b")
        await session.hub.update({"a": needing_a_token()})
        assert session.row("a").state == "ready"


async def test_a_declined_input_keeps_the_server_from_starting_until_it_is_reconnected(project):
    session = Session(project, {"s": needing_a_token()})
    session.host.answer = AnswerForm(0, "decline")
    async with session:
        assert "needs a value for token" in session.row().reason and "got" not in session.log()
        session.host.answer = AnswerForm(0, "accept", {"token": TOKEN})
        await session.hub.handle(ReconnectServer("s"))
        await session.hub.wait_ready(90)
        assert session.row().state == "ready"
