"""Small widgets and layout helpers that the whole screen shares."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.style import Style
from textual.widget import Widget

# Gives Textual's one-line fields the keys that move and delete by a word in the prompt.
WORD_KEYS = [
    Binding(keys, f"app.simulate_key('{same_as}')", show=False)
    for keys, same_as in (
        ("alt+b,alt+left", "ctrl+left"),
        ("alt+f,alt+right", "ctrl+right"),
        ("alt+backspace", "ctrl+w"),
    )
]


class TextRows(Widget):
    """Shows lines without wrapping them. An update needs a layout pass only if their number changes."""

    DEFAULT_CSS = "TextRows { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }"
    ALLOW_SELECT = False

    def __init__(self, *lines: Content, id: str | None = None) -> None:
        super().__init__(id=id)
        self.set_reactive(Widget.auto_links, False)
        self._content = Content("\n").join(lines)

    def show(self, *lines: Content) -> None:
        content = Content("\n").join(lines)
        if not content.is_same(self._content):
            self._content = content
            self.refresh()
        self.styles.height = len(lines)

    def render(self) -> Content:
        return self._content


def spread(left: Content, right: Content, width: int) -> Content:
    """Puts one part at each end of a line, and shortens the left one if they do not fit."""
    room = max(width - right.cell_length - bool(right), 0)
    return Content.assemble(left.truncate(room, ellipsis=True, pad=True), " " if right else "", right)


def after_each_layout(widget: Widget, handler: Callable[[], None]) -> None:
    """Calls the handler after every layout. Textual sends no Resize to a widget that has just appeared."""
    widget.screen.screen_layout_refresh_signal.subscribe(widget, lambda _: handler())


def capped(height: int, viewport: Size, share: float) -> int:
    """Limits a height to a share of the terminal's. Textual ignores `max-height` inside `height: auto`."""
    return min(height, max(int(viewport.height * share), 1))


class CappedScroll(VerticalScroll):
    DEFAULT_CSS = "CappedScroll { height: auto; }"

    def __init__(self, *children: Widget, share: float, can_focus: bool = False) -> None:
        super().__init__(*children, can_focus=can_focus)
        self._share = share

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return capped(super().get_content_height(container, viewport, width), viewport, self._share)

    def page(self, direction: int) -> None:
        self.scroll_relative(y=direction * max(self.size.height - 1, 1), animate=False)


class Heading(TextRows):
    """A title with a rule after it, and a note at the rule's end."""

    DEFAULT_CSS = "Heading { color: $text-muted; }"

    def __init__(self, title: str = "") -> None:
        super().__init__()
        self._title, self._note = title, ""

    def set_title(self, title: str, note: str = "") -> None:
        if (title, note) != (self._title, self._note):
            self._title, self._note = title, note
            self.refresh()

    def set_note(self, note: str) -> None:
        self.set_title(self._title, note)

    def render(self) -> Content:
        title = Content.styled(f"{self._title} ", "bold")
        rule = "─" * (self.size.width - title.cell_length - len(self._note) - bool(self._note))
        return spread(
            Content.assemble(title, (rule, "$border-blurred")), Content(self._note), self.size.width
        )


class Panel(Vertical):
    """A section of the side column. Subclasses put `heading` above their content."""

    DEFAULT_CSS = """
    Panel {
        height: auto;
        &:focus-within > Heading { color: $primary; }
    }
    """

    def __init__(self, title: str) -> None:
        super().__init__()
        self.heading = Heading(title)


class Hint(NamedTuple):
    """A key and what it does, as shown below a dialog or in the footer."""

    key: str
    label: str
    action: str = ""  # what a click runs


def key_label(keys: str) -> str:
    """Returns the first of a binding's keys in its short form, such as `^p` or `F2`."""
    key = keys.split(",")[0].strip()
    if key[:1] == "f" and key[1:].isdigit():
        return key.upper()
    return {"escape": "esc", "slash": "/", "up": "↑", "down": "↓"}.get(key, key).replace("ctrl+", "^")


def clickable(content: Content, action: str) -> Content:
    """Makes a click run an action. Turn the widget's `auto_links` off, or Textual restyles the text."""
    return content.stylize(Style.from_meta({"@click": action})) if action else content


def hint_line(hints: Iterable[Hint]) -> Content:
    return Content("  ").join(
        clickable(Content.assemble((key_label(key), "$primary"), (f" {label}", "$text-muted")), action)
        for key, label, action in hints
    )


def tab_line(labels: Sequence[str], current: int) -> Content:
    """Draws a row of tabs. A click runs the screen's `action_show_tab` with the tab's index."""
    return Content("  ").join(
        clickable(
            Content.styled(f" {label} ", "bold reverse $primary" if index == current else "$text-muted"),
            f"screen.show_tab({index})",
        )
        for index, label in enumerate(labels)
    )


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, name in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= unit:
            return f"{seconds // unit:.0f}{name} ago"
    return "just now"
