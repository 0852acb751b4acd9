"""One conversation: its log, and the state that follows from it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from swifty_tui.conversation.entries import Content, Entry, Plan, Result, Rewind, RewindUndo
from swifty_tui.conversation.ledger import Ledger
from swifty_tui.conversation.log import DamagedError, Log, StorageError
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.view import View

Timeline = list[tuple[int, Entry]]
# What the fold raises for an entry that does not fit those before it.
MISFIT = (LookupError, ValueError, AssertionError)


class Branch(NamedTuple):
    """Entries that are set aside. `RewindUndo(rewind_id)` reopens them."""

    rewind_id: int
    at: float
    entries: Timeline  # those that the open branch lacks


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
        self.timeline: Timeline = []  # the entries that no rewind has set aside
        self.next_id = 0
        self.just_copied = False  # because another Swifty has it open
        self.damage = ""  # for the user, if this is what could be read of a damaged log
        self.on_append: Callable[[int, Entry], None] | None = None
        self._left: dict[int, tuple[float, Timeline]] = {}  # by rewind: its time, and the timeline before it

    @property
    def id(self) -> str:
        return self.ledger.headers[-1].conversation_id

    @property
    def output_folders(self) -> tuple[Path, ...]:
        """The folders of its saved outputs: its own, and those of conversations that it was copied from."""
        return tuple(self.outputs.folder.with_name(header.conversation_id) for header in self.ledger.headers)

    def load(self) -> None:
        logged = list(self.log.load())
        # Replaying the log again for each of its rewinds would be slow, so the views they lead to are kept.
        returned_to = {entry.to for entry in logged if isinstance(entry, Rewind)}
        returned_to |= {entry.rewind_id for entry in logged if isinstance(entry, RewindUndo)}
        views: dict[int, View] = {}
        for entry in logged:
            if self.next_id in returned_to and self.timeline:
                views[self.timeline[-1][0]] = self.view.copy()
            try:
                self.apply(entry, views)
            except MISFIT as error:
                raise DamagedError(f"{self.log.shown_path}, line {self.next_id + 1}, is damaged.") from error

    def append(self, entry: Entry, sync: bool = False) -> int:
        """Logs an entry, applies it and returns its id. If that fails, nothing has changed."""
        entry_id, entry = self.next_id, replace(entry, at=self.clock())
        if not self.fits(entry):
            raise StorageError(f"Cannot write {self.log.shown_path}: the entry refers to something missing.")
        self.log.append(entry, sync)
        self.apply(entry)
        if self.on_append:
            self.on_append(entry_id, entry)
        return entry_id

    def fits(self, entry: Entry) -> bool:
        """Whether the entry can follow those so far."""
        if isinstance(entry, Result):
            return any(call.id == entry.call_id for call in self.view.open_calls)
        try:
            if isinstance(entry, Plan):
                self.view_after(entry)
        except MISFIT:
            return False
        return True

    def view_after(self, plan: Plan) -> View:
        """Returns the view as the plan would leave it, and changes nothing."""
        if isinstance(plan, Rewind | RewindUndo):
            return _view_of(self._timeline_after(plan))
        view = self.view.copy()
        view.apply(self.next_id, plan)
        return view

    def apply(self, entry: Entry, views: dict[int, View] | None = None) -> None:
        """Takes in the next entry of the log. `views` are earlier ones, by the id of their last entry."""
        if isinstance(entry, Rewind | RewindUndo):
            timeline = self._timeline_after(entry)
            self._left[self.next_id] = entry.at, self.timeline
            known = views.pop(timeline[-1][0], None) if views and timeline else None
            self.timeline, self.view = timeline, known or _view_of(timeline)
        else:
            self.view.apply(self.next_id, entry)
            self.timeline.append((self.next_id, entry))
        self.ledger.apply(self.next_id, entry)
        self.next_id += 1

    def left_branches(self) -> list[Branch]:
        """Lists what rewinds have set aside, newest first. No entry is in two branches."""
        listed = {entry_id for entry_id, _ in self.timeline} if self._left else set()
        branches = []
        for rewind_id, (at, timeline) in reversed(self._left.items()):
            own = [line for line in timeline if line[0] not in listed]
            listed.update(entry_id for entry_id, _ in own)
            if any(isinstance(entry, Content) for _, entry in own):
                branches.append(Branch(rewind_id, at, own))
        return branches

    def _timeline_after(self, rewind: Rewind | RewindUndo) -> Timeline:
        if isinstance(rewind, RewindUndo):
            return list(self._left[rewind.rewind_id][1])
        return [line for line in self.timeline if line[0] < rewind.to]


def _view_of(timeline: Timeline) -> View:
    view = View()
    for line in timeline:
        view.apply(*line)
    return view
