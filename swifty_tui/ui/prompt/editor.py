"""The text area of the prompt."""

from collections.abc import Callable

from textual import events
from textual.geometry import Size
from textual.widgets import TextArea

from swifty_tui.base.text import format_bytes
from swifty_tui.ui.capped import capped
from swifty_tui.ui.prompt.pastes import LABEL, PASTE_LIMIT, Pastes


class Editor(TextArea):
    DEFAULT_CSS = """
    Editor, Editor:focus {
        height: auto;
        border: none;
        padding: 0;
        background: $background;
        & .text-area--placeholder { color: $text-disabled; }
    }
    """

    def __init__(self, claim_key: Callable[[str], bool], complain: Callable[[str], None]) -> None:
        """`claim_key` gets the first say on every key."""
        super().__init__(highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self._claim_key = claim_key
        self._complain = complain
        self._pastes = Pastes()

    @property
    def draft(self) -> str:
        return self._pastes.unfold(self.text)

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return capped(self.virtual_size.height, viewport, 0.35)

    def set_draft(self, text: str) -> None:
        """Can be undone. Folds only what would make editing slow."""
        self.replace(self._pastes.fold(text, scale=20), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def replace_from(self, column: int, text: str) -> None:
        start = (self.cursor_location[0], column)
        self.replace(text, start, self.cursor_location, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        """Left to Textual, bound keys such as backspace would run later than the letters typed after them."""
        event.stop()
        event.prevent_default()
        if self._claim_key(event.key):
            return
        if event.is_printable and event.character:
            self.type(event.character)
        for binding in self._bindings.key_to_bindings.get(event.key, ()):
            await self.run_action(binding.action)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if (size := len(event.text.encode())) > PASTE_LIMIT:
            self._complain(
                f"That paste is {format_bytes(size)}, and the limit is {format_bytes(PASTE_LIMIT)}. "
                "Save it to a file and mention the file with @."
            )
        else:
            self.type(self._pastes.fold(event.text.replace("\r\n", "\n").replace("\r", "\n")))

    def action_delete_left(self) -> None:
        """A paste's label goes as a whole, since half of one would stand for nothing."""
        before = self.before_cursor
        start = before.rfind("[")
        if self.selection.is_empty and start >= 0 and LABEL.fullmatch(before, start):
            self.replace_from(start, "")
        else:
            super().action_delete_left()
