"""Lets the person correct the summary that the model works from."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from swifty_tui.protocol.commands import Steer
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.screens.steer import steer
from swifty_tui.ui.text import plain

TITLE = "Edit the summary"


class SummaryEditor(Dialog[None]):
    """An editor that stays open until the change is confirmed, so that a refusal loses no typing."""

    DEFAULT_CSS = """
    SummaryEditor TextArea, SummaryEditor TextArea:focus {
        height: 1fr;
        border: none;
        padding: 0;
        background: $background;
    }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "save")]

    def __init__(self, item_id: int, summary: str) -> None:
        super().__init__(TITLE, classes="-full")
        self._item_id = item_id
        self._original = self._discardable = plain(summary)
        self._editor = TextArea(self._original, highlight_cursor_line=False)

    def compose_body(self) -> ComposeResult:
        yield self._editor

    def action_save(self) -> None:
        text = self._editor.text
        if text == self._original:
            self.dismiss()
        elif not text.strip():
            self.set_title(TITLE, "a summary cannot be empty")
        else:
            steer(self.app, Steer("edit_summary", (self._item_id,), text), then=self.dismiss)

    def action_close(self) -> None:
        if self._editor.text in (self._original, self._discardable):
            self.dismiss()
        else:
            self._discardable = self._editor.text
            self.set_title(TITLE, "not saved: esc again discards your changes")
