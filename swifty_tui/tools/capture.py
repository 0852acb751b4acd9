"""Collects a command's output in flat memory, with keys masked."""

import contextlib
from pathlib import Path
from typing import BinaryIO

from swifty_tui.base.masking import MASK
from swifty_tui.base.text import format_bytes
from swifty_tui.project.files import as_text
from swifty_tui.tools.interface import ResultFacts, ToolContext, ToolOutput
from swifty_tui.tools.terminal_text import final_text

MAX_SAVED_BYTES = 2 << 30
MAX_CLEANED_BYTES = 1 << 20  # up to this size, output may fit the context once its redrawn lines are gone
EDGE_BYTES = 4_000  # kept from each end of an output that went to a file
LIVE_LINES = 12


class Capture:
    """A command's output. It stays in memory while it would fit the context, and then streams to a file."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._keys = [key.encode() for key in context.mask.keys]
        self._held = b""  # may turn out to be the start of a key
        self._start = bytearray()
        self._end = b""
        self._size = 0
        self._overflowed = False
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        self._loss = ""

    def add(self, chunk: bytes) -> None:
        data = self._held + chunk
        for key in self._keys:
            data = data.replace(key, MASK.encode())
        safe = len(data) - max((_unfinished(key, data) for key in self._keys), default=0)
        self._held = data[safe:]
        self._keep(data[:safe])

    def tail(self) -> str:
        return final_text(as_text(self._end))

    def latest_lines(self) -> str:
        lines = self.tail().rstrip().split("\n")[-LIVE_LINES:]
        return "\n".join(line.removesuffix("\r") for line in lines)

    def continued(self, context: ToolContext) -> "Capture":
        """Returns a capture for the rest of the stream, which also masks a key split between the two."""
        following = Capture(context)
        following._held, self._held = self._held, b""
        return following

    def finish(
        self, last_line: str = "", *, failed: bool = False, facts: ResultFacts | None = None
    ) -> ToolOutput:
        self._keep(self._held)
        self._held = b""
        self._close_file()
        text, original, saved = self._shown()
        if notes := "\n".join(filter(None, [original, self._loss, last_line])):
            text += notes if not text or text.endswith("\n") else f"\n{notes}"
        return ToolOutput(text or "[No output]", failed, facts or ResultFacts(), saved=saved)

    def _shown(self) -> tuple[str, str, Path | None]:
        """Returns the text for the model, a note on its original, and the file if the text is only a part."""
        context = self._context
        if len(self._start) == self._size:
            printed = as_text(self._start)
            text = context.mask(final_text(printed))  # colour codes may have split a key
            if text == printed and not self._overflowed:
                return text, "", None
            if len(text) <= context.max_chars:
                if not self._overflowed:
                    self._start_file()
                    self._close_file()
                original = (
                    self._path and f"[Terminal codes left out. Original: {context.home.shorten(self._path)}]"
                )
                return text, original or "", None
        edge = min(EDGE_BYTES, context.max_chars // 4)
        start, end = (final_text(as_text(data)) for data in (self._start[: context.max_chars], self._end))
        return f"{start[:edge]}\n[… {format_bytes(self._size)} in all …]\n{end[-edge:]}", "", self._path

    def _keep(self, data: bytes) -> None:
        self._size += len(data)
        self._end = (self._end + data[-EDGE_BYTES:])[-EDGE_BYTES:]
        limit = self._context.max_chars
        if not self._overflowed or self._size <= MAX_CLEANED_BYTES:
            self._start += data
        if self._overflowed:
            excess = max(0, self._size - MAX_SAVED_BYTES)
            self._write(data[: len(data) - excess])
            if excess and not self._loss:
                self._loss = f"[Only the first {format_bytes(MAX_SAVED_BYTES)} of the output were saved.]"
        elif len(self._start) > limit and len(as_text(self._start)) > limit:
            self._overflowed = True
            self._start_file()

    def _start_file(self) -> None:
        try:
            self._path = self._context.new_file(".txt")
            self._file = self._path.open("wb")
        except OSError as error:
            self._give_up(error)
        self._write(self._start)

    def _write(self, data: bytes | bytearray) -> None:
        try:
            if self._file and not self._loss:
                self._file.write(data)
        except OSError as error:
            self._give_up(error)

    def _close_file(self) -> None:
        try:
            if self._file:
                self._file.close()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """Deletes the saved output after a failed write, since the log needs the space more."""
        self._loss = f"[The full output could not be saved: {error.strerror or error}.]"
        with contextlib.suppress(OSError):
            if self._file:
                self._file.close()
        with contextlib.suppress(OSError):
            if self._path:
                self._path.unlink()
        self._file = self._path = None


def _unfinished(key: bytes, data: bytes) -> int:
    """Returns how many bytes at the end of `data` could be the start of `key`."""
    end = data[1 - len(key) :]
    at = end.find(key[0])
    while at >= 0 and not key.startswith(end[at:]):
        at = end.find(key[0], at + 1)
    return len(end) - at if at >= 0 else 0
