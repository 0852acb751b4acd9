"""What the gauge and the inspector show of the next request."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from swifty_tui.context.context import Context
from swifty_tui.context.kernel import pinned_tokens
from swifty_tui.context.snip.verdicts import Verdicts
from swifty_tui.context.warmer import keeps_warm_until
from swifty_tui.conversation.entries import Reply, Result, Summary
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.narration import title_of
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ToolCall, ToolSpec
from swifty_tui.llm.tokens import FRAME_TOKENS, count_tokens, count_tool
from swifty_tui.protocol.events import ContextListed, ItemRead
from swifty_tui.protocol.values import ContextItem, Gauge, ItemState

RESTORED_ID = -2  # the fixed parts count down from here; -1 is a call that is not in the log
HISTORY_POINTS = 64


class _Part(NamedTuple):
    kind: Literal["system", "instructions", "tools", "note"]
    title: str
    text: str
    tokens: int


def read_gauge(context: Context, view: View) -> Gauge:
    budget, info, ledger = context.budget, context.model.info, context.conversation.ledger
    pressure, tally = view.pressure, view.tally
    shares = [tokens * pressure // sum(tally) for tokens in tally]
    shares[shares.index(max(shares))] += pressure - sum(shares)
    sizes = ledger.request_sizes
    stride = len(sizes) // HISTORY_POINTS + 1
    # What the provider has just counted, with the reply to it, is as good as measured.
    counted = view.last_sent and view.last_sent.estimate == view.meter.estimate
    measured = counted and not view.epoch_cause and view.live[-1].id == view.last_reply_id
    return Gauge(
        pressure,
        not measured,
        shares[0],
        shares[1],
        shares[2],
        shares[3],
        window=budget.window,
        snip_line=budget.snip_line,
        summary_line=budget.summary_line,
        force_line=budget.force_line,
        history=(*sizes[::stride][-HISTORY_POINTS + 1 :], pressure),
        cache_hit_rate=ledger.cached_tokens / ledger.prompt_tokens if ledger.prompt_tokens else None,
        cache_warm_until=context.cache.warm_until,
        last_cache_miss=ledger.last_cache_miss,
        cold_cost=info.dollars(pressure * info.cache_write_price, pressure),
        cost=ledger.cost,
        saved_by_snips=ledger.saved_by_snips if info.input_price else None,
        keeps_warm_until=keeps_warm_until(context),
        refresh_cost=ledger.refresh_cost or None,
    )


class Inspection:
    def __init__(
        self, context: Context, view: View, server_of: Callable[[str], str | None], files: Mapping[str, str]
    ) -> None:
        """`files` has the instruction files' sections of the system prompt, by path."""
        self._context = context
        self._view = view
        self._parts = dict(zip(itertools.count(RESTORED_ID - 1, -1), self._fixed_parts(server_of, files)))

    def listing(self) -> ContextListed:
        view = self._view
        ratio = view.pressure / sum(view.tally)
        rows = [
            ContextItem(part_id, part.kind, part.title, round(part.tokens * ratio), view.rounds)
            for part_id, part in self._parts.items()
        ]
        gone = [item for item in view.items.values() if not view.is_live(item.id)]
        calls, restored, project = self._calls(), self._restored(), self._context.conversation.project
        verdicts = self._context.snipper.verdicts(self._context.budget)
        for item in (*view.live, *gone):
            tokens = round(item.tokens * ratio) if view.is_live(item.id) else 0
            present = view.is_live(item.id) or (item.fold is not None and view.is_live(item.fold))
            state = item.state if present else "summarised"
            age, reason = view.rounds - item.round, _reason(item, state, verdicts)
            rows.append(
                ContextItem(
                    item.id,
                    _kind(item),
                    title_of(item.entry, calls, project),
                    tokens,
                    age,
                    state,
                    item.pinned,
                    reason,
                )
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
        title = title_of(item.entry, self._calls(), self._context.conversation.project)
        if item.spill:
            return ItemRead(item_id, title, item.entry.text, item.spill.path)
        return ItemRead(
            item_id, title, item.entry.summary if isinstance(item.entry, Summary) else item.original
        )

    def _restored(self) -> _Part | None:
        """The part of the restoring message that comes from the log. Only the rest can be edited."""
        item = self._view.summary
        if not item or item.state != "live" or not isinstance(item.entry, Summary):
            return None
        text = item.entry.appendix
        return _Part("note", "Restored after the summary", text, count_tokens(text))

    def _calls(self) -> dict[str, ToolCall]:
        replies = (item.entry for item in self._view.items.values() if isinstance(item.entry, Reply))
        return {call.id: call for reply in replies for call in reply.calls}

    def _fixed_parts(
        self, server_of: Callable[[str], str | None], files: Mapping[str, str]
    ) -> Iterator[_Part]:
        system = self._view.setup.system.removesuffix("".join(files.values()))
        yield _Part("system", "System prompt", system, count_tokens(system) + FRAME_TOKENS)
        for path, section in files.items():
            yield _Part("instructions", path, section.strip(), count_tokens(section))
        by_server: dict[str, list[ToolSpec]] = defaultdict(list)
        for spec in self._view.setup.tools:
            by_server[server_of(spec.name) or "built in"].append(spec)
        for server, specs in by_server.items():
            text = msgspec.json.format(msgspec.json.encode(specs)).decode()
            yield _Part("tools", f"{server} ({len(specs)})", text, sum(map(count_tool, specs)))


def _reason(item: Item, state: ItemState, verdicts: Verdicts) -> str:
    """Says why an item is kept, or was taken out."""
    if item.pinned:
        return "Pinned"
    if state == "summarised":
        return "A summary stands for it"
    if state == "snipped" and item.fold is not None:
        return "Its round went unused, and was folded into one line"
    if item.is_marker or item.reason:
        return item.reason or "Taken out"
    if reason := verdicts.reasons.get(item.id):
        return f"Stale, and goes with the next snip. {reason}" if item.id in verdicts.stale else reason
    return "Too large to send whole" if state == "spilled" else "Words stay until a summary covers them"


def _kind(item: Item) -> Literal["summary", "user", "note", "reply", "result"]:
    match item.entry:
        case Summary():
            return "summary"
        case Reply():
            return "reply"
        case Result():
            return "result"
    return "note" if item.speaker in ("note", "continuation") else "user"
