"""A dialog in which the user edits a text of the model's: a plan or a summary."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from swifty_tui.ui.link import app_of
from swifty_tui.ui.prompt.external_editor import EditorError, edit_externally
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line, plain


class TextEditor(Dialog[str]):
    """Is dismissed with the new text, or with None if nothing was changed."""

    DEFAULT_CSS = """
    TextEditor TextArea, TextEditor TextArea:focus {
        height: 1fr;
        border: none;
        padding: 0;
        background: $background;
    }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "save"),
        Binding("ctrl+g", "edit_externally", "$EDITOR"),
    ]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, full=True)
        self._original = self._discardable = plain(text)
        self._editor = TextArea(self._original, highlight_cursor_line=False)

    def compose_body(self) -> ComposeResult:
        yield self._editor

    def save(self, text: str) -> None:
        self.dismiss(text)

    def action_save(self) -> None:
        text = self._editor.text
        if text == self._original:
            self.dismiss()
        elif text.strip():
            self.save(text)
        else:
            self.set_subtitle("it cannot be empty")

    def action_edit_externally(self) -> None:
        try:
            self._editor.text = plain(edit_externally(app_of(self), self._editor.text))
        except EditorError as error:
            self.set_subtitle(one_line(str(error)))

    def action_close(self) -> None:
        if self._editor.text in (self._original, self._discardable):
            self.dismiss()
        else:
            self._discardable = self._editor.text
            self.set_subtitle("not saved: esc again discards your changes")
