"""A list to choose from, which draws only the rows in view and so costs the same at any length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.widget import Widget

from swifty_tui.ui.text import POINTER
from swifty_tui.ui.widgets import capped

Row = TypeVar("Row")


class Menu(Widget, Generic[Row], can_focus=True):
    """A list of rows with a cursor. `draw` turns a row into one line of the given width."""

    DEFAULT_CSS = """
    Menu {
        text-wrap: nowrap;
        text-overflow: ellipsis;
        & > .menu--cursor { background: $block-cursor-background; text-style: bold; }
    }
    """
    COMPONENT_CLASSES: ClassVar[set[str]] = {"menu--cursor"}
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("enter", "choose"),
    ]

    @dataclass
    class Chosen(Message):
        row: Any
        clicked_at: int | None = None  # the column, if it was chosen with the mouse

    @dataclass
    class Moved(Message):
        row: Any

    def __init__(
        self,
        draw: Callable[[Row, int], Content],
        rows: Sequence[Row] = (),
        *,
        empty: str = "",
        pointer: bool = True,
        share: float | None = 0.6,
        id: str | None = None,
    ) -> None:
        """With `pointer`, the current row stays marked while the focus is elsewhere.

        The menu grows to at most a `share` of the terminal's height, or fills its container if that is None.
        """
        super().__init__(id=id)
        self.set_reactive(Widget.auto_links, False)
        self._draw = draw
        self.empty = empty
        self._pointer = pointer
        self._share = share
        self.styles.height = "1fr" if share is None else "auto"
        self._top = 0
        self.index = 0
        self.rows = rows

    @property
    def current(self) -> Row | None:
        return self.rows[self.index] if self.rows else None

    def set_rows(self, rows: Sequence[Row], index: int | None = None) -> None:
        resized = self._share is not None and len(rows) != len(self.rows)
        self.rows = rows
        self.index = max(min(self.index if index is None else index, len(rows) - 1), 0)
        self.refresh(layout=resized)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return capped(len(self.rows) or self.empty.count("\n") + 1, viewport, self._share or 1)

    def render(self) -> Content:
        if not self.rows:
            return Content.styled(self.empty, "$text-muted")
        height = self.size.height
        self._top = max(min(self._top, self.index, len(self.rows) - height), self.index - height + 1, 0)
        return Content("\n").join(map(self._line, range(self._top, min(self._top + height, len(self.rows)))))

    def _line(self, index: int) -> Content:
        is_current = index == self.index
        margin = "" if not self._pointer else f"{POINTER} " if is_current else "  "
        width = self.size.width - len(margin)
        body = self._draw(self.rows[index], width).truncate(width, ellipsis=True, pad=True)
        line = Content.assemble((margin, "$primary"), body)
        if is_current and (self.has_focus or not self.can_focus):
            return line.stylize_before(self.get_visual_style("menu--cursor"))
        return line

    def action_move(self, rows: int) -> None:
        self.set_rows(self.rows, self.index + rows)
        if self.rows:
            self.post_message(self.Moved(self.current))

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self.size.height)

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen(self.current))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and self._top + offset.y < len(self.rows):
            self.set_rows(self.rows, self._top + offset.y)
            self.post_message(self.Chosen(self.current, offset.x))

    def on_mouse_scroll_down(self) -> None:
        self._top += 1
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self._top -= 1
        self.action_move(-1)
