"""Agent: hands a task to an agent with a fresh context."""

from typing import Any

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


class Agent:
    # Tasks run side by side, and each of their own calls is judged apart.
    traits = Traits("task", read_only=True, needs="user", subject=argument("description"))
    spec = tool_spec(
        "Agent",
        "Hand a self-contained task to an agent with a fresh context, and get only its report. Good for wide "
        "searches. It sees nothing of this conversation, so say all that it needs. Several run in parallel.",
        {"prompt": field("string")},
        {"description": field("string", "A few words for the user")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        async def run() -> ToolOutput:
            return ToolOutput(await context.delegate(arguments["prompt"]), facts=ResultFacts(document=True))

        return Action(self.spec.name, "none", arguments["prompt"], run)
