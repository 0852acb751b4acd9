"""The text area of the prompt."""

import re
from collections.abc import Callable

from textual import events
from textual.geometry import Size
from textual.widgets import TextArea

from swifty_tui.base.text import format_bytes
from swifty_tui.ui.text import counted, plain
from swifty_tui.ui.textual_patches import bindings_of
from swifty_tui.ui.widgets import capped

PASTE_LIMIT = 10 << 20  # bytes
FOLD_CHARS = 2000
FOLD_LINES = 15
LABEL = re.compile(r"\[paste \d+: [\d,]+ lines?, [\d.]+[KMG]?B\]")


class Pastes:
    """Replaces long text in the draft with a short label, and puts it back when the draft is sent."""

    def __init__(self) -> None:
        self._by_label: dict[str, str] = {}

    def fold(self, text: str, scale: int = 1) -> str:
        """Returns a label for text that is long or has control codes, and any other text as it is."""
        lines = text.rstrip("\n").count("\n") + 1
        if len(text) <= FOLD_CHARS * scale and lines <= FOLD_LINES * scale and plain(text) == text:
            return text
        size = format_bytes(len(text.encode()))
        label = f"[paste {len(self._by_label) + 1}: {counted(lines, 'line')}, {size}]"
        self._by_label[label] = text
        return label

    def unfold(self, draft: str) -> str:
        return LABEL.sub(lambda label: self._by_label.get(label[0], label[0]), draft)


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

    def __init__(self, claim_key: Callable[[str], bool], warn: Callable[[str], None]) -> None:
        """`claim_key` sees each key first, and returns True if it has dealt with it."""
        super().__init__(highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self._claim_key = claim_key
        self._warn = warn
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
        """Replaces the draft, as an edit that can be undone. Folds only text that would make editing slow."""
        self.replace(self._pastes.fold(text, scale=20), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def replace_from(self, column: int, text: str) -> None:
        start = (self.cursor_location[0], column)
        self.replace(text, start, self.cursor_location, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        """Handles every key in order. Textual would run backspace later than the letters typed after it."""
        event.stop()
        event.prevent_default()
        if self._claim_key(event.key):
            return
        if event.is_printable and event.character:
            self.type(event.character)
        for binding in bindings_of(self).key_to_bindings.get(event.key, ()):
            await self.run_action(binding.action)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        if (size := len(event.text.encode())) > PASTE_LIMIT:
            self._warn(
                f"That paste is {format_bytes(size)}, and the limit is {format_bytes(PASTE_LIMIT)}. "
                "Save it to a file and mention the file with @."
            )
        else:
            self.type(self._pastes.fold(event.text.replace("\r\n", "\n").replace("\r", "\n")))

    def action_delete_left(self) -> None:
        """Deletes one character, or the whole of a paste's label."""
        before = self.before_cursor
        start = before.rfind("[")
        if self.selection.is_empty and start >= 0 and LABEL.fullmatch(before, start):
            self.replace_from(start, "")
        else:
            super().action_delete_left()
