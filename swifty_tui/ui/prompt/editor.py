"""The text area of the prompt."""

import asyncio
import hashlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.widgets import TextArea

from swifty_tui.base.paths import write_private
from swifty_tui.base.text import format_bytes
from swifty_tui.ui.link import app_of
from swifty_tui.ui.text import counted, plain
from swifty_tui.ui.textual_patches import bindings_of, paint_now
from swifty_tui.ui.widgets import capped

PASTE_LIMIT = 10 << 20  # bytes
FOLD_CHARS = 2000
FOLD_LINES = 15
SLOW_DRAFT_CHARS, SLOW_DRAFT_LINES = 40_000, 300
KEY_BURST_CHARS = 100  # more keys at once than anyone types
LABEL = re.compile(r"\[paste \d+: [\d,]+ lines?, [\d.]+[KMG]?B\]")


# How far each motion goes from the cursor: backwards or forwards, and over what.
_MOTIONS = {
    "word start": (-1, re.compile(r"[\W_]*[^\W_]*")),
    "word end": (1, re.compile(r"[\W_]*[^\W_]*")),
    "space": (-1, re.compile(r"\s*\S*")),
    "line start": (-1, re.compile(r"\n|.*")),
    "line end": (1, re.compile(r"\n|.*")),
    "left": (-1, re.compile(r"(?s).?")),
    "right": (1, re.compile(r"(?s).?")),
}


