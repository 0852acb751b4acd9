"""Named kinds of delegated task, each with its own prompt, tools and model."""

import re
from fnmatch import fnmatchcase

from swifty_tui.base.record import Record
from swifty_tui.config.models import provider_of
from swifty_tui.config.rules import own_tool, parse_rule
from swifty_tui.config.schema import Config, ModelSettings
from swifty_tui.extensions.documents import Document

AGENT_FIELDS = ("tools", "disallowed-tools", "model")
MODEL_ALIASES = {"haiku": "claude-haiku-5-5", "sonnet": "claude-sonnet-5-5", "opus": "claude-opus-5-5"}
JOB_TOOLS = ("StartJob", "ReadJob", "StopJob")
# They do nothing of their own: the tool that they reach is checked.
ALWAYS_ALLOWED = ("ToolSearch", "CallTool")


class AgentKind(Record):
    name: str
    description: str
    prompt: str
    tools: tuple[str, ...] = ("*",)  # patterns for Swifty's names
    disallowed_tools: tuple[str, ...] = ()
    model: str = ""  # as written; empty to inherit

    def allows(self, tool: str) -> bool:
        if any(fnmatchcase(tool, pattern) for pattern in self.disallowed_tools):
            return False
        return tool in ALWAYS_ALLOWED or any(fnmatchcase(tool, pattern) for pattern in self.tools)

    def model_name(self, config: Config, current: ModelSettings) -> str | None:
        """Returns the model to use, or None for the current one.

        An agent's file needs no trust, so it cannot send work to a provider that the user did not choose.
        """
        if not self.model or self.model in config.models:
            return self.model or None
        wanted = self.model.removesuffix("[1m]")
        if (alias := wanted.lower()) in MODEL_ALIASES:
            if alias in current.model:
                return None
            if named := [name for name, each in config.models.items() if alias in each.model]:
                return named[0]
            wanted = MODEL_ALIASES[alias]
        # A server of the user's own offers other models than its provider's name suggests.
        same_provider = provider_of(wanted) == provider_of(current.model) != "" and not current.base_url
        return wanted if same_provider else None


def make_agent(document: Document, file_name: str, config: Config | None) -> tuple[AgentKind, list[str]]:
    """Returns the agent, and notes on what of its file is not used."""
    if not (prompt := document.body or document.line("description")):
        raise document.error("the agent has no text")
    unused = document.unused(AGENT_FIELDS)
    listed = document.words("tools")
    everything = listed is None or " ".join(listed).lower() in ("all", "all tools", "inherit")
    model = document.line("model")
    agent = AgentKind(
        name=document.name(file_name),
        # The examples that often follow would cost tokens in every request.
        description=re.split("Examples?:|<example>", document.description())[0].replace("\\n", " ").strip(),
        prompt=prompt,
        tools=("*",) if everything else _own_tools(listed or (), unused),
        disallowed_tools=_own_tools(document.words("disallowed-tools") or (), unused),
        model="" if model.lower() in ("inherit", "default") else model,
    )
    if config and agent.model.lower() not in config.model.lower() and not agent.model_name(config, config):
        unused.append(f"the model {agent.model}: name one so under `models`, or the current one is used")
    return agent, unused


def _own_tools(written: tuple[str, ...], unused: list[str]) -> tuple[str, ...]:
    tools, unknown = [], []
    for entry in written:
        name, bracket, _ = entry.partition("(")
        if bracket:
            unused.append(f"the pattern in {entry}: it counts as the whole tool")
        if re.fullmatch(r"mcp__[\w*.-]+|\*", name):
            tools.append(parse_rule(name).tool)
        elif (tool := own_tool(name)) and not name.startswith("Notebook"):
            tools += [tool, *JOB_TOOLS] if tool == "Bash" else [tool]
        else:
            unknown.append(name)
    if unknown:
        unused.append(f"tools that Swifty does not have: {', '.join(unknown)}")
    return tuple(dict.fromkeys(tools))
