"""Every tool that the model can reach, and the way from a call as written to the tool that it means."""

from collections.abc import Sequence
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.tools.arguments import CALL_TOOL, check_arguments, parse_arguments, unwrap
from swifty_tui.tools.deferred.announcement import BUILT_IN
from swifty_tui.tools.deferred.tool_search import DeferredTools, ToolSearch, ToolSource, did_you_mean
from swifty_tui.tools.interface import Tool, clean


class ToolRegistry:
    def __init__(self, tools: Sequence[Tool], source: ToolSource) -> None:
        self._source = source
        core = [tool for tool in tools if tool.traits.always_loaded]
        self._deferred = tuple(tool for tool in tools if not tool.traits.always_loaded)
        self._last_deferred = DeferredTools({})
        search = ToolSearch(self._deferred_now, (tool.spec.name for tool in core), source)
        self._core: dict[str, Tool] = {tool.spec.name: tool for tool in (*core, search)}
        self.always_loaded = (*(tool.spec for tool in self._core.values()), CALL_TOOL)

    def resolve(self, name: str, arguments: str) -> tuple[Tool, dict[str, Any]]:
        """Returns a call's tool and checked arguments, or raises a `ToolError` that says how to mend it."""
        name, written = unwrap(name, arguments)
        tool = self._find(name)
        return tool, check_arguments(parse_arguments(written, tool.spec), tool.spec)

    def available(self, name: str) -> bool:
        return name == CALL_TOOL.name or name in self._core or name in self._deferred_now().tools

    def connecting(self) -> set[str]:
        return self._source.connecting()

    def server_of(self, name: str) -> str | None:
        """Returns a tool's MCP server, or None for a tool that is built in or not available."""
        return self._deferred_now().server_of.get(name) or None

    def catalogue(self) -> dict[str, tuple[str, ...]]:
        """Returns the names of the deferred tools by server, with the built-in ones under ""."""
        return dict(self._deferred_now().catalogue)

    def _find(self, name: str) -> Tool:
        if name in self._core:
            return self._core[name]
        deferred = self._deferred_now().tools
        if tool := deferred.get(clean(name)):
            return tool
        hint = did_you_mean(name, [*self._core, *deferred]) or " ToolSearch finds tools by keywords."
        raise ToolError(self._source.refusal(clean(name)) or f"There is no tool named {name!r}.{hint}")

    def _deferred_now(self) -> DeferredTools:
        built_in = (*self._deferred, *self._source.resource_tools())
        by_server = {**({BUILT_IN: built_in} if built_in else {}), **self._source.tools()}
        if by_server != self._last_deferred.by_server:
            self._last_deferred = DeferredTools(by_server)
        return self._last_deferred
