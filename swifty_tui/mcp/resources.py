"""The tools with which the model finds and reads the servers' resources."""

from collections.abc import Mapping
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.mcp.results import to_output
from swifty_tui.mcp.server import Server, external_action
from swifty_tui.tools.interface import Action, ToolContext, ToolOutput, Traits


def has_resources(server: Server) -> bool:
    return server.usable and bool(server.contents.resources or server.contents.templates)


def find_server(servers: Mapping[str, Server], name: str) -> Server | None:
    return servers.get(name) or next((server for server in servers.values() if server.slug == name), None)


def _named_server(servers: Mapping[str, Server], name: str) -> Server:
    server = find_server(servers, name)
    if server is None:
        choices = ", ".join(server.name for server in servers.values() if has_resources(server))
        raise ToolError(f"There is no MCP server named {name}. These have resources: {choices}.")
    if refusal := server.refusal():
        raise ToolError(refusal)
    return server


class ListResources:
    traits = Traits(read_only=True)
    spec = ToolSpec(
        "ListResources",
        "List the resources (documents and data) and URI templates of one MCP server, or of all.",
        {"type": "object", "properties": {"server": {"type": "string"}}},
    )

    def __init__(self, servers: Mapping[str, Server]) -> None:
        self._servers = servers

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        name = arguments.get("server", "")
        servers = [_named_server(self._servers, name)] if name else list(self._servers.values())

        async def run() -> ToolOutput:
            lines = []
            for server in filter(has_resources, servers):
                lines.append(f"Server {server.name}:")
                listed = server.contents.resources + server.contents.templates
                lines += [f"  {resource.name}  {resource.description}" for resource in listed]
            return ToolOutput("\n".join(lines) or "No resources.")

        return Action(self.spec.name, "none", name, run)


class ReadResource:
    traits = Traits(read_only=True)
    spec = ToolSpec(
        "ReadResource",
        "Read a resource of an MCP server by its URI.",
        {
            "type": "object",
            "properties": {"server": {"type": "string"}, "uri": {"type": "string"}},
            "required": ["server", "uri"],
        },
    )

    def __init__(self, servers: Mapping[str, Server]) -> None:
        self._servers = servers

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        server, uri = _named_server(self._servers, arguments["server"]), arguments["uri"]

        async def run() -> ToolOutput:
            reply = await server.request(lambda connection: connection.read_resource(uri))
            return await to_output(reply, context)

        # Judged under the server's name, so that a rule about the server covers its resources too.
        return external_action(server, "read_resource", {"uri": uri}, run)
