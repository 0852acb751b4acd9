"""TodoWrite: the model's plan, kept as data."""

from collections.abc import Mapping
from typing import Any

from swifty_tui.protocol.values import Todo
from swifty_tui.tools.interface import Action, ResultFacts, ToolContext, ToolOutput, Traits, field, tool_spec

_ITEM = field(
    "object",
    properties={
        "text": field("string", minLength=1, maxLength=300),
        "status": field("string", enum=["pending", "in_progress", "done"]),
    },
    required=["text"],
    additionalProperties=False,
)


def _progress(arguments: Mapping[str, Any]) -> str | None:
    if not isinstance(todos := arguments.get("todos"), list):
        return None
    done = sum(isinstance(todo, dict) and todo.get("status") == "done" for todo in todos)
    return f"{done} of {len(todos)} done"


class TodoWrite:
    traits = Traits("todo", needs="user", subject=_progress, usage="TodoWrite(todos: [{text, status}])")
    spec = tool_spec(
        "TodoWrite",
        "Keep a to-do list, the plan for a task of several steps. The user sees it; it survives summaries. "
        "Each call replaces the whole list; update it as you start and finish each task.",
        {"todos": field("array", items=_ITEM, maxItems=50)},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        todos = tuple(Todo(item["text"], item.get("status", "pending")) for item in arguments["todos"])
        progress = str(_progress(arguments))

        async def run() -> ToolOutput:
            return ToolOutput(f"To-do list saved: {progress}.", facts=ResultFacts(todos=todos))

        return Action(self.spec.name, "none", progress, run)
