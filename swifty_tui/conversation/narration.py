"""The person's view of a conversation: the same events for an entry whether it is new or resumed."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from swifty_tui.base.text import first_line
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.item import Item, first_state
from swifty_tui.llm.interface import ToolCall
from swifty_tui.protocol import events
from swifty_tui.protocol.values import ItemMark
from swifty_tui.tools.arguments import shown_call
from swifty_tui.tools.builtin import label_call

TITLE_CHARS = 120


class Narrator:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._calls: dict[str, ToolCall] = {}

    def history(self, conversation: Conversation) -> tuple[events.Event, ...]:
        told = [event for line in conversation.timeline for event in self.tell(*line)]
        items = conversation.view.items.values()
        marks = [mark_of(item) for item in items if item.pinned or item.state != first_state(item.entry)]
        return (*told, events.ItemsMarked(tuple(marks))) if marks else tuple(told)

    def tell(self, entry_id: int, entry: entries.Entry) -> Iterator[events.Event]:
        match entry:
            case entries.UserMessage() if entry.origin != "note":
                text = entry.shown or entry.text
                yield events.MessageAdded(
                    entry_id,
                    text,
                    entry.origin,
                    entry.attachments,
                    entry.spill,
                    entry.command,
                    entry.exit_status,
                )
            case entries.Reply():
                self._calls.update((call.id, call) for call in entry.calls)
                yield events.ReplyFinished(entry_id, entry.text, entry.reasoning, entry.interrupted)
            case entries.Result():
                yield tool_finished(entry_id, entry, shown_call(self._calls[entry.call_id])[1], self._project)
            case entries.Rewrite() | entries.Summary() if entry.trigger not in ("entry", "refused"):
                yield from _compacted(entry_id, entry)
            case entries.SummaryEdit():
                yield events.SummaryEdited(entry.item_id, entry.summary)
            case entries.SummaryUndo():
                yield events.CompactionUndone(entry.item_id)


def title_of(entry: entries.Content, calls: Mapping[str, ToolCall], project: Path) -> str:
    """Names an item in one line, for a list."""
    match entry:
        case entries.Summary(summary=text):
            pass
        case entries.Result(name=name):
            text = f"{name} {label_call(name, shown_call(calls[entry.call_id])[1], project).subject}"
        case entries.Reply():
            text = entry.text.strip() or "calls " + ", ".join(call.name for call in entry.calls)
        case entries.UserMessage():
            text = entry.shown or entry.text.removeprefix("<system-reminder>\n")
    return first_line(text, TITLE_CHARS)


def mark_of(item: Item) -> ItemMark:
    return ItemMark(item.id, item.state, item.pinned, item.original_chars)


def tool_finished(
    item_id: int, result: entries.Result, arguments: dict[str, Any], project: Path
) -> events.ToolFinished:
    return events.ToolFinished(
        item_id=item_id,
        call_id=result.call_id,
        name=result.name,
        arguments=arguments,
        output=result.text,
        failed=result.failed,
        seconds=result.seconds,
        diff=result.facts.changed.diff if result.facts.changed else result.diff,
        confined=result.confined,
        exit_status=result.facts.exit_status,
        spill=result.spill,
        label=label_call(result.name, arguments, project),
    )


def _compacted(entry_id: int, entry: entries.Rewrite | entries.Summary) -> Iterator[events.Compacted]:
    assert entry.trigger != "entry" and entry.trigger != "refused"
    sizes = msgspec.structs.astuple(entry.effect)
    if isinstance(entry, entries.Summary):
        done = events.Compacted(entry.trigger, entry.method, True, *sizes)
        yield msgspec.structs.replace(done, summary=entry.summary, item_id=entry_id)
    elif entry.state != "dropped":
        yield events.Compacted(entry.trigger, "snip" if entry.state == "snipped" else "spill", True, *sizes)
