"""ToolSearch, which turns the name of a deferred tool, or a few keywords, into its definition."""

import asyncio
import difflib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

import msgspec

from swifty_tui.llm.interface import ToolSpec
from swifty_tui.tools.deferred.announcement import BUILT_IN
from swifty_tui.tools.deferred.portable import portable_spec
from swifty_tui.tools.deferred.ranking import Index
from swifty_tui.tools.interface import (
    Action,
    ResultFacts,
    Tool,
    ToolContext,
    ToolOutput,
    Traits,
    argument,
    clean,
    field,
    tool_spec,
)

DEFAULT_RESULTS = 5
MAX_RESULTS = 25
INSTRUCTION_CHARS = 1_500
FIELD_WEIGHTS = (2.0, 2.0, 1.0, 0.3)  # server, name, description, parameters


class ToolSource(Protocol):
    """Where tools come from besides the built-in ones: the MCP servers."""

    @property
    def servers(self) -> Collection[str]:
        """The configured servers, whether they are on or off."""

    def tools(self) -> Mapping[str, Sequence[Tool]]:
        """The tools that can be called now, by server."""

    def resource_tools(self) -> Sequence[Tool]: ...

    def connecting(self) -> set[str]: ...

    def instructions(self, server: str) -> str: ...

    def refusal(self, tool_name: str) -> str | None:
        """Why a server's tool cannot be called now."""

    def unavailable(self) -> list[str]:
        """A sentence for each server that is switched on and not ready."""


def bare_name(name: str) -> str:
    return name.split("__", 2)[-1] if name.startswith("mcp__") else name


def suggest_tools(name: str, names: Iterable[str]) -> str:
    by_key = {known.casefold(): known for known in names}
    key = clean(name[:200]).casefold()
    close = [known for known in by_key if bare_name(known) == bare_name(key)]
    close = close or difflib.get_close_matches(key, by_key, n=3)
    return f" Did you mean {' or '.join(by_key[known] for known in close[:3])}?" if close else ""


class DeferredTools:
    """The deferred tools as they are at one moment."""

    def __init__(self, by_server: Mapping[str, Sequence[Tool]]) -> None:
        self.by_server = by_server
        self.tools = {tool.spec.name: tool for tools in by_server.values() for tool in tools}
        # Sorted, so that a server which only reorders its tools has not changed.
        self.catalogue = {
            server: tuple(sorted(tool.spec.name for tool in tools)) for server, tools in by_server.items()
        }
        self.server_of = {name: server for server, names in self.catalogue.items() for name in names}

    def named(self, name: str) -> list[str]:
        """Returns the tools that `name` means exactly, with or without its prefix."""
        return [name] if name in self.tools else self._by_spelling.get(clean(name).casefold(), [])

    def search(self, query: str) -> list[str]:
        """Ranks tools for a query, exact names first. Among several words, a plain one is only a keyword."""
        words = re.findall(r"[\w.-]+", query)
        exact = [
            name
            for word in words
            if len(words) == 1 or re.search(r"\w[_-]\w|[a-z][A-Z]", word)
            for name in self.named(word)
        ]
        names = list(self.tools)
        return list(dict.fromkeys(exact + [names[number] for number in self._index.search(query)]))

    @functools.cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.tools:
            for spelling in {name.casefold(), bare_name(name).casefold()}:
                spellings.setdefault(spelling, []).append(name)
        return spellings

    @functools.cached_property
    def _index(self) -> Index:
        documents = [
            (self.server_of[name], bare_name(name), tool.spec.description, _parameter_words(tool.spec))
            for name, tool in self.tools.items()
        ]
        return Index(documents, FIELD_WEIGHTS)


def _parameter_words(spec: ToolSpec) -> str:
    properties = spec.parameters.get("properties")
    if not isinstance(properties, dict):
        return ""
    return " ".join(
        f"{name} {schema.get('description', '') if isinstance(schema, dict) else ''}"
        for name, schema in properties.items()
    )


class ToolSearch:
    traits = Traits("search", read_only=True, always_loaded=True, subject=argument("query"))
    spec = tool_spec(
        "ToolSearch",
        'Load the definitions of deferred tools. query is "select:name1,name2" or keywords.',
        {"query": field("string")},
        {"max_results": field("integer", minimum=1)},
    )

    def __init__(
        self, deferred: Callable[[], DeferredTools], always_loaded: Iterable[str], source: ToolSource
    ) -> None:
        self._deferred = deferred
        self._always_loaded = frozenset(always_loaded)
        self._source = source

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        query = arguments["query"].strip()
        limit = min(arguments.get("max_results", DEFAULT_RESULTS), MAX_RESULTS)

        async def run() -> ToolOutput:
            deferred = self._deferred()
            if query.lower().startswith("select:"):
                asked = re.findall(r"[^\s,]+", query[len("select:") :])
                found = list(dict.fromkeys(name for wanted in asked for name in deferred.named(wanted)))
                notes = [self._why_not(wanted, deferred) for wanted in asked if not deferred.named(wanted)]
            else:
                found, notes = (await asyncio.to_thread(deferred.search, query))[:limit], []
            if not found:
                return ToolOutput("\n".join(notes) or self._no_match(deferred), failed=bool(notes))
            return await asyncio.to_thread(
                _present, deferred, found, notes + self._instructions(deferred, found)
            )

        return Action(self.spec.name, "none", query, run)

    def _why_not(self, name: str, deferred: DeferredTools) -> str:
        if name in self._always_loaded:
            return f"{name} is always loaded: call it directly."
        return (
            self._source.refusal(name)
            or f"There is no tool named {name}.{suggest_tools(name, deferred.tools)}"
        )

    def _no_match(self, deferred: DeferredTools) -> str:
        servers = ", ".join(server for server in deferred.catalogue if server != BUILT_IN)
        hint = f" Try other words, or the name of a server: {servers}." if servers else ""
        return "\n".join([f"No deferred tool matches.{hint}", *self._source.unavailable()])

    def _instructions(self, deferred: DeferredTools, found: list[str]) -> list[str]:
        servers = dict.fromkeys(deferred.server_of[name] for name in found)
        return [
            f"The server {server} says about its tools: {instructions[:INSTRUCTION_CHARS]}"
            for server in servers
            if server != BUILT_IN and (instructions := self._source.instructions(server))
        ]


def _present(deferred: DeferredTools, found: list[str], notes: list[str]) -> ToolOutput:
    lines = ["Call these directly if they are in your tool list, otherwise through CallTool."]
    discovered = []
    for name in found:
        spec = deferred.tools[name].spec
        portable = spec if deferred.server_of[name] == BUILT_IN else portable_spec(spec)
        if portable:
            discovered.append(portable)
        lines.append(msgspec.json.encode(portable or spec).decode())
    return ToolOutput(
        "\n".join(lines + notes), facts=ResultFacts(document=True, discovered=tuple(discovered))
    )
