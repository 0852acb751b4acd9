"""Finds the rules and hooks that can match no tool, and so guard nothing."""

import difflib
import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from swifty_tui.base.text import first_line
from swifty_tui.config.rules import own_tool, parse_rule
from swifty_tui.config.schema import Config

MCP = "mcp__"


def idle_guards(config: Config, tool_names: Collection[str]) -> list[str]:
    """Returns a warning for each. `tool_names` are those of the built-in tools."""
    # Claude Code's rules were checked when they were translated, and may be for servers that only it has.
    rules = [each.rule for each in config.permissions if not each.translated]
    guards = [(f"The rule {rule}", parse_rule(rule).tool) for rule in rules]
    for event in ("before_tool", "after_tool"):
        for hook in getattr(config.hooks, event):
            label = f"The {event} hook `{first_line(hook.command, 40)}`"
            guards += [(label, name.strip()) for name in hook.tools.split("|") if name.strip()]
    servers = [_slug(name) for name in config.mcp_servers]
    faults = ((label, _fault(name, tool_names, servers)) for label, name in guards)
    warnings = [f"{label} {fault}" for label, fault in faults if fault]
    warnings += [
        f"The rule {rule} matches nothing: a job's command is judged by the rules for Bash."
        for rule in rules
        if parse_rule(rule).tool == "StartJob"
    ]
    return list(dict.fromkeys(warnings))


def _fault(name: str, tool_names: Collection[str], servers: Collection[str]) -> str:
    if name.startswith(MCP):
        server, _, tool = name.removeprefix(MCP).partition("__")
        if re.search(r"[^\w*?\[\]]", name) or not (tool or "*" in server):
            return f"names {name}, but MCP tools are called mcp__SERVER__TOOL, with _ for other characters."
        pattern = re.sub(r"\*.*", "*", _slug(server))
        # A guard for every server is meant for those that are added later, too.
        if pattern == "*" or any(
            fnmatchcase(each, pattern) or re.fullmatch(rf"{each}_[0-9a-f]{{8}}", server) for each in servers
        ):
            return ""
        return f"names {name}, but there is no such MCP server{_suggestion(server, servers)}"
    may_be_mcp = "*" in name and MCP.startswith(name.partition("*")[0])
    if may_be_mcp or any(fnmatchcase(tool, name) for tool in tool_names):
        return ""
    return f"names {name}, but there is no such tool{_suggestion(own_tool(name) or name, tool_names)}"


def _slug(server: str) -> str:
    return re.sub(r"[^A-Za-z0-9*?]+", "_", server).strip("_")


def _suggestion(word: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word, choices, n=1)
    return f"; did you mean {close[0]}?" if close else "."
