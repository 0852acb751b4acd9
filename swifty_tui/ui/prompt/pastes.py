"""Long text stands in the draft as a short label, and is put back when the draft is sent."""

import re

from swifty_tui.base.text import format_bytes
from swifty_tui.ui.text import counted, plain

PASTE_LIMIT = 10 << 20  # bytes
FOLD_CHARS = 2000
FOLD_LINES = 15
LABEL = re.compile(r"\[paste \d+: [\d,]+ lines?, [\d.]+[KMG]?B\]")


class Pastes:
    def __init__(self) -> None:
        self._by_label: dict[str, str] = {}

    def fold(self, text: str, scale: int = 1) -> str:
        """Text with control codes is folded too, so that it is sent whole and never drawn."""
        lines = text.rstrip("\n").count("\n") + 1
        if len(text) <= FOLD_CHARS * scale and lines <= FOLD_LINES * scale and plain(text) == text:
            return text
        size = format_bytes(len(text.encode()))
        label = f"[paste {len(self._by_label) + 1}: {counted(lines, 'line')}, {size}]"
        self._by_label[label] = text
        return label

    def unfold(self, draft: str) -> str:
        return LABEL.sub(lambda label: self._by_label.get(label[0], label[0]), draft)
