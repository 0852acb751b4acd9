"""The scrolling widget under the transcript, the viewer and the rewind preview."""

from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from swifty_tui.ui.chat.lines import BLANK, Line, Span, chars_that_fit, width_of
from swifty_tui.ui.chat.styles import RoleStyles
from swifty_tui.ui.chat.viewport import START, Blocks, Point, Position, Selection, Viewport

MARGINS = 3  # the cursor's column on the left; a space and the scroll thumb on the right
THUMB_ROWS = 3
WHEEL_ROWS = 3

Row = tuple[Line, bool, bool]  # the line, whether the cursor is on it, whether the thumb is beside it


class BlockView(Widget, can_focus=True):
    """Draws cached strips, and repaints only the rows that changed.

    It does its own scrolling and selecting, because Textual's need the total height, and
    a layout pass whenever that changes.
    """

    ALLOW_SELECT = False
    DEFAULT_CSS = "BlockView { width: 1fr; height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)"),
        Binding("down,j", "step(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home", "edge(-1)"),
        Binding("end", "edge(1)"),
    ]

    def __init__(self, blocks: Blocks, follows: bool = False) -> None:
        super().__init__()
        self.auto_links = False
        self.viewport = Viewport(blocks, follows)
        self.cursor: int | None = None
        self.shown: list[tuple[Position, Line]] = []
        self._rows: list[Row] = []
        self._strips: dict[Row, Strip] = {}
        self._role_styles: RoleStyles | None = None
        self.selected: Selection | None = None
        self._pressed: Point | None = None
        self._drags_thumb = self._redraw_is_due = False

    # What subclasses fill in

    def footer(self) -> Line | None:
        """Returns a line to draw over the bottom row, if any."""
        return None

    def clicked(self, index: int | None, action: str) -> None:
        """Handles a click on the block at `index`, on a span that has `action`."""

    # Drawing

    def show_blocks(self, blocks: Blocks) -> None:
        self.viewport.blocks = blocks
        self.viewport.go(START)
        self.shown, self.selected, self._pressed = [], None, None
        self.redraw_soon()

    def redraw_soon(self) -> None:
        """Asks for a redraw. Any number of requests in a row cost one frame."""
        if not self._redraw_is_due:
            self._redraw_is_due = self.call_later(self.redraw)

    def redraw(self) -> None:
        self._redraw_is_due = False
        before = self._rows
        self._arrange_rows()
        changed = [y for y, row in enumerate(self._rows) if y >= len(before) or row != before[y]]
        if changed:
            self.refresh(Region(0, changed[0], self.viewport.width + MARGINS, changed[-1] - changed[0] + 1))

    def _arrange_rows(self) -> None:
        viewport, (width, height) = self.viewport, self.size
        if width - MARGINS != viewport.width:
            self._strips.clear()
            self.selected = None
        viewport.width, viewport.height = width - MARGINS, height
        self.shown = viewport.visible() if width > MARGINS and height else []
        thumb = self._thumb()
        rows = [
            (
                self.selected.highlight(position, line) if self.selected else line,
                position.block == self.cursor and (position.row > 0 or line is not BLANK),
                y in thumb,
            )
            for y, (position, line) in enumerate(self.shown)
        ]
        rows += [(BLANK, False, False)] * (height - len(rows))
        if self.shown and (footer := self.footer()):
            rows[-1] = (footer, False, rows[-1][2])
        self._rows = rows

    def _thumb(self) -> range:
        viewport = self.viewport
        if viewport.at_end and viewport.top == START:
            return range(0)
        size = min(THUMB_ROWS, viewport.height // 3 + 1)
        first = round(viewport.progress(self.shown) * (viewport.height - size))
        return range(first, first + size)

    def _strip(self, row: Row) -> Strip:
        if (strip := self._strips.get(row)) is None:
            if len(self._strips) > 4 * len(self._rows):
                self._strips = {kept: self._strips[kept] for kept in self._rows if kept in self._strips}
            strip = self._strips[row] = self._paint(*row)
        return strip

    def _paint(self, line: Line, cursor: bool, thumb: bool) -> Strip:
        if self._role_styles is None:
            self._role_styles = RoleStyles(self.app.theme_variables, self.background_colors[1])
        styles, width = self._role_styles, self.viewport.width
        segments = [
            Segment("▎", styles["accent"]) if cursor else Segment(" ", styles[""]),
            *styles.paint(line, width),
            Segment(" ▐", styles["faint"]) if thumb else Segment("  ", styles[""]),
        ]
        strip = Strip(segments, width + MARGINS)
        for line_filter in self.get_line_filters():
            strip = strip.apply_filter(line_filter, styles.background)
        return strip

    def render_lines(self, crop: Region) -> list[Strip]:
        size = self.size
        if size != (self.viewport.width + MARGINS, self.viewport.height):
            self._arrange_rows()
        if size != self.outer_size or crop.width != size.width:
            return super().render_lines(crop)
        # With no border or padding to add, the same strips go out again, and the painter knows them.
        return [self._strip(row) for row in self._rows[crop.y : crop.bottom]]

    def render_line(self, y: int) -> Strip:
        return self._strip(self._rows[y]) if 0 <= y < len(self._rows) else Strip.blank(self.size.width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._role_styles = None
        self._strips.clear()

    # Scrolling

    def scroll_rows(self, rows: int) -> None:
        if self.shown:
            self.viewport.scroll(rows)
            self.redraw()

    def page(self, direction: int) -> None:
        self.scroll_rows(direction * max(1, self.viewport.height - 2))

    def action_step(self, direction: int) -> None:
        self.scroll_rows(direction)

    def action_page(self, direction: int) -> None:
        self.page(direction)

    def action_edge(self, direction: int) -> None:
        self.viewport.go_to_share(direction)
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(WHEEL_ROWS)

    # Pointing

    def _point(self, event: events.MouseEvent) -> Point:
        x, y = event.get_content_offset_capture(self)
        position, line = self.shown[max(0, min(y, len(self.shown) - 1))]
        if y >= len(self.shown):
            return Point(position, len(line.text))
        return Point(position, chars_that_fit(line.text, x - 1 - width_of(line.gutter)))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button != 1 or not self.shown or not (offset := event.get_content_offset(self)):
            return
        self._drags_thumb = offset.x == self.size.width - 1
        self._pressed, self.selected = self._point(event), None
        self.capture_mouse()
        self.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed is None or not self.shown:
            return
        y = event.get_content_offset_capture(self).y
        if self._drags_thumb:
            self.viewport.go_to_share(y / max(1, self.viewport.height - 1))
        else:
            if not 0 < y < self.viewport.height:
                self.scroll_rows(1 if y > 0 else -1 if self._pressed.position > self.shown[0][0] else 0)
            if self.selected or self._point(event) != self._pressed:
                self.selected = Selection(self._pressed, self._point(event))
        self.redraw()

    def on_mouse_up(self, event: events.MouseUp) -> None:
        if self._pressed is None:
            return
        if self._drags_thumb:
            self.on_mouse_move(events.MouseMove.from_event(self, event))
        elif self.selected and (text := self.selected.text(self.viewport)):
            self.app.copy_to_clipboard(text)
        self._pressed = None
        self.release_mouse()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.selected or self._drags_thumb or offset is None or offset.y >= len(self._rows):
            return
        line = self._rows[offset.y][0]
        on_footer = offset.y == len(self._rows) - 1 and self.footer() is not None
        index = None if on_footer or offset.y >= len(self.shown) else self.shown[offset.y][0].block
        self.clicked(index, _span_at(line, offset.x - 1).action)


def _span_at(line: Line, cell: int) -> Span:
    for span in (*line.gutter, *line.spans):
        cell -= cell_len(span.text)
        if cell < 0:
            return span
    return Span("")
