"""The Agent tool: a task in a fresh context, under the same engine and permissions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.context.context import Context
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import Entry, Expense, FileChanged, Reply, Result, UserMessage
from swifty_tui.conversation.narration import Narrator
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.continuations import Continuations
from swifty_tui.engine.limits import StoppedError, TurnLimits
from swifty_tui.engine.workspace import Workspace
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.prompts import prompt
from swifty_tui.protocol.events import Event, Notice, Retrying, ToolFinished, ToolProgressed, ToolStarted
from swifty_tui.tools.interface import Action, ResultFacts, ToolContext, ToolOutput
from swifty_tui.tools.registry import ToolRegistry


class AgentTool:
    read_only = True  # tasks run side by side; each of their own calls is judged apart
    spec = ToolSpec(
        "Agent",
        "Hand a self-contained task to an agent with a fresh context, and get only its report. Good for wide "
        "searches. It sees nothing of this conversation, so say all that it needs. Several run in parallel.",
        {
            "type": "object",
            "properties": {
                "description": {"type": "string", "description": "A few words for the user"},
                "prompt": {"type": "string"},
            },
            "required": ["prompt"],
        },
    )

    def __init__(
        self, workspace: Workspace, registry: ToolRegistry, parent: Callable[[], tuple[Context, TurnLimits]]
    ) -> None:
        self._workspace = workspace
        self._registry = registry
        self._parent = parent

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        task = arguments["prompt"]
        return Action(self.spec.name, "none", task, partial(self._run, task, context.call_id))

    async def _run(self, task: str, call_id: str) -> ToolOutput:
        workspace, (parent, limits) = self._workspace, self._parent()
        conversation = start_conversation(workspace.project, inside=parent.conversation)
        relay = _Relay(workspace, parent.conversation, call_id)
        conversation.on_append = relay.entry
        context = Context(conversation, parent.model, parent.settings, relay.event)
        agent = Agent(workspace, context, self._registry, relay.event)
        agent.summaries.begin_turn()
        try:
            context.add_message(UserMessage(f"{task}\n\n{prompt('delegated')}", "synthetic"))
            continuations = Continuations(workspace.config.max_continuations)
            await agent.run_turn(limits.for_delegate(), continuations, _no_input)
        except StoppedError as error:
            raise ToolError(f"The task is unfinished. {error}") from error
        finally:
            agent.summaries.cancel("The task ended.")
            conversation.log.close()
        return ToolOutput(agent.answer, facts=ResultFacts(document=True))


async def _no_input() -> bool:
    return False


class _Relay:
    """Passes up a task's steps, its cost and its changes to files."""

    def __init__(self, workspace: Workspace, parent: Conversation, call_id: str) -> None:
        self._emit = workspace.emit
        self._parent = parent
        self._call_id = call_id
        self._narrator = Narrator()

    def entry(self, entry_id: int, entry: Entry) -> None:
        if isinstance(entry, Reply | Expense) and entry.cost:
            self._parent.append(Expense("delegated task", entry.cost))
        elif isinstance(entry, Result) and entry.facts.changed:
            self._parent.append(FileChanged(entry.facts.changed))
        for event in self._narrator.tell(entry_id, entry):
            self.event(event)

    def event(self, event: Event) -> None:
        match event:
            case ToolStarted():
                self._emit(replace(event, call_id=self._nested(event.call_id), parent_call_id=self._call_id))
            case ToolProgressed():
                self._emit(replace(event, call_id=self._nested(event.call_id)))
            case ToolFinished():
                nested = self._nested(event.call_id)
                self._emit(replace(event, item_id=-1, call_id=nested, parent_call_id=self._call_id))
            case Retrying():
                self._emit(
                    Notice(f"A delegated task retries in {event.seconds:.0f}s: {event.reason}", "warning")
                )
            case Notice():
                self._emit(event)

    def _nested(self, call_id: str) -> str:
        return f"{self._call_id}/{call_id}"
