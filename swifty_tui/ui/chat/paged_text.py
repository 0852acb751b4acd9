"""A text of any size, read a page at a time."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain, pairwise
from os import SEEK_END
from typing import BinaryIO

from swifty_tui.ui.chat.lines import Line, Span, Spans, split, wrap
from swifty_tui.ui.chat.viewport import Position
from swifty_tui.ui.text import plain

PAGE = 4096
TAB = 4
SEARCH_CHUNK = 1 << 20

_CURRENT = "warning reverse"


class PagedText:
    """A text as blocks of about `PAGE` bytes. Each starts on a line, unless that is longer than a page."""

    def __init__(self, open_source: Callable[[], BinaryIO]) -> None:
        self._open = open_source
        with open_source() as source:
            self.size = source.seek(0, SEEK_END)
        self._query = ""
        self._found = -1  # the offset of the current match
        self._page = lru_cache(maxsize=64)(self._draw)

    def __len__(self) -> int:
        return -(-self.size // PAGE)

    def rows(self, index: int, width: int) -> list[Line]:
        return self._page(index, width)

    def _read(self, start: int, end: int) -> bytes:
        try:
            with self._open() as source:
                source.seek(start)
                return source.read(end - start)
        except OSError:  # it was removed while being shown
            return b""

    def start_of(self, index: int) -> int:
        if index == 0 or index >= len(self):
            return min(index * PAGE, self.size)
        data = self._read(index * PAGE, (index + 1) * PAGE)
        first_character = next((n for n, byte in enumerate(data[:4]) if byte & 0xC0 != 0x80), len(data[:3]))
        return index * PAGE + (data.find(b"\n") + 1 or first_character)

    def _text(self, start: int, end: int) -> str:
        return plain(self._read(start, end).decode("utf-8-sig", "replace"))

    def _draw(self, index: int, width: int) -> list[Line]:
        start, end = self.start_of(index), self.start_of(index + 1)
        text = self._text(start, end)
        current = len(self._text(start, self._found)) if start <= self._found < end else -1
        rows: list[Line] = []
        for line in text.removesuffix("\n").split("\n") if text else ():
            rows += wrap(self._marked(line, current), width)
            current -= len(line) + 1
        if rows and not text.endswith("\n"):
            rows[-1] = rows[-1]._replace(wraps=True)
        return rows

    def _marked(self, line: str, current: int) -> Spans:
        matches = re.finditer(re.escape(self._query), line, re.ASCII | re.IGNORECASE) if self._query else ()
        ends = [*chain.from_iterable(match.span() for match in matches), len(line)]
        spans, column = [], 0
        for n, (piece, start) in enumerate(zip(split((Span(line),), ends), [0, *ends], strict=False)):
            role = "" if n % 2 == 0 else _CURRENT if start == current else "match underline"
            for span in piece:
                lead = column % TAB  # tab stops count from the start of the line
                spans.append(Span((" " * lead + span.text).expandtabs(TAB)[lead:], role))
                column += len(spans[-1].text)
        return tuple(spans)

    def find(self, query: str, offset: int, backward: bool, cancelled: Callable[[], bool]) -> int | None:
        """Finds the next match from `offset`, or the last before it. Wraps around, and ignores ASCII case."""
        needle = query.encode(errors="replace").lower()
        edges = (
            [*range(offset, self.size, SEARCH_CHUNK), self.size],
            [*range(0, offset, SEARCH_CHUNK), offset],
        )
        chunks = [chunk for part in edges for chunk in pairwise(part)]
        for start, end in reversed(chunks) if backward else chunks:
            if cancelled():
                break
            data = self._read(start, end + len(needle) - 1).lower()
            if (at := data.rfind(needle) if backward else data.find(needle)) >= 0:
                return start + at
        return None

    def mark(self, query: str, found: int | None) -> None:
        self._query, self._found = query, -1 if found is None else found
        self._page.cache_clear()

    def position_of_match(self, width: int) -> Position:
        index = self._found // PAGE
        index -= self._found < self.start_of(index)
        rows = self.rows(index, width)
        marked = (row for row, line in enumerate(rows) if any(span.role == _CURRENT for span in line.spans))
        return Position(index, next(marked, 0))
