"""Every tool that the model can reach, and the way from a call as written to the tool that it means."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.tools.arguments import CALL_TOOL, check_arguments, parse_arguments, unwrap
from swifty_tui.tools.deferred.announcement import BUILT_IN
from swifty_tui.tools.deferred.tool_search import DeferredTools, ToolSearch, ToolSource, suggest_tools
from swifty_tui.tools.interface import Tool, clean

PATCH_TOOL = "apply_patch"  # Swifty has no such tool: a patch that can be read becomes other calls
BAD_PATCH = (
    "This patch could not be read, so nothing changed. Call EditFile(file_path, old_string, new_string) to "
    "change a file, or WriteFile(file_path, content) to create one."
)
MORE_FROM_SERVERS = "or a deferred tool whose definition ToolSearch returned"


class ToolRegistry:
    def __init__(
        self, tools: Sequence[Tool], source: ToolSource, allows: Callable[[str], bool] = lambda name: True
    ) -> None:
        """`allows` takes a tool's name, and can leave out built-in tools and those of servers alike."""
        tools = [tool for tool in tools if allows(tool.spec.name)]
        self._allows = allows
        self._source = source
        self._core = {tool.spec.name: tool for tool in tools if tool.traits.always_loaded}
        self._deferred = tuple(tool for tool in tools if not tool.traits.always_loaded)
        self._last_deferred = DeferredTools({})
        self._search = ToolSearch(self._deferred_now, self._core, source)

    @property
    def always_loaded(self) -> tuple[ToolSpec, ...]:
        """The definitions in every request. CallTool names the other built-in tools in a few words each.

        ToolSearch is among them once a server is configured, even one that is off, so that switching a
        server on does not cost the cache.
        """
        specs = [tool.spec for tool in self._core.values()]
        offers = [tool.traits.usage for tool in self._deferred if tool.traits.usage]
        if self._source.servers:
            specs.append(self._search.spec)
            offers.append(MORE_FROM_SERVERS)
        if offers:
            specs.append(replace(CALL_TOOL, description=f"{CALL_TOOL.description} {', '.join(offers)}."))
        return tuple(specs)

    def resolve(self, name: str, arguments: str) -> tuple[Tool, dict[str, Any]]:
        """Returns a call's tool and checked arguments, or raises a `ToolError` that says how to mend it."""
        name, written = unwrap(name, arguments)
        tool = self._find(name)
        return tool, check_arguments(parse_arguments(written, tool.spec), tool.spec)

    def available(self, name: str) -> bool:
        return (
            name in (CALL_TOOL.name, self._search.spec.name, *self._core)
            or name in self._deferred_now().tools
        )

    def on_a_server(self, name: str) -> bool:
        """Says whether a server has a tool that is called `name` once its prefix is left out."""
        return any(map(self.server_of, self._deferred_now().named(name)))

    def connecting(self) -> set[str]:
        return self._source.connecting()

    def server_of(self, name: str) -> str | None:
        """Returns a tool's MCP server, or None for a tool that is built in or not available."""
        return self._deferred_now().server_of.get(name) or None

    def catalogue(self) -> dict[str, tuple[str, ...]]:
        """Returns the names to announce, by server. The tools for servers' resources are under ""."""
        for_resources = tuple(tool.spec.name for tool in self._allowed(self._source.resource_tools()))
        by_server = self._deferred_now().catalogue | {BUILT_IN: for_resources}
        return {server: names for server, names in by_server.items() if names}

    def _find(self, name: str) -> Tool:
        deferred = self._deferred_now().tools
        if name == self._search.spec.name:
            return self._search
        if tool := self._core.get(name) or deferred.get(clean(name)):
            return tool
        if refusal := self._source.refusal(clean(name)):
            raise ToolError(refusal)
        if name == PATCH_TOOL:
            raise ToolError(BAD_PATCH)
        listed = ", ".join(spec.name for spec in self.always_loaded)
        hint = suggest_tools(name, [*self._core, *deferred]) or f" The tools are {listed}."
        raise ToolError(f"There is no tool named {name!r}.{hint}")

    def _deferred_now(self) -> DeferredTools:
        offered = {BUILT_IN: (*self._deferred, *self._source.resource_tools()), **self._source.tools()}
        by_server = {
            server: allowed for server, tools in offered.items() if (allowed := self._allowed(tools))
        }
        if by_server != self._last_deferred.by_server:
            self._last_deferred = DeferredTools(by_server)
        return self._last_deferred

    def _allowed(self, tools: Sequence[Tool]) -> list[Tool]:
        return [tool for tool in tools if self._allows(tool.spec.name)]
