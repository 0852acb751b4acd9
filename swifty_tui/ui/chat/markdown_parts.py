"""The parts of a Markdown text. Fences and tables grow by lines, and keep the rows they have drawn."""

import re
from itertools import zip_longest
from typing import NamedTuple, Protocol

from swifty_tui.ui.chat.highlight import highlight
from swifty_tui.ui.chat.inline import inline, wrap_markup
from swifty_tui.ui.chat.lines import Line, Span, Spans, indent, width_of, wrap

_CELL_EDGE = re.compile(r"(?<!\\)\|")
_COLUMN_GAP = 3
_NARROWEST_COLUMN = 4


class Part(Protocol):
    def rows(self, width: int) -> list[Line]: ...


class Prose(NamedTuple):
    text: str
    role: str = ""
    gutter: Spans = ()
    bullet: Spans = ()
    wraps: bool = False  # the next part goes on with the same line

    def rows(self, width: int) -> list[Line]:
        hang = self.gutter + indent(width_of(self.bullet)) if self.bullet else self.gutter
        first, *rest = wrap_markup(
            self.text if self.wraps else self.text.rstrip(), self.role, width, self.gutter + self.bullet, hang
        )
        # The bullet is text to be copied, though the rows below hang clear of it.
        rows = [Line(self.bullet + first.spans, self.gutter, wraps=first.wraps), *rest]
        rows[-1] = rows[-1]._replace(wraps=self.wraps)
        return rows


class HorizontalRule(NamedTuple):
    gutter: Spans

    def rows(self, width: int) -> list[Line]:
        return [Line(gutter=(*self.gutter, Span("─" * (width - width_of(self.gutter)), "faint")))]


class Fence:
    """A code block. It is highlighted line by line while it is open, then once as a whole."""

    def __init__(self, mark: str, language: str, margin: int, gutter: Spans) -> None:
        self._mark, self._language, self._margin = mark, language, margin
        self._gutter = (*gutter, *indent(margin + 2))
        self._lines: list[str] = []
        self._continuations: set[int] = set()  # those of `_lines` that are later pieces of a long line
        self._spans: list[Spans] = []
        self._rows: list[Line] = []
        self._drawn = self._width = 0

    def is_closed_by(self, line: str) -> bool:
        text = line.strip()
        deep = len(line) - len(line.lstrip()) > self._margin + 3
        return text.startswith(self._mark) and not text.strip(self._mark[0]) and not deep

    def add(self, line: str) -> None:
        self._lines.append(self._dedent(line))

    def continue_line(self, piece: str) -> None:
        self._continuations.add(len(self._lines))
        self._lines.append(piece)

    def close(self) -> None:
        self._spans, self._width = [], 0

    def rows(self, width: int) -> list[Line]:
        if width != self._width:
            self._rows, self._drawn, self._width = [], 0, width
        if fresh := self._lines[len(self._spans) :]:
            self._spans += highlight(fresh, self._language)
        for index, spans in enumerate(self._spans[self._drawn :], self._drawn):
            if index in self._continuations and self._rows:
                self._rows[-1] = self._rows[-1]._replace(wraps=True)
            self._rows += self._wrap(spans, width)
        self._drawn = len(self._spans)
        return self._rows

    def preview(self, line: str, width: int) -> list[Line]:
        """Draws an unfinished line, unless it may turn out to close the fence."""
        if not line.strip().strip(self._mark[0]):
            return []
        return self._wrap(highlight([self._dedent(line)], self._language)[0], width)

    def _dedent(self, line: str) -> str:
        return line[: self._margin].lstrip() + line[self._margin :]

    def _wrap(self, spans: Spans, width: int) -> list[Line]:
        return wrap(spans, width, self._gutter, fill="panel", words=False)


def cells_of(line: str) -> list[str]:
    cells = _CELL_EDGE.split(line.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]


class Table:
    def __init__(self, header: str, delimiter: str, gutter: Spans) -> None:
        self._alignments = [_alignment(cell) for cell in cells_of(delimiter)]
        self._gutter = gutter
        self._lines = [header]
        self._cells: list[list[Spans]] = []
        self._wanted = [1] * len(self._alignments)
        self._widths: list[int] = []
        self._rows: list[Line] = []
        self._drawn = 0

    def add(self, line: str) -> None:
        self._lines.append(line)

    def rows(self, width: int) -> list[Line]:
        for line in self._lines[len(self._cells) :]:
            self._measure(line)
        room = width - width_of(self._gutter) - _COLUMN_GAP * (len(self._wanted) - 1)
        if room < sum(min(wanted, _NARROWEST_COLUMN) for wanted in self._wanted):
            return [row for line in self._lines for row in Prose(line, gutter=self._gutter).rows(width)]
        if (widths := _column_widths(self._wanted, room)) != self._widths:
            rule = Span("─┼─".join("─" * cells for cells in widths), "faint")
            self._widths, self._drawn = widths, 1
            self._rows = [*self._draw(self._cells[0]), Line(gutter=(*self._gutter, rule))]
        for cells in self._cells[self._drawn :]:
            self._rows += self._draw(cells)
        self._drawn = len(self._cells)
        return self._rows

    def _measure(self, line: str) -> None:
        texts, last = cells_of(line), len(self._wanted) - 1
        texts = [*(texts + [""] * last)[:last], " | ".join(texts[last:])]
        cells = [inline(text, "" if self._cells else "bold") for text in texts]
        self._wanted = [max(wanted, width_of(cell)) for wanted, cell in zip(self._wanted, cells, strict=True)]
        self._cells.append(cells)

    def _draw(self, cells: list[Spans]) -> list[Line]:
        columns = [wrap(cell, width) for cell, width in zip(cells, self._widths, strict=True)]
        rows = []
        for pieces in zip_longest(*columns, fillvalue=Line()):
            spans: list[Span] = []
            for piece, width, alignment in zip(pieces, self._widths, self._alignments, strict=True):
                spare = width - width_of(piece.spans)  # -1 when a space hangs over the edge
                left = int(max(0, spare) * alignment)
                spans += [*indent(left), *piece.spans, *indent(spare - left + 1), Span("│ ", "faint")]
            rows.append(Line(tuple(spans[:-2]), self._gutter))
        return rows


def _alignment(delimiter: str) -> float:
    """Returns the share of a cell's spare room that goes on its left."""
    return 0.0 if not delimiter.endswith(":") else 0.5 if delimiter.startswith(":") else 1.0


def _column_widths(wanted: list[int], room: int) -> list[int]:
    """Gives narrow columns their full width, and divides the rest among the wide ones."""
    widths = list(wanted)
    for served, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - served))
        room -= widths[column]
    return widths
