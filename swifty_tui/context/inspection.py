"""What the inspector lists: every part of the next request, and what summaries stand for."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from swifty_tui.base.text import first_line
from swifty_tui.context.context import Context
from swifty_tui.context.kernel import pinned_tokens
from swifty_tui.conversation.entries import Reply, Result, Summary
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ToolCall, ToolSpec
from swifty_tui.llm.tokens import FRAME_TOKENS, count_tokens, count_tool
from swifty_tui.protocol.events import ContextListed, ItemRead
from swifty_tui.protocol.values import ContextItem
from swifty_tui.tools.arguments import shown_call

INSTRUCTIONS_HEADING = "\n\n# Instructions from "
RESTORED_ID = -2  # the fixed parts count down from here; -1 is a call that is not in the log
TITLE_CHARS = 120


class _Part(NamedTuple):
    kind: Literal["system", "instructions", "tools", "note"]
    title: str
    text: str
    tokens: int


class Inspection:
    def __init__(self, context: Context, view: View, server_of: Callable[[str], str | None]) -> None:
        self._context = context
        self._view = view
        self._parts = dict(zip(itertools.count(RESTORED_ID - 1, -1), self._fixed_parts(server_of)))

    def listing(self) -> ContextListed:
        view = self._view
        ratio = view.pressure / sum(view.tally)
        rows = [
            ContextItem(part_id, part.kind, part.title, round(part.tokens * ratio), view.rounds)
            for part_id, part in self._parts.items()
        ]
        live = {item.id for item in view.live}
        summarised = [item for item in view.items.values() if item.id not in live]
        calls, restored = self._calls(), self._restored()
        for item in (*view.live, *summarised):
            tokens, state = (round(item.tokens * ratio), item.state) if item.id in live else (0, "summarised")
            age = view.rounds - item.round
            rows.append(
                ContextItem(item.id, _kind(item), _title(item, calls), tokens, age, state, item.pinned)
            )
            if restored and item is view.summary:
                share = round(restored.tokens * ratio)
                rows[-1] = replace(rows[-1], tokens=tokens - share)
                rows.append(ContextItem(RESTORED_ID, restored.kind, restored.title, share, age))
        return ContextListed(tuple(rows), pinned_tokens(view), self._context.budget.pin_tokens)

    def read(self, item_id: int) -> ItemRead:
        if part := self._restored() if item_id == RESTORED_ID else self._parts.get(item_id):
            return ItemRead(item_id, part.title, part.text)
        item = self._view.items.get(item_id)
        if not item:
            return ItemRead(item_id, "Not found", "This item is no longer part of the conversation.")
        title = _title(item, self._calls())
        if item.spill:
            return ItemRead(item_id, title, item.entry.text, item.spill.path)
        return ItemRead(
            item_id, title, item.entry.summary if isinstance(item.entry, Summary) else item.original
        )

    def _restored(self) -> _Part | None:
        """What code has put beside the summary. It is listed apart, since only the summary can be edited."""
        item = self._view.summary
        if not item or item.state != "live" or not isinstance(item.entry, Summary):
            return None
        text = item.entry.appendix
        return _Part("note", "Restored after the summary", text, count_tokens(text))

    def _calls(self) -> dict[str, ToolCall]:
        replies = (item.entry for item in self._view.items.values() if isinstance(item.entry, Reply))
        return {call.id: call for reply in replies for call in reply.calls}

    def _fixed_parts(self, server_of: Callable[[str], str | None]) -> Iterator[_Part]:
        system, *instructions = self._view.setup.system.split(INSTRUCTIONS_HEADING)
        yield _Part("system", "System prompt", system, count_tokens(system) + FRAME_TOKENS)
        for section in instructions:
            title, _, text = section.partition("\n")
            yield _Part("instructions", title, text.strip(), count_tokens(INSTRUCTIONS_HEADING + section))
        by_server: dict[str, list[ToolSpec]] = defaultdict(list)
        for spec in self._view.setup.tools:
            by_server[server_of(spec.name) or "built in"].append(spec)
        for server, specs in by_server.items():
            text = msgspec.json.format(msgspec.json.encode(specs)).decode()
            yield _Part("tools", f"{server} ({len(specs)})", text, sum(map(count_tool, specs)))


def _kind(item: Item) -> Literal["summary", "user", "note", "reply", "result"]:
    match item.entry:
        case Summary():
            return "summary"
        case Reply():
            return "reply"
        case Result():
            return "result"
    return "note" if item.speaker in ("note", "continuation") else "user"


def _title(item: Item, calls: dict[str, ToolCall]) -> str:
    match item.entry:
        case Summary(summary=text):
            pass
        case Result(name=name, call_id=call_id):
            _, arguments = shown_call(calls[call_id])
            words = [
                value for value in (arguments.get("file_path"), *arguments.values()) if isinstance(value, str)
            ]
            text = " ".join([name, *words[:1]])
        case Reply(text=text, calls=made):
            text = text.strip() or "calls " + ", ".join(call.name for call in made)
        case message:
            text = (message.shown or message.text).removeprefix("<system-reminder>")
    return first_line(text, TITLE_CHARS)
