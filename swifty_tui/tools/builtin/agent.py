"""Agent: hands a task to an agent with a fresh context."""

from collections.abc import Mapping
from typing import Any

from swifty_tui.tools.builtin.skill import listing
from swifty_tui.tools.interface import (
    Action,
    ResultFacts,
    ToolContext,
    ToolOutput,
    Traits,
    argument,
    field,
    tool_spec,
)

KINDS_HEADING = "Kinds of agent. When one fits a task, delegate it with Agent(prompt, kind):"


class Agent:
    # Tasks run side by side, and each of their own calls is judged apart.
    traits = Traits(
        "task",
        read_only=True,
        needs="user",
        subject=argument("description"),
        usage="Agent(prompt) to delegate",
    )
    spec = tool_spec(
        "Agent",
        "Hand a self-contained task to an agent with a fresh context, and get only its report. Good for wide "
        "searches. It sees nothing of this conversation, so say all that it needs. Several run in parallel.",
        {"prompt": field("string")},
        {
            "description": field("string", "A few words for the user"),
            "kind": field("string", "One of the listed kinds of agent, if any"),
        },
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        options = {"kind": arguments["kind"]} if arguments.get("kind") else {}

        async def run() -> ToolOutput:
            report = await context.delegate(arguments["prompt"], **options)
            return ToolOutput(report, facts=ResultFacts(document=True))

        return Action(self.spec.name, "none", arguments.get("kind") or arguments["prompt"], run)


def kinds_listing(descriptions: Mapping[str, str], budget_tokens: int) -> str:
    """Tells the model the named kinds of task. Returns "" if there are none."""
    return listing(KINDS_HEADING, descriptions, budget_tokens)
