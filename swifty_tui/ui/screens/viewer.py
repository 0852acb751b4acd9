"""Shows the whole original of an item, also after it was spilled, snipped or dropped."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import BinaryIO, ClassVar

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

Source = Callable[[], BinaryIO]


def _source_of(text: str) -> Source:
    return partial(BytesIO, text.encode(errors="replace"))


def _source_at(path: Path) -> Source:
    return lambda: path.open("rb")


def _offset_of_line(source: Source, line: int) -> int:
    with suppress(OSError), source() as file:  # the file may have been pruned since it was opened
        return sum(map(len, islice(file, max(line - 1, 0))))
    return 0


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

    def __init__(self, item_id: int, query: str = "", line: int = 1) -> None:
        """With a query, it opens at the first match from that line on."""
        super().__init__("Reading…", full=True, asks=ReadItem(item_id))
        self._item_id = item_id
        self._size_and_path = ""
        self._query, self._line = query, line
        self._source = _source_of("")
        self._pages = PagedText(self._source)
        self._view = BlockView(self._pages)
        self._search = Input(placeholder="Search", id="search")
        self._found: int | None = None

    def compose_body(self) -> ComposeResult:
        yield self._view
        yield self._search

    def follow(self, event: Event) -> None:
        if not isinstance(event, ItemRead) or event.item_id != self._item_id:
            return
        self.set_title(one_line(event.title))
        self._open(event)
        self._view.show_blocks(self._pages)
        self._show_subtitle("")
        if self._query:
            self._search.display = True
            with self._search.prevent(Input.Changed):
                self._search.value = self._query
            self.call_after_refresh(self._search_from, 0, False, self._line)

    def _open(self, item: ItemRead) -> None:
        name = one_line(app_of(self).home.shorten(Path(item.path))) if item.path else ""
        self._source = _source_at(Path(item.path)) if item.path else _source_of(item.text)
        try:
            self._pages = PagedText(self._source)
            self._size_and_path = " · ".join(filter(None, [format_bytes(self._pages.size), name]))
        except OSError as error:
            self._source = _source_of(f"Cannot read {name}: {error.strerror}\n\n{item.text}")
            self._pages = PagedText(self._source)

    def _show_subtitle(self, text: str) -> None:
        self.set_subtitle(text or self._size_and_path)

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

    def _search_from(self, offset: int, backward: bool, line: int = 0) -> None:
        query, pages = self._search.value, self._pages

        def search() -> None:
            worker = get_current_worker()
            start = _offset_of_line(self._source, line) if line else offset
            found = pages.find(query, start, backward, lambda: worker.is_cancelled) if query else None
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
