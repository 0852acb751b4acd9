"""All the MCP servers of a project. Importing this module does not import the SDK."""

import asyncio
import contextlib
import functools
import importlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp.inputs import Inputs
from swifty_tui.mcp.interface import Host
from swifty_tui.mcp.names import server_slugs
from swifty_tui.mcp.prompts import argument_hint, bind_arguments, prompts_by_command
from swifty_tui.mcp.resources import ListResources, ReadResource, find_server, has_resources
from swifty_tui.mcp.results import to_text
from swifty_tui.mcp.server import Server
from swifty_tui.mcp.setup import Preferences, ServerLog, ServerSetup
from swifty_tui.protocol.commands import ReconnectServer, ServerCommand, ToggleServer, ToggleServerTool
from swifty_tui.protocol.events import ServerDescribed
from swifty_tui.protocol.values import Named, ServerRow, ServerTool, SlashCommand
from swifty_tui.tools.deferred.announcement import BUDGET_TOKENS, announcement_tokens
from swifty_tui.tools.interface import Tool


class McpHub:
    def __init__(
        self,
        servers: Mapping[str, ServerSettings],
        project: Path,
        home: Home,
        environment: Mapping[str, str],
        host: Host,
        on_secrets: Callable[[Iterable[str]], None] = lambda secrets: None,
    ) -> None:
        """`on_secrets` is given the passwords that the user types for a server's inputs."""
        self._host = host
        self._preferences = Preferences(project, home, host.notify)
        self._setup = functools.partial(
            ServerSetup,
            project=project,
            home=home,
            environment=environment,
            host=host,
            preferences=self._preferences,
            inputs=Inputs(host, on_secrets),
        )
        slugs = server_slugs(servers)
        self.servers = {name: self._new_server(name, slugs[name], servers[name]) for name in servers}
        self._resource_tools = (ListResources(self.servers), ReadResource(self.servers))

    def _new_server(self, name: str, slug: str, settings: ServerSettings) -> Server:
        setup = self._setup(name, settings, ServerLog(settings, self._host.changed))
        return Server(setup, slug, lambda: asyncio.shield(self._sdk_import))

    @functools.cached_property
    def _sdk_import(self) -> asyncio.Task[object]:
        """Imports the SDK on a thread, once for all servers. It takes over a second."""
        return asyncio.create_task(asyncio.to_thread(importlib.import_module, "swifty_tui.mcp.connection"))

    def start(self) -> None:
        for server in self.servers.values():
            if server.enabled:
                server.start()

    async def update(self, servers: Mapping[str, ServerSettings]) -> None:
        """Takes new settings. Only the servers that were added, changed or removed start or stop."""
        outdated, new = dict(self.servers), []
        self.servers.clear()  # in place, since the resource tools hold it
        for name, slug in server_slugs(servers).items():
            if name in outdated and (outdated[name].slug, outdated[name].configured) == (slug, servers[name]):
                self.servers[name] = outdated.pop(name)
            else:
                self.servers[name] = self._new_server(name, slug, servers[name])
                new.append(self.servers[name])
        # The old process must be gone first, since the new one may need its port or its lock.
        await asyncio.gather(*(server.close() for server in outdated.values()))
        for server in new:
            if server.enabled and self.servers.get(server.name) is server:
                server.start()
        self._host.changed()

    async def wait_ready(self, seconds: float) -> None:
        """Returns when no server is connecting, or when the time is up."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for server in list(self.servers.values()):
                    await server.settled.wait()

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers.values()))

    async def handle(self, command: ServerCommand) -> None:
        server = self._server(command.server)
        match command:
            case ToggleServer(enabled=enabled):
                self._preferences.update(server.name, enabled=enabled)
                if not enabled:
                    server.stop()
                elif server.state not in ("connecting", "ready"):
                    server.start()
            case ToggleServerTool(tool=tool, enabled=enabled):
                server.switch_tool(tool, enabled)
            case ReconnectServer():
                if not server.enabled:
                    self._preferences.update(server.name, enabled=True)
                server.reconnect()

    # For the panel

    def rows(self, loaded: Collection[str], budget_tokens: int = BUDGET_TOKENS) -> tuple[ServerRow, ...]:
        """Returns a row for each server. Its tokens are its announcement plus its loaded tools."""
        announced = announcement_tokens(
            {name: sorted(tool.spec.name for tool in tools) for name, tools in self.tools().items()},
            budget_tokens,
        )
        rows = []
        for name, server in self.servers.items():
            costs = [tool.tokens for tool in server.offered if tool.spec.name in loaded]
            tokens = announced.get(name, 0) + sum(costs)
            rows.append(ServerRow(name, server.state, server.reason, len(costs), len(server.tools), tokens))
        return tuple(rows)

    def describe(
        self, server: str, loaded: Collection[str], budget_tokens: int = BUDGET_TOKENS
    ) -> ServerDescribed:
        found = self._server(server)
        return ServerDescribed(
            server=next(row for row in self.rows(loaded, budget_tokens) if row.name == server),
            tools=tuple(
                ServerTool(
                    name=tool.spec.name,
                    description=tool.spec.description,
                    enabled=tool.spec.name not in found.tools_off,
                    loaded=tool.spec.name in loaded,
                    tokens=tool.tokens,
                )
                for tool in found.tools
            ),
            resources=found.contents.resources + found.contents.templates,
            prompts=tuple(
                Named(name, prompt.description) for name, prompt in prompts_by_command(found).items()
            ),
            log=str(found.log),
        )

    # For the model

    def tools(self) -> Mapping[str, Sequence[Tool]]:
        return {name: server.offered for name, server in self.servers.items() if server.offered}

    def resource_tools(self) -> Sequence[Tool]:
        """Returns the tools for resources, or none while no server has any."""
        return self._resource_tools if any(map(has_resources, self.servers.values())) else ()

    def connecting(self) -> set[str]:
        return {name for name, server in self.servers.items() if server.state == "connecting"}

    def unavailable(self) -> list[str]:
        return [
            why for server in self.servers.values() if server.state != "off" and (why := server.refusal())
        ]

    def instructions(self, server: str) -> str:
        return self._server(server).contents.instructions

    def refusal(self, tool_name: str) -> str | None:
        """Says why a tool cannot be called now, or returns None."""
        for server in self.servers.values():
            listed = any(tool.spec.name == tool_name for tool in server.tools)
            # After a resume the model may know a tool that was never listed.
            if listed or tool_name.startswith(f"mcp__{server.slug}__"):
                return server.refusal(tool_name)
        return None

    # For the prompt

    def slash_commands(self) -> tuple[SlashCommand, ...]:
        return tuple(
            SlashCommand(command, prompt.description, argument_hint(prompt))
            for server in self.servers.values()
            if server.usable
            for command, prompt in prompts_by_command(server).items()
        )

    async def get_prompt(self, name: str, arguments: str) -> str:
        for server in self.servers.values():
            if prompt := prompts_by_command(server).get(name):
                break
        else:
            raise ToolError(self.refusal(name) or f"No MCP server has a prompt /{name}.")
        values = bind_arguments(name, prompt, arguments)
        return to_text(await server.request(lambda connection: connection.get_prompt(prompt.name, values)))

    def mentions(self) -> Sequence[str]:
        return [
            f"{server.slug if ' ' in name or ':' in name else name}:{resource.name}"
            for name, server in self.servers.items()
            if server.usable
            for resource in server.contents.resources
        ]

    async def read_mention(self, mention: str) -> str | None:
        """Reads the resource that `server:uri` names. Returns None for any other mention."""
        name, _, uri = mention.partition(":")
        server = find_server(self.servers, name)
        if server is None or not (
            ":" in uri or any(listed.name == uri for listed in server.contents.resources)
        ):
            return None
        return to_text(await server.request(lambda connection: connection.read_resource(uri)))

    def _server(self, name: str) -> Server:
        if name not in self.servers:
            raise ToolError(f"There is no MCP server named {name}.")
        return self.servers[name]
