"""The frame that every dialog shares."""

from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from swifty_tui.protocol.commands import Command
from swifty_tui.protocol.events import Event
from swifty_tui.ui.link import app_of, listen, send
from swifty_tui.ui.textual_patches import bindings_of
from swifty_tui.ui.widgets import WORD_KEYS, Hint, TextRows, hint_line

Result = TypeVar("Result")


class Dialog(ModalScreen[Result], inherit_bindings=False):
    """A titled frame around `compose_body`, above a line of key hints. Esc dismisses it with None.

    The hints are the bindings that have `show` set, unless `set_hints` replaces them. The frame is as
    tall as its body, or with `full` fills the screen. `asks` is sent to the engine when the dialog opens.
    """

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 60%;
        & > #frame {
            width: 84;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 0 1;
            border: round $primary;
            border-title-style: bold;
            border-subtitle-color: $text-muted;
            background: $background;
        }
        &.-full > #frame { width: 100%; max-width: 160; height: 100%; }
        .muted { color: $text-muted; }
        #hints { dock: bottom; box-sizing: content-box; padding-top: 1; }
        Input, Input:focus { height: 1; border: none; padding: 0 1; background: $panel; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "close"),
        Binding("ctrl+c", "copy_or_close", show=False),
        Binding("tab", "app.focus_next", show=False),
        Binding("shift+tab", "app.focus_previous", show=False),
        *WORD_KEYS,
    ]

    def __init__(self, title: str = "", *, full: bool = False, asks: Command | None = None) -> None:
        super().__init__(classes="-full" if full else None)
        self._asks = asks
        self.frame = Vertical(id="frame")
        self._hints = TextRows(id="hints")
        self._withdrawn = False
        self.set_title(title)
        bindings = sorted(bindings_of(self).shown_keys, key=lambda binding: binding.key == "escape")
        by_action = {
            b.action: Hint(b.key_display or b.key, b.description, f"screen.{b.action}") for b in bindings
        }
        self.set_hints(*by_action.values())

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.compose_body()
            yield self._hints

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def on_mount(self) -> None:
        listen(self, self.follow)
        if self._asks:
            self.send(self._asks)

    def send(self, command: Command) -> None:
        send(self, command)

    def follow(self, event: Event) -> None:
        """Takes each of the engine's events while the dialog is open."""

    def dismiss(self, result: Result | None = None) -> AwaitComplete:
        """Closes the dialog, unless a doubled key has already closed it or opened another over it."""
        if not self.is_active:
            return AwaitComplete()
        app_of(self).note_screen_change()
        return super().dismiss(result)

    def set_title(self, title: str) -> None:
        self.frame.border_title = Content(title)

    def set_subtitle(self, subtitle: str) -> None:
        self.frame.border_subtitle = Content(subtitle) if subtitle else None

    def set_hints(self, *hints: Hint) -> None:
        self._hints.show(hint_line(hints))

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if hasattr(event.widget, "cursor_blink"):  # a blinking cursor would keep the app from idling
            event.widget.cursor_blink = False

    def withdraw(self) -> None:
        """Closes this dialog as soon as no other covers it."""
        self._withdrawn = True
        self.call_later(self.on_screen_resume)

    def on_screen_resume(self) -> None:
        if self._withdrawn:
            self.dismiss(None)

    def action_close(self) -> None:
        self.dismiss(None)

    def action_copy_or_close(self) -> None:
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
        else:
            self.action_close()
