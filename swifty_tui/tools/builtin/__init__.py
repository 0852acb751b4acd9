"""The built-in tools. A new one needs its own file and a place in this list."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from swifty_tui.protocol.values import CallLabel
from swifty_tui.tools.builtin.agent import Agent
from swifty_tui.tools.builtin.ask import AskUser, ProposePlan
from swifty_tui.tools.builtin.bash import Bash, with_sandbox_argument
from swifty_tui.tools.builtin.jobs import ReadJob, StartJob, StopJob
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.search import Glob, Grep
from swifty_tui.tools.builtin.skill import LoadSkill
from swifty_tui.tools.builtin.todo import TodoWrite
from swifty_tui.tools.builtin.web_fetch import WebFetch
from swifty_tui.tools.builtin.write import EditFile, WriteFile
from swifty_tui.tools.deferred.tool_search import ToolSearch
from swifty_tui.tools.interface import Tool, Traits

TOOLS: tuple[type[Tool], ...] = (
    *(ReadFile, EditFile, WriteFile, Grep, Glob, Bash),
    *(TodoWrite, Agent, WebFetch, StartJob, ReadJob, StopJob, LoadSkill, AskUser, ProposePlan),
)
SUBJECT_CHARS = 500


def built_in_tools(available: Collection[str] = ()) -> list[Tool]:
    """Makes the tools whose needs are `available`. With "sandbox", commands can ask to leave that."""
    tools = [kind() for kind in TOOLS]
    for tool in tools:
        if "sandbox" in available and isinstance(tool, Bash | StartJob):
            tool.spec = with_sandbox_argument(tool.spec)
    return [tool for tool in tools if tool.traits.needs in (None, *available)]


_TRAITS = {tool.spec.name: tool.traits for tool in (kind() for kind in TOOLS)} | {
    ToolSearch.spec.name: ToolSearch.traits
}
_NO_TRAITS = Traits()


def traits_of(name: str) -> Traits:
    return _TRAITS.get(name, _NO_TRAITS)


def label_call(name: str, arguments: Mapping[str, Any], project: Path) -> CallLabel:
    """Describes a call for the user. The arguments may be any JSON that a model wrote."""
    traits, path = traits_of(name), ""
    if isinstance(given := arguments.get(traits.path), str):
        path = "." if given == str(project) else given.removeprefix(f"{project}/")
        arguments = {**arguments, traits.path: path}
    if not isinstance(subject := traits.subject(arguments), str):
        subject = ", ".join(
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in arguments.items()
        )
    return CallLabel(traits.kind, subject[:SUBJECT_CHARS], path)