class Pastes:
    """Replaces long text in the draft with a short label, and puts it back when the draft is sent."""

    def __init__(self) -> None:
        self._by_label: dict[str, str] = {}

    def fold(self, text: str, most_chars: int = FOLD_CHARS, most_lines: int = FOLD_LINES) -> str:
        """Returns a label for text that is long or has control codes, and any other text as it is."""
        lines = text.rstrip("\n").count("\n") + 1
        if len(text) <= most_chars and lines <= most_lines and plain(text) == text:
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
    # Readline's keys, where Textual's differ or are missing.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+h", "delete_left"),
        Binding("ctrl+b", "cursor_left"),
        Binding("ctrl+f", "cursor_right"),
        Binding("alt+b,alt+left,ctrl+left", "go('word start')"),
        Binding("alt+f,alt+right,ctrl+right", "go('word end')"),
        Binding("alt+backspace,ctrl+backspace", "kill('word start')"),
        Binding("alt+d,alt+delete,ctrl+delete", "kill('word end')"),
        Binding("ctrl+w", "kill('space')"),
        Binding("ctrl+u,super+backspace", "kill('line start')"),
        Binding("ctrl+k", "kill('line end')"),
        Binding("ctrl+y", "yank"),
        Binding("alt+y", "yank_older"),
        Binding("ctrl+underscore,ctrl+slash", "undo"),
        Binding("ctrl+shift+z,alt+z", "redo"),
        Binding("ctrl+l", "redraw"),
    ]

    def __init__(self, claim_key: Callable[[str], bool], warn: Callable[[str], None]) -> None:
        """`claim_key` sees each key first, and returns True if it has dealt with it."""
        # Textual would work out six styles again for every key, which is a third of its echo.
        self._component_style = cache(super().get_component_rich_style)
        super().__init__(highlight_cursor_line=False)
        self.set_reactive(TextArea.cursor_blink, False)
        self.set_reactive(TextArea.match_cursor_bracket, False)
        self._claim_key = claim_key
        self._warn = warn
        self._pastes = Pastes()
        self._typed: list[str] = []  # characters that wait to be inserted together
        self._clipboard_read: asyncio.Task[None] | None = None
        self._killed: list[str] = []  # for ctrl+y, newest last
        self._this_key_did = self._previous_key_did = ""  # "kill", "yank" or nothing

    @property
    def draft(self) -> str:
        return self._pastes.unfold(self.text)

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def get_component_rich_style(self, *names: str, **options: Any) -> Style:
        return self._component_style(*names, **options)

    def notify_style_update(self) -> None:
        self._component_style.cache_clear()
        super().notify_style_update()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return capped(self.virtual_size.height, viewport, 0.35)

    def set_draft(self, text: str) -> None:
        """Replaces the draft, as an edit that can be undone. Folds only text that would make editing slow."""
        self.replace(self._pastes.fold(text, SLOW_DRAFT_CHARS, SLOW_DRAFT_LINES), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def type(self, text: str) -> None:
        self.replace(text, *self.selection, maintain_selection_offset=False)
        if self.show_vertical_scrollbar:  # Textual scrolls before it measures the new text, and stops short
            self.scroll_cursor_visible()

    def replace_from(self, column: int, text: str) -> None:
        start = (self.cursor_location[0], column)
        self.replace(text, start, self.cursor_location, maintain_selection_offset=False)

    async def on_key(self, event: events.Key) -> None:
        """Handles every key in order. Textual would run backspace later than the letters typed after it."""
        event.stop()
        event.prevent_default()
        if event.is_printable and event.character:
            if not self._claim_key(event.key):
                self._type_soon(event.character)
            return
        self._insert_typed()
        self._previous_key_did, self._this_key_did = self._this_key_did, ""
        if not self._claim_key(event.key):
            for binding in bindings_of(self).key_to_bindings.get(event.key, ()):
                await self.run_action(binding.action)
                paint_now(self)

    def _type_soon(self, text: str) -> None:
        """Inserts a burst of keys as one edit, since each edit wraps the whole line again."""
        self._typed.append(text)
        self._this_key_did = ""
        if not self.message_queue_size:
            self._insert_typed()
        elif len(self._typed) == 1:
            self.call_later(self._insert_typed)

    def _insert_typed(self) -> None:
        text, self._typed = "".join(self._typed), []
        if len(text) > KEY_BURST_CHARS:
            text = self._pastes.fold(text, SLOW_DRAFT_CHARS - len(self.text), SLOW_DRAFT_LINES)
        if text:
            self.type(text)
            paint_now(self)

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self._paste(event.text)

    def _paste(self, text: str) -> None:
        if (size := len(text.encode())) > PASTE_LIMIT:
            self._warn(
                f"That paste is {format_bytes(size)}, and the limit is {format_bytes(PASTE_LIMIT)}. "
                "Save it to a file and mention the file with @."
            )
        else:
            self._type_soon(self._pastes.fold(text.replace("\r\n", "\n").replace("\r", "\n")))

    async def action_paste(self) -> None:  # type: ignore[override]
        """Pastes from the desktop's clipboard. Later keys wait for it, so that they stay in order."""
        self._clipboard_read = asyncio.create_task(self._paste_clipboard())
        await asyncio.wait([self._clipboard_read])
        if not self._clipboard_read.cancelled():
            self._clipboard_read.result()

    def stop_waiting_for_clipboard(self) -> None:
        if self._clipboard_read:
            self._clipboard_read.cancel()

    async def _paste_clipboard(self) -> None:
        """An image is saved, and mentioned by its path."""
        from swifty_tui.ui.clipboard import paste_image, paste_text

        app = app_of(self)
        if image := await asyncio.to_thread(paste_image, app.environment):
            path = app.home.outputs / "pasted" / f"{hashlib.sha256(image).hexdigest()[:12]}.png"
            try:
                write_private(path, image)
            except OSError as error:
                self._warn(f"The image could not be saved: {error}")
            else:
                space = " " if self.before_cursor[-1:].strip() else ""
                self.type(f"{space}@{app.home.shorten(path)} ")
        elif text := await asyncio.to_thread(paste_text, app.environment) or app.clipboard:
            self._paste(text)
        else:
            self._warn(
                "Nothing could be pasted. ctrl+v needs wl-paste or xclip on Linux. "
                "Over SSH, paste with the terminal's own key, or mention a file with @."
            )

    # Readline's motions. Positions here are offsets in `text`.

    def _reach(self, motion: str) -> tuple[int, int]:
        """Returns the cursor's offset, and the offset to which a motion leads."""
        row, column = self.cursor_location
        cursor = sum(len(line) + 1 for line in self.document.lines[:row]) + column
        direction, pattern = _MOTIONS[motion]
        passed = pattern.match(self.text[cursor:] if direction > 0 else self.text[:cursor][::-1])
        return cursor, cursor + direction * (passed.end() if passed else 0)

    def _location(self, offset: int) -> tuple[int, int]:
        before = self.text[:offset]
        return before.count("\n"), offset - before.rfind("\n") - 1

    def _remove(self, motion: str) -> str:
        """Deletes and returns the selection, or else what a motion passes. A paste's label goes whole."""
        if not self.selection.is_empty:
            return self.delete(*self.selection, maintain_selection_offset=False).replaced_text
        start, end = sorted(self._reach(motion))
        for label in LABEL.finditer(self.text):
            if label.start() < end and label.end() > start:
                start, end = min(start, label.start()), max(end, label.end())
        return self.delete(
            self._location(start), self._location(end), maintain_selection_offset=False
        ).replaced_text

    def action_go(self, motion: str) -> None:
        self.move_cursor(self._location(self._reach(motion)[1]))

    def action_delete_left(self) -> None:
        self._remove("left")

    def action_delete_right(self) -> None:
        self._remove("right")

    def action_kill(self, motion: str) -> None:
        """Deletes text and keeps it for ctrl+y. Several kills in a row are kept as one."""
        text = self._remove(motion)
        if self._killed and self._previous_key_did == "kill":
            earlier = self._killed.pop()
            text = earlier + text if _MOTIONS[motion][0] > 0 else text + earlier
        if text:
            self._killed.append(text)
            self._this_key_did = "kill"

    def action_yank(self) -> None:
        if self._killed:
            self.type(self._killed[-1])
            self._this_key_did = "yank"

    def action_yank_older(self) -> None:
        """Right after ctrl+y, replaces what it put in with the kill before."""
        if self._killed and self._previous_key_did == "yank":
            start = self._location(self._reach("left")[0] - len(self._killed[-1]))
            self._killed.insert(0, self._killed.pop())
            self.replace(self._killed[-1], start, self.cursor_location, maintain_selection_offset=False)
            self._this_key_did = "yank"

    def action_redraw(self) -> None:
        self.app.refresh()
