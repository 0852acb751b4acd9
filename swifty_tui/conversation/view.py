"""The model's view of a conversation, folded from the log one entry at a time."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from swifty_tui.conversation import entries
from swifty_tui.conversation.item import Item, first_state, is_prompt, message_of
from swifty_tui.conversation.meter import Meter
from swifty_tui.llm.interface import ToolCall, ToolSpec
from swifty_tui.llm.tokens import FRAME_TOKENS, count_tokens, count_tool
from swifty_tui.protocol.values import Todo


class Tally(NamedTuple):
    """Estimated tokens by category."""

    system: int
    tools: int
    chat: int = 0
    results: int = 0


class View:
    """What the next request holds, and how it came to. Only `apply` changes it."""

    def __init__(self) -> None:
        self.setup = entries.Setup(model="", system="", tools=())
        self.meter = Meter()
        self.announced = entries.Announced()
        self.todos: tuple[Todo, ...] = ()
        self.discovered: Mapping[str, ToolSpec] = {}
        self.epoch = 0
        self.epoch_cause = ""  # empty once a request of this epoch has been answered
        self.cache_lost = False  # the very start of the request has changed since the last reply
        self.rounds = 0
        self.turns = 0
        self.first_prompt_id: int | None = None
        self.last_reply_id = -1
        self.last_sent: entries.Sent | None = None
        self.breakpoints: dict[int, float] = {}  # when each item last ended a prefix that is still intact
        self.open_calls: tuple[ToolCall, ...] = ()
        self.summary_undone = False
        self._items: dict[int, Item] = {}
        self._live: list[Item] = []
        # For each summary, oldest first: its id, and the ids of what stood before its cut.
        self._summaries: tuple[tuple[int, tuple[int, ...]], ...] = ()
        # Counting is lazy, so that a resume does not count what has long left the context.
        self._tally: Tally | None = None
        self._tallied = 0

    @property
    def live(self) -> Sequence[Item]:
        """What the next request holds, in order."""
        return self._live

    @property
    def items(self) -> Mapping[int, Item]:
        """Every item by id, including those that a summary covers."""
        return self._items

    @property
    def summary(self) -> Item | None:
        return self._items[self._summaries[-1][0]] if self._summaries else None

    @property
    def tally(self) -> Tally:
        system, tools, chat, results = self._tally or Tally(
            count_tokens(self.setup.system) + FRAME_TOKENS, sum(map(count_tool, self.setup.tools))
        )
        for item in self._live[self._tallied :]:
            if isinstance(item.entry, entries.Result):
                results += item.tokens
            else:
                chat += item.tokens
        self._tally, self._tallied = Tally(system, tools, chat, results), len(self._live)
        return self._tally

    @property
    def pressure(self) -> int:
        """The size of the next request in the provider's tokens. The gauge and every trigger read it."""
        return self.meter.read(sum(self.tally))

    @property
    def fixed_tokens(self) -> int:
        return self.meter.read(self.tally.system + self.tally.tools)

    def is_unanswered(self, item: Item) -> bool:
        return item.id > self.last_reply_id and not isinstance(item.entry, entries.Summary)

    def copy(self) -> "View":
        twin = copy(self)
        twin._items, twin._live, twin.breakpoints = (
            dict(self._items),
            list(self._live),
            dict(self.breakpoints),
        )
        return twin

    def apply(self, entry_id: int, entry: entries.Entry) -> None:
        match entry:
            case entries.UserMessage() | entries.Reply() | entries.Result():
                self._track(entry_id, entry)
                self._live.append(self._new_item(entry_id, entry))
            case entries.Rejection(counted=int(counted)):
                self.meter = self.meter.corrected(counted, entry.estimate)
            case _ if isinstance(entry, entries.Plan):
                before = self._live
                self._carry_out(entry_id, entry)
                self._forget_spoiled_breakpoints(before)

    def _carry_out(self, entry_id: int, plan: entries.Plan) -> None:
        match plan:
            case entries.Setup():
                self._set_up(plan)
            case entries.Rewrite():
                self._rewrite(plan)
            case entries.Summary():
                self._summarise(entry_id, plan)
            case entries.SummaryEdit():
                self._edit_summary(plan)
            case entries.SummaryUndo():
                self._undo_summary()
            case entries.Pin():
                self._update(dataclasses.replace(self._items[i], pinned=plan.pinned) for i in plan.item_ids)
            case entries.Restore():
                self._update(_restored(self._items[i]) for i in plan.item_ids)
                self._start_epoch("an item was restored")

    def _forget_spoiled_breakpoints(self, before: Sequence[Item]) -> None:
        pairs = zip(() if self.cache_lost else before, self._live, strict=False)
        intact = [old.id for old, _ in takewhile(lambda pair: pair[0].message == pair[1].message, pairs)]
        self.breakpoints = {i: self.breakpoints[i] for i in intact if i in self.breakpoints}

    def _track(self, entry_id: int, entry: entries.UserMessage | entries.Reply | entries.Result) -> None:
        if isinstance(entry, entries.Reply):
            self.rounds += 1
            self.last_reply_id, self.last_sent, self.open_calls = entry_id, entry.sent, entry.calls
            self.epoch_cause, self.cache_lost = "", False
            self.breakpoints.update(dict.fromkeys(entry.sent.breakpoints, entry.sent.at))
            if entry.usage:
                self.meter = self.meter.corrected(entry.usage.prompt_tokens, entry.sent.estimate)
        elif isinstance(entry, entries.Result):
            calls = {call.id: call for call in self.open_calls}
            del calls[entry.call_id]
            self.open_calls = tuple(calls.values())
            if entry.facts.todos is not None:
                self.todos = entry.facts.todos
            if found := {spec.name: spec for spec in entry.facts.discovered}:
                self.discovered = {**self.discovered, **found}
        elif is_prompt(entry):
            self.turns += 1
            self.first_prompt_id = self.first_prompt_id or entry_id
        else:
            self.announced = entry.announced or self.announced

    def _new_item(self, entry_id: int, entry: entries.Content) -> Item:
        item = Item(entry_id, entry, message_of(entry), self.rounds, self.turns, first_state(entry))
        self._items[entry_id] = item
        return item

    def _set_up(self, setup: entries.Setup) -> None:
        old, self.setup, self.cache_lost = self.setup, setup, True
        if setup.model != old.model:
            self.meter = Meter()
            self._start_epoch("the model changed")
        elif setup.system != old.system:
            self._start_epoch("the instructions changed")
        else:
            self._start_epoch("the model changed" if setup.tools == old.tools else "the tools changed")

    def _rewrite(self, rewrite: entries.Rewrite) -> None:
        self._update(
            dataclasses.replace(self._items[change.item_id], message=change.message, state=change.state)
            for change in rewrite.replacements
        )
        if rewrite.trigger != "entry":
            self._start_epoch(f"content was {rewrite.replacements[0].state}")

    def _summarise(self, entry_id: int, summary: entries.Summary) -> None:
        cut = [item.id for item in self._live].index(summary.cut)
        before, tail = self._live[:cut], self._live[cut:]
        kept = [item for item in before if item.id == self.first_prompt_id]
        self._summaries += ((entry_id, tuple(item.id for item in before)),)
        self._live = [*kept, self._new_item(entry_id, summary), *tail]
        self.summary_undone = False
        self._start_epoch("the conversation was summarised")

    def _edit_summary(self, edit: entries.SummaryEdit) -> None:
        item = self._items[edit.item_id]
        assert isinstance(item.entry, entries.Summary)
        entry = replace(item.entry, summary=edit.summary)
        self._update([dataclasses.replace(item, entry=entry, message=message_of(entry), state="live")])
        self._start_epoch("the summary was edited")

    def _undo_summary(self) -> None:
        (summary_id, before), self._summaries = self._summaries[-1], self._summaries[:-1]
        tail = self._live[[item.id for item in self._live].index(summary_id) + 1 :]
        self._live = [*(self._items[i] for i in before), *tail]
        del self._items[summary_id]
        self.summary_undone = True
        self._start_epoch("a summary was undone")

    def _update(self, changed: Iterable[Item]) -> None:
        self._items.update({item.id: item for item in changed})
        self._live = [self._items[item.id] for item in self._live]
        self._tally, self._tallied = None, 0

    def _start_epoch(self, cause: str) -> None:
        self.epoch += 1
        self.epoch_cause = cause
        # A thinking block is signed against all that came before it.
        self._update(
            dataclasses.replace(item, message=replace(item.message, thinking=()))
            for item in self._live
            if item.message.thinking
        )


def _restored(item: Item) -> Item:
    return dataclasses.replace(
        item, message=message_of(item.entry), state=first_state(item.entry), pinned=True
    )
