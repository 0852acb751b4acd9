"""Runs a delegated task in a fresh context, and passes its steps, cost and changes up to its parent."""

import dataclasses
from collections.abc import Callable

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import Entry, Expense, FileChanged, Refresh, Reply, Result, UserMessage
from swifty_tui.conversation.narration import Narrator
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.limits import Continuations, StoppedError
from swifty_tui.prompts import prompt
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import (
    CommandStarted,
    Event,
    Notice,
    Retrying,
    ToolFinished,
    ToolProgressed,
    ToolStarted,
)


async def run_task(
    task: str,
    call_id: str,
    parent: Agent,
    model: ChosenModel,
    make_agent: Callable[[Context, FrontEnd], Agent],
    front_end: FrontEnd,
) -> str:
    """Returns the task's report."""
    above, limits = parent.context.conversation, parent.limits
    conversation = start_conversation(above.project, front_end.home, inside=above)
    relay = _Relay(front_end.emit, above, call_id)
    conversation.on_append = relay.entry
    context = Context(conversation, model, parent.context.settings, relay.event)
    agent = make_agent(context, dataclasses.replace(front_end, emit=relay.event))
    agent.compactor.begin_turn()
    try:
        context.add_message(UserMessage(f"{task}\n\n{prompt('delegated')}", "synthetic"))
        await agent.run_turn(limits.for_task(), Continuations(limits.max_continuations), _no_input)
    except StoppedError as error:
        raise ToolError(f"The task is unfinished. {error}") from error
    finally:
        agent.compactor.cancel_summary("The task ended.")
        agent.compactor.warmer.stop()
        conversation.log.close()
    return agent.answer


async def _no_input() -> bool:
    return False


class _Relay:
    """Shows a task's calls under the call that started it, and adds its cost and changes to the parent."""

    def __init__(self, emit: Emit, parent: Conversation, call_id: str) -> None:
        self._emit = emit
        self._parent = parent
        self._call_id = call_id
        self._narrator = Narrator(parent.project)

    def entry(self, entry_id: int, entry: Entry) -> None:
        if isinstance(entry, Reply | Expense | Refresh) and entry.cost:
            self._parent.append(Expense("delegated task", entry.cost))
        elif isinstance(entry, Result) and entry.facts.changed:
            self._parent.append(FileChanged(entry.facts.changed))
        for event in self._narrator.tell(entry_id, entry):
            self.event(event)

    def event(self, event: Event) -> None:
        match event:
            case ToolStarted():
                self._emit(replace(event, call_id=self._nested(event.call_id), parent_call_id=self._call_id))
            case ToolProgressed() | CommandStarted():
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
