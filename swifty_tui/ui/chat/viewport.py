"""A window on a long sequence of blocks, which looks only at the blocks that it shows.

A position is a block and a row in it. No total height is ever needed, so nothing costs more as the
sequence grows, and a block that changes height out of sight moves nothing.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, takewhile
from typing import NamedTuple, Protocol

from swifty_tui.ui.chat.lines import Line, Span, split


class Blocks(Protocol):
    def __len__(self) -> int: ...

    def rows(self, index: int, width: int) -> Sequence[Line]:
        """Returns a block's rows, if any. It is called for every frame, so it should cache them."""


class Position(NamedTuple):
    block: int
    row: int


START = Position(0, 0)


class Viewport:
    def __init__(self, blocks: Blocks, follows: bool = False) -> None:
        self.blocks = blocks
        self.width = self.height = 0
        self.top = START
        self.at_end = follows
        self._follows = follows

    def rows(self, index: int) -> Sequence[Line]:
        return self.blocks.rows(index, self.width)

    def walk(self, start: Position) -> Iterator[tuple[Position, Line]]:
        for index in range(start.block, len(self.blocks)):
            rows = self.rows(index)
            first = max(0, min(start.row, len(rows) - 1)) if index == start.block else 0
            for row in range(first, len(rows)):
                yield Position(index, row), rows[row]

    def above(self, position: Position, count: int) -> Position:
        index, row = position
        while count > row and index > 0:
            count -= row
            index -= 1
            row = len(self.rows(index))
        return Position(index, max(0, row - count))

    def visible(self) -> list[tuple[Position, Line]]:
        """Returns the rows on screen, and brings `top` and `at_end` up to date."""
        if not (self._follows and self.at_end):
            shown = list(islice(self.walk(self.top), self.height + 1))
            self.at_end = len(shown) <= self.height
            if not self.at_end:
                self.top = shown[0][0]  # its block may have shrunk
                return shown[: self.height]
        self.top = self.above(Position(len(self.blocks), 0), self.height)
        return list(self.walk(self.top))

    def go(self, position: Position) -> None:
        self.top, self.at_end = position, False

    def go_to_end(self) -> None:
        self.top, self.at_end = Position(len(self.blocks), 0), True

    def scroll(self, rows: int) -> None:
        if rows < 0:
            self.visible()
            self.go(self.above(self.top, -rows))
        elif below := next(islice(self.walk(self.top), rows, None), None):
            self.top = below[0]
        else:
            self.go_to_end()

    def reveal(self, index: int) -> None:
        """Scrolls as little as it takes to show a block, or the start of a tall one."""
        self.visible()
        start = Position(index, 0)
        least = self.above(Position(index + 1, 0), self.height - 1)
        if start < self.top or least > self.top:
            self.go(min(start, least) if start >= self.top else start)

    def progress(self, shown: list[tuple[Position, Line]]) -> float:
        """How far down the window is, from 0 to 1, with every block counted as equally tall."""
        if self.at_end or not shown:
            return 1.0
        before = self._depth(shown[0][0])
        return before / (before + len(self.blocks) - self._depth(shown[-1][0]))

    def _depth(self, position: Position) -> float:
        return position.block + position.row / len(self.rows(position.block))

    def go_to_share(self, share: float) -> None:
        if share >= 1 or not len(self.blocks):
            self.go_to_end()
        else:
            index, part = divmod(max(0.0, share) * len(self.blocks), 1)
            self.go(Position(int(index), int(part * len(self.rows(int(index))))))


class Point(NamedTuple):
    position: Position
    character: int


class Selection(NamedTuple):
    """Text that is selected with the mouse."""

    anchor: Point
    end: Point

    def _bounds(self, position: Position, line: Line) -> tuple[int, int]:
        first, last = sorted(self)
        if not first.position <= position <= last.position:
            return 0, 0
        start = first.character if position == first.position else 0
        return start, last.character + 1 if position == last.position else len(line.text)

    def highlight(self, position: Position, line: Line) -> Line:
        start, end = self._bounds(position, line)
        if start >= end:
            return line
        before, selected, after = split(line.spans, (start, end, max(end, len(line.text))))
        return line._replace(spans=(*before, *(Span(span.text, "reverse") for span in selected), *after))

    @classmethod
    def of_match(cls, query: str, viewport: Viewport, index: int) -> "Selection | None":
        """Selects the first match in a block, in any letter case, also where it is wrapped."""
        lines = [row.text + ("" if row.wraps else "\n") for row in viewport.rows(index)]
        pattern = r"\s+".join(map(re.escape, query.split()))
        if not pattern or not (match := re.search(pattern, "".join(lines), re.IGNORECASE)):
            return None
        starts = list(accumulate(map(len, lines), initial=0))

        def point(offset: int) -> Point:
            row = bisect_right(starts, offset) - 1
            return Point(Position(index, row), offset - starts[row])

        return cls(point(match.start()), point(match.end() - 1))

    def text(self, viewport: Viewport) -> str:
        """Returns the selected text without gutters, and with wrapped lines joined again."""
        first, last = sorted(self)
        parts = []
        for position, line in takewhile(lambda row: row[0] <= last.position, viewport.walk(first.position)):
            start, end = self._bounds(position, line)
            parts.append(line.text[start:end] + ("" if line.wraps else "\n"))
        return "".join(parts).strip("\n")
