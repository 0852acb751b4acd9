"""One conversation: its log, and the state that follows from it."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.conversation.entries import Entry, Rewind
from swifty_tui.conversation.ledger import Ledger
from swifty_tui.conversation.log import Log, StorageError
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.view import View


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
        """Its own, and those of the conversations that it was copied from."""
        return tuple(self.outputs.folder.with_name(header.conversation_id) for header in self.ledger.headers)

    def load(self) -> None:
        for entry in self.log.load():
            try:
                self._apply(entry)
            except (LookupError, ValueError) as error:
                where = f"{self.log.shown_path}, line {self.next_id + 1}"
                raise StorageError(f"{where}, is damaged: it refers to a line that is missing.") from error

    def append(self, entry: Entry, sync: bool = False) -> int:
        """On disk first: if the write fails, nothing has changed and nobody is told."""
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
