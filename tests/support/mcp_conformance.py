"""The client that the official conformance suite runs. It acts as a user would, through the hub."""

import asyncio
import json
import os
import sys
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.config.schema import IdentityProvider, OAuthSettings, ServerSettings
from swifty_tui.mcp.hub import McpHub
from swifty_tui.mcp.oauth import discover_issuer
from swifty_tui.protocol.commands import ReconnectServer
from tests.support.home import scratch_home
from tests.support.mcp_harness import RecordingHost, tool_context

CLIENT_METADATA_URL = "https://conformance-test.local/client-metadata.json"  # an id; nothing fetches it


async def oauth_settings(scenario, url, given):
    """What the scenario's user would have written in their configuration."""
    if scenario == "auth/basic-cimd":
        return OAuthSettings(client_metadata_url=CLIENT_METADATA_URL)
    if scenario == "auth/2025-03-26-oauth-metadata-backcompat":
        return OAuthSettings(
            check_issuer=False
        )  # its metadata names another issuer than the one that serves it
    if "client_id" not in given:
        return None
    identity = None
    if "idp_id_token" in given:
        identity = IdentityProvider(
            given["idp_token_endpoint"], given["idp_client_id"], given["idp_id_token"]
        )
    return OAuthSettings(
        client_id=given["client_id"],
        client_secret=given.get("client_secret"),
        private_key=given.get("private_key_pem"),
        signing_algorithm=given.get("signing_algorithm", "RS256"),
        issuer=await discover_issuer(url, scratch_home()),
        grant="client_credentials" if "client-credentials" in scenario else "browser",
        identity_provider=identity,
    )


async def main(url):
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = await oauth_settings(os.environ["MCP_CONFORMANCE_SCENARIO"], url, given)
    hub = McpHub(
        {"s": ServerSettings(url=url, oauth=oauth)}, Path.home(), scratch_home(), os.environ, RecordingHost()
    )
    server = hub.servers["s"]

    async def sign_in_if_needed():
        await hub.wait_ready(60)
        if server.state == "sign-in needed":
            await hub.handle(ReconnectServer("s"))
            await hub.wait_ready(60)

    async def call(tool):
        arguments = {"a": 2, "b": 3} if tool.spec.name.endswith("add_numbers") else {}
        print(await (await tool.prepare(arguments, tool_context(Path.home()))).run())

    hub.start()
    await sign_in_if_needed()
    for tool in server.offered:
        try:
            await call(tool)
        except ToolError:
            await sign_in_if_needed()
            await call(tool)
    print(server.state, server.log)
    await hub.close()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[-1]))
