"""What a rewind does not take back: costs, changed files, settings, and what was learned about models."""

import secrets
from typing import NamedTuple

from msgspec.structs import replace

from swifty_tui.conversation import entries
from swifty_tui.conversation.item import is_prompt
from swifty_tui.conversation.outputs import safe_name
from swifty_tui.llm.interface import ToolCall
from swifty_tui.tools.interface import FileChange

SMALLEST_WINDOW = 4_000

FileRecord = FileChange | entries.Checkpoint | entries.RewindStarted


class _LearnedWindow(NamedTuple):
    window: int
    stated: bool
    turn: int
    times: int  # in how many turns it was learned


class Ledger:
    def __init__(self) -> None:
        self.headers: list[entries.Header] = []
        self.name = ""
        self.settings: entries.Settings | None = None
        self.cost: float | None = None
        self.refresh_cost = 0.0
        self.saved_by_snips = 0.0
        self.prompt_tokens = 0  # of the requests whose cached tokens were reported
        self.cached_tokens = 0
        self.request_sizes: list[int] = []
        self.last_cache_miss = ""
        self.file_history: list[tuple[int, FileRecord]] = []
        self.rewinds: list[tuple[int, entries.RewindStarted | entries.Rewind | entries.RewindUndo]] = []
        self._turns = 0
        self._windows: dict[tuple[str, int], _LearnedWindow] = {}  # by model and configured window
        self._call_ids: set[str] = set()

    def apply(self, entry_id: int, entry: entries.Entry) -> None:
        self._note_files(entry_id, entry)
        match entry:
            case entries.Reply():
                self._count(entry)
            case entries.UserMessage() if is_prompt(entry):
                self._turns += 1
            case entries.Expense():
                self._spend(entry.cost)
            case entries.Refresh():
                self._spend(entry.cost)
                self.refresh_cost += entry.cost or 0.0
            case entries.Rejection():
                self._learn(entry)
            case entries.Header():
                self.headers.append(entry)
            case entries.Named():
                self.name = entry.name
            case entries.Settings():
                self.settings = entry

    def window(self, model: str, configured: int, smallest_useful: int) -> int:
        """Returns the window to work with. A guess holds for one turn, and longer each time it is made.

        A window that is too small to work in never holds beyond its turn, so the next message tries again.
        """
        if not (learned := self._windows.get((model, configured))):
            return configured
        age = self._turns - learned.turn
        lasts = learned.stated or age < 4 ** (learned.times - 1)
        holds = age == 0 or (lasts and learned.window >= smallest_useful)
        return min(learned.window, configured) if holds else configured

    def with_unique_ids(self, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
        """Gives a new id to each call that has none or repeats one, which some servers would reject."""
        unique: dict[str, ToolCall] = {}
        for call in calls:
            name = safe_name(call.id)
            if not name or name in self._call_ids or name in unique:
                name = f"call_{secrets.token_hex(8)}"
                call = replace(call, id=name)
            unique[name] = call
        return tuple(unique.values())

    def _note_files(self, entry_id: int, entry: entries.Entry) -> None:
        match entry:
            case entries.Result() if entry.facts.changed:
                self.file_history.append((entry_id, entry.facts.changed))
            case entries.FileChanged():
                self.file_history.append((entry_id, entry.change))
            case entries.Checkpoint() | entries.RewindStarted():
                self.file_history.append((entry_id, entry))
        if isinstance(entry, entries.RewindStarted | entries.Rewind | entries.RewindUndo):
            self.rewinds.append((entry_id, entry))

    def _learn(self, rejection: entries.Rejection) -> None:
        key = rejection.model, rejection.assumed_window
        earlier = self._windows.get(key)
        times = earlier.times + (earlier.turn != self._turns) if earlier else 1
        stated = rejection.stated and rejection.window >= SMALLEST_WINDOW
        self._windows[key] = _LearnedWindow(rejection.window, stated, self._turns, times)

    def _count(self, reply: entries.Reply) -> None:
        self._call_ids.update(safe_name(call.id) for call in reply.calls)
        self._spend(reply.cost)
        self.saved_by_snips += reply.saved
        self.request_sizes.append(reply.usage.prompt_tokens if reply.usage else reply.sent.estimate)
        self.last_cache_miss = reply.cache_miss or self.last_cache_miss
        if reply.usage and reply.usage.cached_tokens is not None:
            self.prompt_tokens += reply.usage.prompt_tokens
            self.cached_tokens += min(reply.usage.cached_tokens, reply.usage.prompt_tokens)

    def _spend(self, cost: float | None) -> None:
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost
