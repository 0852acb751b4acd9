"""Every tool that the model can reach, and the way from a call as written to the tool that it means."""

from collections.abc import Sequence
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.mcp.hub import McpHub
from swifty_tui.mcp.names import clean
from swifty_tui.tools.arguments import check_arguments, parse_arguments
from swifty_tui.tools.deferred.announcement import BUILT_IN, describe_catalogue
from swifty_tui.tools.deferred.tool_search import DeferredTools, ToolSearch, did_you_mean
from swifty_tui.tools.interface import Tool

__all__ = ["ToolRegistry", "describe_catalogue"]

# Only a spec: `resolve` unwraps it, so that rules, hooks and the screen see the real tool.
CALL_TOOL = ToolSpec(
    "CallTool",
    "Call a deferred tool whose definition ToolSearch returned.",
    {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "arguments": {"type": "object", "additionalProperties": True},
        },
        "required": ["name", "arguments"],
    },
)


class ToolRegistry:
    def __init__(self, core: Sequence[Tool], deferred: Sequence[Tool], hub: McpHub) -> None:
        self._hub = hub
        self._deferred = tuple(deferred)
        self._last_shelf = DeferredTools({})
        search = ToolSearch(self._shelf, (tool.spec.name for tool in core), hub)
        self._core: dict[str, Tool] = {tool.spec.name: tool for tool in (*core, search)}
        self.always_loaded = (*(tool.spec for tool in self._core.values()), CALL_TOOL)

    def resolve(self, name: str, arguments: str) -> tuple[Tool, dict[str, Any]]:
        """Raises a `ToolError` that tells the model how to mend the call."""
        written: object = arguments
        while name == CALL_TOOL.name:
            name, written = _unwrap(parse_arguments(written, CALL_TOOL))
        tool = self._find(name)
        return tool, check_arguments(parse_arguments(written, tool.spec), tool.spec)

    def available(self, name: str) -> bool:
        return name == CALL_TOOL.name or name in self._core or name in self._shelf().tools

    def connecting(self) -> set[str]:
        return {name for name, server in self._hub.servers.items() if server.state == "connecting"}

    def server_of(self, name: str) -> str | None:
        """None for a built-in tool, and for one that is not available."""
        return self._shelf().server_of.get(name) or None

    def catalogue(self) -> dict[str, tuple[str, ...]]:
        """The names of the deferred tools by server, with the built-in ones under ""."""
        return dict(self._shelf().catalogue)

    def _find(self, name: str) -> Tool:
        if name in self._core:
            return self._core[name]
        deferred = self._shelf().tools
        if tool := deferred.get(clean(name)):
            return tool
        hint = did_you_mean(name, [*self._core, *deferred]) or " ToolSearch finds tools by keywords."
        raise ToolError(self._hub.refusal(clean(name)) or f"There is no tool named {name!r}.{hint}")

    def _shelf(self) -> DeferredTools:
        built_in = (*self._deferred, *self._hub.resource_tools())
        by_server = {**({BUILT_IN: built_in} if built_in else {}), **self._hub.tools()}
        if by_server != self._last_shelf.by_server:
            self._last_shelf = DeferredTools(by_server)
        return self._last_shelf


def _unwrap(call: dict[str, Any]) -> tuple[str, object]:
    """Small models also put the tool's arguments beside its name."""
    named = check_arguments({key: call[key] for key in call.keys() & {"name"}} | {"arguments": {}}, CALL_TOOL)
    return named["name"], call.get("arguments", {key: value for key, value in call.items() if key != "name"})
