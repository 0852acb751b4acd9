"""Every use of Textual's private names. Each has a test that fails if an upgrade changes it."""

# ruff: noqa: E402
import sys
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any

# Textual imports its command palette, and with it six widgets, in every app: 7% of Swifty's start-up.
# Swifty has its own palette, so it leaves a stand-in with the names that are imported from there.
_no_palette = ModuleType("textual.command")
for _name in (
    "CommandListItem",
    "CommandPalette",
    "DiscoveryHit",
    "Hit",
    "Hits",
    "Provider",
    "SimpleProvider",
):
    setattr(_no_palette, _name, object)
sys.modules.setdefault("textual.command", _no_palette)

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console, RenderableType
from textual._compositor import ChopsUpdate, Compositor, CompositorUpdate, LayoutUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.binding import BindingsMap
from textual.dom import DOMNode
from textual.events import Key
from textual.filter import LineFilter
from textual.geometry import Region
from textual.keys import Keys
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

from swifty_tui.ui.terminal_output import Painter

# A terminal that knows these shows a frame all at once. Others ignore them.
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"


class _PaintedUpdate(CompositorUpdate):
    """An update of the screen that a `Painter` turns into escape sequences."""

    def __init__(self, update: LayoutUpdate | ChopsUpdate, painter: Painter) -> None:
        self._update, self._painter = update, painter

    def render_segments(self, console: Console) -> str:
        changes = self._painter.paint(self._strips(), whole=isinstance(self._update, LayoutUpdate))
        return changes and BEGIN_FRAME + changes + END_FRAME

    def _strips(self) -> Iterator[tuple[int, int, Strip]]:
        update = self._update
        if isinstance(update, LayoutUpdate):
            for y, row in enumerate(update.strips):
                x = 0
                for strip in row:
                    yield y, x, strip
                    x += strip.cell_length
            return
        for y, left, right in update.spans:
            if 0 <= y < len(update.chops):
                for (x, chop), end in zip(update.chops[y].items(), update.chop_ends[y], strict=False):
                    if chop is not None and x < right and end > left:
                        yield y, x, chop


class PatchedApp(App[None]):
    @cached_property
    def painter(self) -> Painter:
        return Painter(COLOR_SYSTEMS.get(self.console.color_system or "", ColorSystem.TRUECOLOR))

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        painted: Any = renderable
        if isinstance(renderable, LayoutUpdate | ChopsUpdate):
            painted = _PaintedUpdate(renderable, self.painter)
        super()._display(screen, painted)

    @property
    def crash(self) -> Exception | None:
        """The error that ended the app. If nothing asked it to exit, its input thread has died."""
        return self._exception or (None if self._exit else OSError("The terminal's input could not be read."))

    def crash_with(self, error: Exception) -> None:
        self._handle_exception(error)

    @property
    def truecolor_filter(self) -> LineFilter:
        """Textual's first line filter. Its second turns all to grey, even if NO_COLOR is empty."""
        return self._filters[0]

    def _print_error_renderables(self) -> None:
        """Drops Textual's crash report, whose local variables may hold an API key."""
        self._exit_renderables.clear()


def bindings_of(node: DOMNode) -> BindingsMap:
    return node._bindings


def paint_now(widget: Widget) -> None:
    """Paints a widget that has changed. Textual's timer would hold it for up to two frames."""
    if widget._repaint_required:
        widget._repaint_required = False
        widget.screen._dirty_widgets.add(widget)
        widget.screen._on_timer_update()
        widget.screen.check_idle()  # restarts the timer, in case the screen could not be painted now


def _render_changed_rows(
    self: Compositor, crop: Region | None = None
) -> Iterator[tuple[Region, Region, list[Strip]]]:
    """Renders only the widgets and rows in `crop`. Textual renders all of every widget near it."""
    crop = crop or self.size.region
    for widget, (region, clip) in self.visible_widgets.items():
        clip = clip.intersection(Region(clip.x, crop.y, clip.width, crop.height))
        if (shown := region.intersection(clip)).area and crop.overlaps(shown):
            yield region, clip, widget.render_lines(shown.translate(-region.offset))


Compositor._get_renders = _render_changed_rows  # type: ignore[method-assign]


class SequenceTable(XTermParser):
    """Textual's knowledge of single, complete input sequences."""

    def keys_for(self, sequence: str) -> list[Key]:
        return [key for key in self._sequence_to_key_events(sequence) if key.key != Keys.Ignore]


def draw_on_stdout() -> None:
    """Textual draws on stderr, which the user may have sent to a file."""
    vars(sys)["__stderr__"] = sys.stdout
