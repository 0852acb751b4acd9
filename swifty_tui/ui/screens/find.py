"""Searches the whole conversation, saved outputs included."""

from collections.abc import Callable

from textual.content import Content

from swifty_tui.protocol.commands import Find
from swifty_tui.protocol.events import Event, Found
from swifty_tui.protocol.values import Match
from swifty_tui.ui.screens.picker import SearchPicker, excerpt_around, muted
from swifty_tui.ui.text import counted

TITLE_SHARE = 0.28


class FindPicker(SearchPicker[Match]):
    PLACEHOLDER = "Search every message and output"

    def __init__(self, query: str, show: Callable[[Match, str], None]) -> None:
        self._more = False
        self._show = show
        super().__init__("Find", query)

    def search(self, query: str) -> None:
        if query:
            self.send(Find(query))
        else:
            self.follow(Found("", ()))

    def follow(self, event: Event) -> None:
        if isinstance(event, Found):
            self._more = event.more
            self.menu.empty = "No match." if event.query else "Matches are listed newest first."
            self.found(event.query, event.matches)

    def words_of(self, row: Match) -> str:
        return ""

    def matches(self, typed: str) -> list[Match]:
        return super().matches("")

    def count(self) -> str:
        count = counted(len(self.menu.rows), "match", "matches") if self.menu.rows else ""
        return f"the newest {count}" if self._more else count

    def draw(self, row: Match, width: int) -> Content:
        title = muted(row.title).truncate(int(width * TITLE_SHARE), ellipsis=True, pad=True)
        room = width - title.cell_length - 2
        return Content.assemble(title, "  ", excerpt_around(self.answered or "", row.excerpt, room))

    def chosen(self, row: Match) -> None:
        self._show(row, self.answered or "")
