"""Shows the whole original of an item, also after it was spilled, snipped or dropped."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input
from textual.worker import get_current_worker

from swifty_tui.base.text import format_bytes
from swifty_tui.protocol.commands import ReadItem
from swifty_tui.protocol.events import Event, ItemRead
from swifty_tui.ui.chat.paged_text import PagedText
from swifty_tui.ui.chat.view import BlockView
from swifty_tui.ui.link import app_of
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line


def _pages_of(text: str) -> PagedText:
    return PagedText(partial(BytesIO, text.encode(errors="replace")))


class Viewer(Dialog[None]):
    DEFAULT_CSS = "Viewer #search { display: none; }"
    AUTO_FOCUS = "BlockView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "search"),
        Binding("n", "next(False)", "next"),
        Binding("N", "next(True)", "previous"),
        Binding("space", "page", show=False),
        Binding("q", "close", show=False),
    ]

    def __init__(self, item_id: int) -> None:
        super().__init__("Reading…", full=True, asks=ReadItem(item_id))
        self._item_id = item_id
        self._heading = self._size_and_path = ""
        self._pages = _pages_of("")
        self._view = BlockView(self._pages)
        self._search = Input(placeholder="Search", id="search")
        self._found: int | None = None

    def compose_body(self) -> ComposeResult:
        yield self._view
        yield self._search

    def follow(self, event: Event) -> None:
        if not isinstance(event, ItemRead) or event.item_id != self._item_id:
            return
        self._heading = one_line(event.title)
        if event.path is None:
            self._pages = _pages_of(event.text)
            self._size_and_path = format_bytes(self._pages.size)
        else:
            self._open(Path(event.path), event.text)
        self._view.show_blocks(self._pages)
        self._show_subtitle("")

    def _open(self, path: Path, preview: str) -> None:
        name = app_of(self).home.shorten(path)
        try:
            self._pages = PagedText(lambda: path.open("rb"))
            self._size_and_path = f"{format_bytes(self._pages.size)} · {one_line(name)}"
        except OSError as error:
            self._pages = _pages_of(f"Cannot read {name}: {error.strerror}\n\n{preview}")

    def _show_subtitle(self, text: str) -> None:
        self.set_title(self._heading, text or self._size_and_path)

    def action_page(self) -> None:
        self._view.page(1)

    def action_search(self) -> None:
        self._search.display = True
        self._search.focus()

    def action_close(self) -> None:
        if self._search.has_focus:
            self._search.value = ""
            self._search.display = False
            self._view.focus()
        else:
            super().action_close()

    def on_input_changed(self) -> None:
        self._search_from(self._top() if self._found is None else self._found, backward=False)

    def on_input_submitted(self) -> None:
        self._view.focus()

    def action_next(self, backward: bool) -> None:
        if not self._search.value:
            self.action_search()
        else:
            self._search_from(self._top() if self._found is None else self._found + (not backward), backward)

    def _top(self) -> int:
        return self._pages.start_of(self._view.viewport.top.block)

    def _search_from(self, offset: int, backward: bool) -> None:
        query, pages = self._search.value, self._pages

        def search() -> None:
            worker = get_current_worker()
            found = pages.find(query, offset, backward, lambda: worker.is_cancelled) if query else None
            if not worker.is_cancelled:
                self.call_later(self._show_match, query, found)

        self._show_subtitle("searching…")
        self.run_worker(search, thread=True, exclusive=True)

    def _show_match(self, query: str, found: int | None) -> None:
        if query != self._search.value:
            return
        self._found = found
        self._pages.mark(query, found)
        if found is None:
            self._show_subtitle("no match" if query else "")
        else:
            viewport = self._view.viewport
            position = self._pages.position_of_match(viewport.width)
            if all(position != shown for shown, _ in self._view.shown):
                viewport.go(viewport.above(position, viewport.height // 3))
            self._show_subtitle(
                f"match at {found / self._pages.size:.0%} of {format_bytes(self._pages.size)}"
            )
        self._view.redraw()
