"""One conversation: its log, and the state that follows from it."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.conversation.entries import (
    Entry,
    Expense,
    FileChanged,
    Header,
    Rejection,
    Reply,
    Result,
    Rewind,
)
from swifty_tui.conversation.log import Log, StorageError
from swifty_tui.conversation.outputs import Outputs, safe_name
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import ToolCall
from swifty_tui.tools.interface import FileChange


class Ledger:
    """What a conversation has cost and which files it has changed. A rewind takes none of this back."""

    def __init__(self) -> None:
        self.headers: list[Header] = []
        self.cost: float | None = None
        self.prompt_tokens = 0
        self.cached_tokens = 0
        self.request_sizes: list[int] = []
        self.last_cache_miss = ""
        self.learned_windows: dict[tuple[str, int], int] = {}  # by model and assumed window
        self.file_changes: list[tuple[int, FileChange]] = []
        self._call_ids: set[str] = set()

    def apply(self, entry_id: int, entry: Entry) -> None:
        match entry:
            case Reply():
                self._count(entry)
            case Result() if entry.facts.changed:
                self.file_changes.append((entry_id, entry.facts.changed))
            case FileChanged():
                self.file_changes.append((entry_id, entry.change))
            case Expense():
                self._spend(entry.cost)
            case Rejection():
                self.learned_windows[entry.model, entry.assumed_window] = entry.window
            case Header():
                self.headers.append(entry)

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

    def _count(self, reply: Reply) -> None:
        self._call_ids.update(safe_name(call.id) for call in reply.calls)
        self._spend(reply.cost)
        self.request_sizes.append(reply.usage.prompt_tokens if reply.usage else reply.sent.estimate)
        self.last_cache_miss = reply.cache_miss or self.last_cache_miss
        if reply.usage:
            self.prompt_tokens += reply.usage.prompt_tokens
            self.cached_tokens += reply.usage.cached_tokens or 0

    def _spend(self, cost: float | None) -> None:
        if cost is not None:
            self.cost = (self.cost or 0.0) + cost


class Conversation:
    def __init__(
        self, project: Path, log: Log, outputs: Outputs, clock: Callable[[], float] = time.time
    ) -> None:
        self.project = project  # where it is open now, which need not be where it began
        self.log = log
        self.outputs = outputs
        self.clock = clock
        self.view = View()
        self.ledger = Ledger()
        self.timeline: list[tuple[int, Entry]] = []  # the entries that no rewind has set aside
        self.next_id = 0
        self.just_copied = False
        self.on_append: Callable[[int, Entry], None] | None = None

    @property
    def id(self) -> str:
        return self.ledger.headers[-1].conversation_id

    @property
    def output_folders(self) -> tuple[Path, ...]:
        """The folders of its saved outputs: its own, and those of conversations that it was copied from."""
        return tuple(self.outputs.folder.with_name(header.conversation_id) for header in self.ledger.headers)

    def load(self) -> None:
        for entry in self.log.load():
            try:
                self._apply(entry)
            except (LookupError, ValueError) as error:
                where = f"{self.log.shown_path}, line {self.next_id + 1}"
                raise StorageError(f"{where}, is damaged: it refers to a line that is missing.") from error

    def append(self, entry: Entry, sync: bool = False) -> int:
        """Logs an entry, applies it and returns its id. If the write fails, nothing has changed."""
        entry_id, entry = self.next_id, replace(entry, at=self.clock())
        self.log.append(entry, sync)
        self._apply(entry)
        if self.on_append:
            self.on_append(entry_id, entry)
        return entry_id

    def _apply(self, entry: Entry) -> None:
        self.ledger.apply(self.next_id, entry)
        if isinstance(entry, Rewind):
            self.timeline = [line for line in self.timeline if line[0] < entry.to]
            self.view = View()
            for line in self.timeline:
                self.view.apply(*line)
        else:
            self.timeline.append((self.next_id, entry))
            self.view.apply(self.next_id, entry)
        self.next_id += 1
