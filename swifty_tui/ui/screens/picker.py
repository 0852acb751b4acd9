"""The dialog that narrows a list as the user types."""

import re
from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from swifty_tui.protocol.commands import Command
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line

Row = TypeVar("Row")


def muted(text: str) -> Content:
    return Content.styled(one_line(text), "$text-muted")


def excerpt_around(query: str, text: str, width: int) -> Content:
    """Returns the part of a line that fits, with the query marked and in view."""
    text = one_line(text, len(text))
    match = re.search(re.escape(one_line(query)), text, re.IGNORECASE)
    if not match:
        return Content(text)
    before = text[: match.start()]
    if match.end() > width * 2 // 3 and len(before) > width // 3:
        before = "…" + before[len(before) - width // 3 :]
    return Content.assemble(before, (match[0], "bold underline $primary"), text[match.end() :])


class Picker(Dialog[None], Generic[Row]):
    DEFAULT_CSS = """
    Picker {
        align-vertical: top;
        & > #frame { margin-top: 1; }
        Menu { margin-top: 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down,ctrl+r", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("enter", "choose", "choose"),
    ]
    PLACEHOLDER = "Type to filter"

    def __init__(self, title: str, rows: Sequence[Row] = (), asks: Command | None = None) -> None:
        super().__init__(title, asks=asks)
        self.field = Input(placeholder=self.PLACEHOLDER)
        self.menu: Menu[Row] = Menu(self.draw, empty="Nothing to choose from.")
        self.menu.can_focus = False
        self.typed = ""
        self.set_rows(rows)

    def draw(self, row: Row, width: int) -> Content:
        raise NotImplementedError

    def chosen(self, row: Row) -> None:
        raise NotImplementedError

    def words_of(self, row: Row) -> str:
        return str(row)

    def matches(self, typed: str) -> list[Row]:
        wanted = typed.casefold().split()
        return [row for row, words in self._rows if all(word in words for word in wanted)]

    def count(self) -> str:
        return f"{len(self.menu.rows):,} of {len(self._rows):,}" if len(self._rows) > 10 else ""

    def compose_body(self) -> ComposeResult:
        yield from (self.field, self.menu)

    def set_rows(self, rows: Sequence[Row]) -> None:
        self._rows = [(row, self.words_of(row).casefold()) for row in rows]
        self.narrow(keep_cursor=True)

    def narrow(self, keep_cursor: bool = False) -> None:
        self.typed = self.field.value
        rows, current = self.matches(self.typed), self.menu.current
        has_moved = keep_cursor and self.menu.index and current in rows
        self.menu.set_rows(rows, rows.index(current) if has_moved and current is not None else 0)
        self.set_subtitle(self.count())

    def on_input_changed(self) -> None:
        if self.field.value != self.typed:
            self.narrow()
            self.action_move(0)

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_move(self, rows: int) -> None:
        self.menu.action_move(rows)

    def action_choose(self) -> None:
        self.menu.action_choose()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if self.is_active:
            self.dismiss(None)
            self.app.call_later(self.chosen, chosen.row)


class SearchPicker(Picker[Row]):
    """A picker whose rows the engine finds. One search runs at a time, so fast typing queues up no work."""

    DEFAULT_CSS = "SearchPicker > #frame { width: 110; }"

    def __init__(self, title: str, query: str = "") -> None:
        self.answered: str | None = None  # the query that the rows belong to
        self._asked: str | None = None
        self._choose_when_found = False
        super().__init__(title)
        self.field.set_reactive(Input.value, one_line(query))

    def search(self, query: str) -> None:
        """Asks for the rows of a query. They are to be passed to `found`."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self.call_next(self._search)

    def on_input_changed(self) -> None:
        self._search()

    def _search(self) -> None:
        # The first search is for nothing, so that a picker starts from its whole list.
        query = "" if self.answered is None else self.field.value.strip()
        if self._asked is None and query != self.answered:
            self._asked = query
            self.search(query)

    def found(self, query: str, rows: Sequence[Row]) -> None:
        if query == self._asked:
            self._asked, self.answered = None, query
            self.set_rows(rows)
            self._search()
            if self._choose_when_found:
                self.action_choose()

    def action_choose(self) -> None:
        """Waits for the rows of what was typed, if enter came before them."""
        self._choose_when_found = self.answered != self.field.value.strip()
        if not self._choose_when_found:
            super().action_choose()
