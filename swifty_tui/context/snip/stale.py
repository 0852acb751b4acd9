"""Sorts the context into what is protected, what is stale, and the current documents."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from swifty_tui.context.budget import MARKER_WORTH_CHARS, PROTECTED_ROUNDS, RECENT_TOKENS, Budget
from swifty_tui.conversation.entries import Reply, Result
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.reads import covers, is_whole_write
from swifty_tui.conversation.view import View
from swifty_tui.tools.builtin import traits_of

OLD_TURNS = 10
OLD_CHARS = 2_000
LEFT_ALONE_ROUNDS = 30


class Snippable(NamedTuple):
    """Both are oldest first."""

    stale: dict[int, int]  # item id to the round from which it has been dead weight
    documents: list[int]


def find_snippable(view: View, budget: Budget) -> Snippable:
    found = Snippable({}, [])
    uses, recency = _Uses(view), _Recency(view, budget)
    for item in filter(_worth_a_marker, view.live):
        if (unprotected := recency.unprotected_since(uses.last_use(item))) is None:
            continue
        if (stale := uses.stale_since(item)) is None:
            found.documents.append(item.id)
        else:
            found.stale[item.id] = max(stale, unprotected)
    return found


class _Recency:
    """Protects the last rounds and the last tokens, together up to a share of the window."""

    def __init__(self, view: View, budget: Budget) -> None:
        self._view = view
        self._cap = budget.protected_tokens / view.meter.ratio
        self._ends = list(accumulate(item.tokens for item in view.live))
        self._end_of = {item.id: end for item, end in zip(view.live, self._ends, strict=True)}

    def unprotected_since(self, item: Item) -> int | None:
        """The round from which it could be snipped, if that has come."""
        view, end = self._view, self._end_of[item.id]
        aged = max(item.round + PROTECTED_ROUNDS, self._round_at(end + RECENT_TOKENS))
        since = min(aged, self._round_at(end - item.tokens + self._cap))
        return since if since <= view.rounds and not view.is_unanswered(item) else None

    def _round_at(self, tokens: float) -> int:
        """When the context grew past this size; a future round if it has not."""
        index = bisect_right(self._ends, tokens)
        return self._view.live[index].round if index < len(self._ends) else self._view.rounds + 1


def _worth_a_marker(item: Item) -> bool:
    if item.pinned or item.is_marker or item.facts.skill:
        return False
    if isinstance(item.entry, Reply):
        calls = item.message.calls
        return any(
            traits_of(call.name).written and len(call.arguments) >= MARKER_WORTH_CHARS for call in calls
        )
    if isinstance(item.entry, Result):
        return not item.entry.from_user and (
            len(item.message.text) >= MARKER_WORTH_CHARS or bool(item.message.images)
        )
    return item.facts.document and len(item.message.text) >= MARKER_WORTH_CHARS


class _Uses:
    """What happened later to each file, read and command."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.by_path: dict[str, list[Item]] = defaultdict(list)
        self.changes: dict[str, Item] = {}
        self.pointers: dict[int, Item] = {}
        self.commands: dict[str, str] = {}
        self.latest_runs: dict[str, Item] = {}
        self.turn_starts: dict[int, int] = {}
        for item in view.live:
            self.turn_starts.setdefault(item.turn, item.round)
            entry = item.entry
            if touched := item.facts.read or item.facts.changed:
                self.by_path[touched.path].append(item)
            if item.facts.changed:
                self.changes[item.message.call_id] = item
            if isinstance(entry, Reply):
                self.commands.update((call.id, call.arguments) for call in entry.calls)
            elif isinstance(entry, Result) and entry.points_to is not None:
                self.pointers[entry.points_to] = item
            elif isinstance(entry, Result):
                self.latest_runs[self.commands[entry.call_id]] = item

    def last_use(self, item: Item) -> Item:
        """A re-read that was answered with a pointer makes the first read young again."""
        return self.pointers.get(item.id, item)

    def stale_since(self, item: Item) -> int | None:
        if isinstance(item.entry, Reply):
            changes = [self.changes.get(call.id) for call in item.entry.calls]
            rounds = [self._outdated(change) if change else item.round for change in changes]
            reason = None if None in rounds else max(filter(None, rounds))
        else:
            reason = self._outdated(item) if item.facts.read else self._consumed(item)
        reasons = [self._aged(item), reason]
        return min((since for since in reasons if since is not None), default=None)

    def _aged(self, item: Item) -> int | None:
        old_in_turn = self.last_use(item).turn + OLD_TURNS + 1
        if (len(item.message.text) > OLD_CHARS or item.message.calls) and self.view.turns >= old_in_turn:
            return self.turn_starts.get(old_in_turn, self.view.rounds)
        return None

    def _outdated(self, item: Item) -> int | None:
        """For a read, or for a change: while the file is worked on, that is part of how it now reads."""
        read, touched = item.facts.read, item.facts.read or item.facts.changed
        assert touched
        since = [other for other in self.by_path[touched.path] if other.id >= item.id]
        for other in since[1:]:
            again = other.facts.read if other.state == "live" else None
            if is_whole_write(other) or (again and (covers(again, read) if read else again.whole)):
                return other.round
        if any(other.facts.changed for other in since):
            abandoned = max(since[-1].round, self.last_use(item).round)
            abandoned += PROTECTED_ROUNDS if is_whole_write(item) else LEFT_ALONE_ROUNDS
            return abandoned if abandoned <= self.view.rounds else None
        return None

    def _consumed(self, item: Item) -> int | None:
        if item.facts.document:
            return None
        entry = item.entry
        if isinstance(entry, Result) and entry.failed and traits_of(entry.name).kind == "execute":
            latest = self.latest_runs[self.commands[entry.call_id]]
            return None if latest is item else latest.round
        return item.round
