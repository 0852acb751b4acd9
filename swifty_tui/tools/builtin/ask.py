"""AskUser and ProposePlan: the tools that wait for the user."""

from typing import Any

from swifty_tui.base.text import first_line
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

MAX_CHOICES = 8
DISMISSED = "The user closed the question without an answer. Do not take that for a yes."


class AskUser:
    traits = Traits(
        "question", needs="user", subject=argument("question"), usage="AskUser(question, choices)"
    )
    spec = tool_spec(
        "AskUser",
        "Ask the user for a decision that only they can make, and wait for it. They pick one of the "
        "choices, or write their own answer.",
        {"question": field("string", minLength=1)},
        {
            "choices": field("array", items=field("string", minLength=1), maxItems=MAX_CHOICES),
            "multiple": field("boolean", "Whether several choices can be picked"),
        },
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        question, choices = arguments["question"], tuple(arguments.get("choices", ()))

        async def run() -> ToolOutput:
            answers = await context.ask_user(question, choices, arguments.get("multiple", False))
            text = f"The user answered: {'; '.join(answers)}" if answers else DISMISSED
            return ToolOutput(text, facts=ResultFacts(document=True))

        return Action(self.spec.name, "none", question, run)


class ProposePlan:
    # It has no `usage`, since the note that plan mode is on tells the model about it.
    traits = Traits(
        "plan",
        needs="user",
        subject=lambda arguments: first_line(str(arguments.get("plan")).lstrip("# "), 200),
    )
    spec = tool_spec(
        "ProposePlan",
        "In plan mode, show the finished plan to the user, who approves it, edits it or sends it back.",
        {"plan": field("string", "The whole plan, in Markdown", minLength=1)},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        async def run() -> ToolOutput:
            return ToolOutput(await context.propose_plan(arguments["plan"]), facts=ResultFacts(document=True))

        return Action(self.spec.name, "none", arguments["plan"], run)
