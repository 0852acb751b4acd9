"""Translates the engine's events into `session/update` notifications."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from acp import schema

from swifty_tui.base.text import first_line, format_bytes, format_tokens
from swifty_tui.cli.acp.calls import Calls, new_id, text_block
from swifty_tui.cli.acp.prompts import available_commands
from swifty_tui.protocol import events
from swifty_tui.protocol.values import Gauge, Spill, Todo

COMPACTIONS = {
    "snip": "Snipped old output",
    "spill": "Moved large output to files",
    "summary": "Summarised the conversation",
    "digest": "Replaced the older conversation with a digest",
}
# What Markdown would take for a link, an image, HTML, code or emphasis.
MARKUP = re.compile(r"[\\\[<*~`]|(?<![^\W_])_|_(?![^\W_])")


class Updates:
    def __init__(self, calls: Calls, has_notices: bool) -> None:
        self._calls = calls
        self._has_notices = has_notices
        self._message_id, self._aside_id = new_id(), new_id()
        self._streamed = False
        self._latest: dict[type, Any] = {schema.AgentPlanUpdate: _plan(())}

    def history(self, told: Iterable[events.Event]) -> Iterator[Any]:
        """Yields a conversation so far. Notices are not part of it."""
        for event in told:
            match event:
                case events.MessageAdded(origin="user" | "shell"):
                    yield schema.UserMessageChunk(content=text_block(event.text), message_id=new_id())
                case events.ReplyFinished():
                    yield from self._whole_reply(event)
                case events.ToolFinished():
                    yield from self._calls.finish(event)

    def live(self, event: events.Event) -> list[Any]:
        updates = self._of_a_reply(event) or self._of_a_call(event) or self._of_the_session(event)
        if text := _notice_for(event):
            updates.append(self.notice(text, event.level if isinstance(event, events.Notice) else "info"))
        return updates

    def notice(self, text: str, level: Literal["info", "warning", "error"] = "info") -> Any:
        """Returns a notice, or for an editor that has none, a quotation in the chat."""
        if self._has_notices:
            title, _, description = text.partition("\n")
            return schema.SessionUpdateNotice(severity=level, title=title, description=description or None)
        quoted = "  \n".join(f"> {line}" for line in _plain(text).splitlines())
        return schema.AgentMessageChunk(content=text_block(f"\n\n{quoted}\n\n"), message_id=new_id())

    def if_changed(self, update: Any) -> list[Any]:
        changed, self._latest[type(update)] = self._latest.get(type(update)) != update, update
        return [update] if changed else []

    def _of_a_reply(self, event: events.Event) -> list[Any]:
        match event:
            case events.ReplyStarted():
                self._message_id, self._streamed = new_id(), False
            case events.AsideStreamed():
                return [schema.AgentMessageChunk(content=text_block(event.text), message_id=self._aside_id)]
            case events.AsideAnswered():
                self._aside_id = new_id()
            case events.TextStreamed():
                self._streamed = True
                return [schema.AgentMessageChunk(content=text_block(event.text), message_id=self._message_id)]
            case events.ReasoningStreamed():
                self._streamed = True
                thought_id = f"{self._message_id}-thought"
                return [schema.AgentThoughtChunk(content=text_block(event.text), message_id=thought_id)]
            case events.ReplyFinished() | events.ReplyDiscarded():
                streamed, self._streamed, self._message_id = self._streamed, False, new_id()
                if isinstance(event, events.ReplyFinished) and not streamed:
                    return self._whole_reply(event)
                if isinstance(event, events.ReplyDiscarded) and streamed:
                    return [self.notice("The unfinished reply above was discarded.", "warning")]
        return []

    def _whole_reply(self, reply: events.ReplyFinished) -> list[Any]:
        parts = ((schema.AgentThoughtChunk, reply.reasoning), (schema.AgentMessageChunk, reply.text))
        return [chunk(content=text_block(text), message_id=new_id()) for chunk, text in parts if text]

    def _of_a_call(self, event: events.Event) -> list[Any]:
        match event:
            case events.ToolStarted():
                return [self._calls.start(event)]
            case events.CommandStarted():
                return self._calls.progress(event.call_id)
            case events.ToolProgressed():
                return self._calls.progress(event.call_id, event.tail)
            case events.ToolFinished():
                return self._calls.finish(event)
            case events.TurnFinished():
                return self._calls.abandon()
            case events.DiffShown() if event.files:
                diffs, locations = self._calls.diffs("".join(file.diff for file in event.files))
                title = f"Changed: {', '.join(file.path for file in event.files)}"
                return [
                    schema.ToolCallStart(
                        tool_call_id=new_id(),
                        title=first_line(title, 200),
                        kind="edit",
                        status="completed",
                        content=diffs,
                        locations=locations,
                    )
                ]
        return []

    def _of_the_session(self, event: events.Event) -> list[Any]:
        match event:
            case events.TodosChanged():
                return self.if_changed(_plan(event.todos))
            case events.GaugeChanged():
                return self.if_changed(_usage(event.gauge))
            case events.SlashCommandsChanged():
                return self.if_changed(available_commands(event.commands))
            case events.StatusChanged() if event.status.name:
                return self.if_changed(schema.SessionInfoUpdate(title=event.status.name))
        return []


def _plain(text: str) -> str:
    """Escapes a notice for Markdown, since it may quote a server, a command or a path."""
    return MARKUP.sub(r"\\\g<0>", text)


def _notice_for(event: events.Event) -> str:
    match event:
        case events.Notice() | events.AsideAnswered(failed=True):
            return event.text.strip()
        case events.Retrying():
            return f"{event.reason} Attempt {event.attempt} of {event.max_attempts} in {event.seconds:.0f}s."
        case events.ToolFinished(spill=Spill() as spill) | events.MessageAdded(spill=Spill() as spill):
            return f"Saved {format_bytes(spill.original_bytes)} to a file. The model has a part of it."
        case events.Compacted(committed=True):
            before, after = format_tokens(event.tokens_before), format_tokens(event.tokens_after)
            return f"{COMPACTIONS[event.method]}: from {before} to {after} tokens."
        case events.Compacted() | events.CompactionFailed():
            return f"Not compacted. {event.reason}"
        case events.JobEnded(job=job):
            return (
                f"Job {job.job_id} ({first_line(job.command, 80)}) ended with exit status {job.exit_status}."
            )
        case events.DiffShown(files=()):
            return "This conversation has changed no file."
        case events.MessageAdded(origin="continuation"):
            return f"Swifty told the model to go on: {first_line(event.text, 200)}"
        case events.PromptReturned():
            return f"This was not sent: {first_line(event.text, 200)}"
        case events.ReplyLost():
            return "The reply above could not be saved, so the model will not see it."
        case events.TurnFinished(outcome="stopped"):
            return event.reason
    return ""


def _plan(todos: Iterable[Todo]) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=todo.text, priority="medium", status="completed" if todo.status == "done" else todo.status
        )
        for todo in todos
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _usage(gauge: Gauge) -> schema.UsageUpdate:
    cost = None if gauge.cost is None else schema.Cost(amount=gauge.cost, currency="USD")
    return schema.UsageUpdate(used=gauge.pressure, size=gauge.window, cost=cost)
