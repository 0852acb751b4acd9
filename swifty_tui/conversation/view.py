"""The model's view of a conversation, folded from the log one entry at a time."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import takewhile
from typing import NamedTuple

from msgspec.structs import replace

from swifty_tui.conversation import entries
from swifty_tui.conversation.item import Item, as_text, first_state, is_prompt, message_of
from swifty_tui.conversation.meter import Meter
from swifty_tui.llm.interface import Message, ToolCall, ToolSpec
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
        self.tool_searches: tuple[int, ...] = ()  # the results that loaded those tools
        self.epoch = 0
        self.epoch_cause = ""  # empty once a request of this epoch has been answered
        self.cache_lost = False  # the very start of the request has changed since the last reply
        self.rounds = 0
        self.turns = 0
        self.first_prompt_id: int | None = None
        self.last_reply_id = -1
        self.last_sent: entries.Sent | None = None
        self.cache_used_at = 0.0  # by the last request or refresh
        self.snipped_tokens = 0  # taken out since the last summary
        self.refusals = 0  # replies in a row that were refusals
        self.breakpoints: dict[int, float] = {}  # when each item last ended a prefix that is still intact
        self.open_calls: tuple[ToolCall, ...] = ()
        self.summary_undone = False
        self._items: dict[int, Item] = {}
        self._live: list[Item] = []
        self._live_ids: set[int] = set()
        # For each summary, oldest first: its id, and what stood before its cut.
        self._summaries: tuple[tuple[int, tuple[Item, ...]], ...] = ()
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

    @property
    def pairs_are_whole(self) -> bool:
        """Whether every result follows its call, and every call that is not still open has its result."""
        waiting: set[str] = set()
        for item in self._live:
            if item.message.role == "tool":
                if item.message.call_id not in waiting:
                    return False
                waiting.remove(item.message.call_id)
            elif waiting:
                return False
            else:
                waiting = {call.id for call in item.message.calls}
        return waiting == {call.id for call in self.open_calls}

    def is_unanswered(self, item: Item) -> bool:
        return item.id > self.last_reply_id and not isinstance(item.entry, entries.Summary)

    def is_live(self, item_id: int) -> bool:
        return item_id in self._live_ids

    def copy(self) -> "View":
        twin = copy(self)
        twin._items, twin.breakpoints = dict(self._items), dict(self.breakpoints)
        twin._live, twin._live_ids = list(self._live), set(self._live_ids)
        return twin

    def apply(self, entry_id: int, entry: entries.Entry) -> None:
        match entry:
            case entries.UserMessage() | entries.Reply() | entries.Result():
                self._track(entry_id, entry)
                self._live.append(self._new_item(entry_id, entry))
                self._live_ids.add(entry_id)
            case entries.Rejection(counted=int(counted)):
                self.meter = self.meter.corrected(counted, entry.estimate, entry.window)
            case entries.Refresh() if self.last_sent and not self.epoch_cause:
                self._use_cache(self.last_sent.breakpoints, entry.sent_at)
            case _ if isinstance(entry, entries.Plan):
                before, epoch = self._live, self.epoch
                self._carry_out(entry_id, entry)
                intact = self._count_intact(before)
                kept = {item.id for item in self._live[:intact]}
                self.breakpoints = {i: at for i, at in self.breakpoints.items() if i in kept}
                if self.epoch != epoch:
                    keeps = isinstance(entry, entries.Rewrite | entries.Restore) and entry.keeps_reasoning
                    self._strip_reasoning(intact if keeps else 0)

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
                for item_id in plan.item_ids:
                    self._restore(self._items[item_id])
                self._start_epoch("an item was restored")

    def _count_intact(self, before: Sequence[Item]) -> int:
        """Counts the items at the start that a plan has left as they were."""
        pairs = zip(() if self.cache_lost else before, self._live, strict=False)
        return len(list(takewhile(lambda pair: pair[0].message == pair[1].message, pairs)))

    def _strip_reasoning(self, start: int) -> None:
        """Reasoning is signed against all that came before it, so a change voids all that follows."""
        void = [item for item in self._live[start:] if item.message.thinking]
        self._update(dataclasses.replace(item, message=replace(item.message, thinking=())) for item in void)
        if void:
            self.breakpoints = {i: at for i, at in self.breakpoints.items() if i < void[0].id}

    def _use_cache(self, breakpoints: Iterable[int], at: float) -> None:
        self.cache_used_at = at
        self.breakpoints.update(dict.fromkeys(breakpoints, at))

    def _track(self, entry_id: int, entry: entries.UserMessage | entries.Reply | entries.Result) -> None:
        if isinstance(entry, entries.Reply):
            self.rounds += 1
            self.last_reply_id, self.last_sent, self.open_calls = entry_id, entry.sent, entry.calls
            self.epoch_cause, self.cache_lost = "", False
            self.refusals = self.refusals + 1 if entry.refused else 0
            self._use_cache(entry.sent.breakpoints, entry.sent.at)
            if entry.usage:
                self.meter = self.meter.corrected(
                    entry.usage.prompt_tokens, entry.sent.estimate, entry.sent.window
                )
        elif isinstance(entry, entries.Result):
            calls = {call.id: call for call in self.open_calls}
            del calls[entry.call_id]
            self.open_calls = tuple(calls.values())
            if entry.facts.todos is not None:
                self.todos = entry.facts.todos
            if found := {spec.name: spec for spec in entry.facts.discovered}:
                self.discovered = {**self.discovered, **found}
                self.tool_searches += (entry_id,)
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
        changed = []
        for change in rewrite.replacements:
            item = self._items[change.item_id]
            pinned = item.pinned and change.state != "dropped"
            changed.append(
                dataclasses.replace(
                    item, message=change.message, state=change.state, reason=change.reason, pinned=pinned
                )
            )
        for fold in rewrite.folds:
            first = fold.item_ids[0]
            for item_id in fold.item_ids:
                message = Message("user", fold.text if item_id == first else "")
                changed.append(
                    dataclasses.replace(self._items[item_id], message=message, state="snipped", fold=first)
                )
        hidden = {item_id for fold in rewrite.folds for item_id in fold.item_ids[1:]}
        self._live = [item for item in self._live if item.id not in hidden]
        self._update(changed)
        if rewrite.state == "snipped":
            self.snipped_tokens += rewrite.effect.tokens_before - rewrite.effect.tokens_after
        if rewrite.trigger != "entry":
            self._start_epoch(f"content was {rewrite.state}")

    def _restore(self, item: Item) -> None:
        """Brings an item back, pinned. One whose call or result is not there comes back as a quotation."""
        message = message_of(item.entry)
        if not self.is_live(item.id) or item.message.role != message.role:
            quoted = f'<restored from="{item.speaker}">\n{as_text(message)}\n</restored>'
            folded = f"{item.message.text}\n" if self.is_live(item.id) and item.fold == item.id else ""
            message = Message("user", folded + quoted, message.images)
        if not self.is_live(item.id):
            marker = (
                item.fold if item.fold is not None and self.is_live(item.fold) else self._summaries[-1][0]
            )
            after = [other.id for other in self._live].index(marker) + 1
            self._live = [*self._live[:after], item, *self._live[after:]]
        state = first_state(item.entry)
        self._update([dataclasses.replace(item, message=message, state=state, pinned=True, reason="")])

    def _summarise(self, entry_id: int, summary: entries.Summary) -> None:
        cut = [item.id for item in self._live].index(summary.cut)
        before, tail = self._live[:cut], self._live[cut:]
        kept = [item for item in before if item.id == self.first_prompt_id]
        self._summaries += ((entry_id, tuple(before)),)
        self._live = [*kept, self._new_item(entry_id, summary), *tail]
        self._update([])
        self.summary_undone, self.snipped_tokens = False, 0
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
        covered = {item.id for item in before}
        self._live = [*before, *(item for item in tail if item.id not in covered)]
        del self._items[summary_id]
        # What was restored as a quotation takes its old form, beside its call or result.
        self._update(
            dataclasses.replace(item, pinned=self._items[item.id].pinned and not item.is_marker)
            for item in before
        )
        self.summary_undone = True
        self._start_epoch("a summary was undone")

    def _update(self, changed: Iterable[Item]) -> None:
        self._items.update({item.id: item for item in changed})
        self._live = [self._items[item.id] for item in self._live]
        self._live_ids = {item.id for item in self._live}
        self._tally, self._tallied = None, 0

    def _start_epoch(self, cause: str) -> None:
        self.epoch += 1
        self.epoch_cause = cause
