"""Unified diffs with line numbers, highlighted only as far as they are shown."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from swifty_tui.ui.chat.highlight import highlight, language_of
from swifty_tui.ui.chat.lines import Line, Span, indent, width_of, wrap
from swifty_tui.ui.chat.styles import RoleStyles
from swifty_tui.ui.text import visible
from swifty_tui.ui.widgets import after_each_layout

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_FILL_AND_ROLE = {"+": ("added", "success"), "-": ("removed", "error")}


class DiffLine(NamedTuple):
    sign: str  # "+", "-", " ", or "" for a remark
    number: int
    text: str


def _parse(diff: str) -> Iterator[DiffLine]:
    old = new = 1
    in_hunk = False
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        sign, text = line[:1] or " ", line[1:].removesuffix("\r")
        if hunk := _HUNK.match(line):
            if in_hunk:
                yield DiffLine("", 0, "⋮")
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
        elif in_hunk and sign in "+- ":
            yield DiffLine(sign, old if sign == "-" else new, text)
            old += sign != "+"
            new += sign != "-"
        elif not line.startswith(("--- ", "+++ ")):
            yield DiffLine("", 0, line.removeprefix("\\ "))


class Diff:
    """A diff as blocks of one line each. Nothing is cut off or stripped, since it may be up for approval."""

    def __init__(self, diff: str, path: str, margin: int = 0) -> None:
        self.lines = list(_parse(diff))
        self.added = sum(line.sign == "+" for line in self.lines)
        self.removed = sum(line.sign == "-" for line in self.lines)
        self._language = language_of(path)
        self._digits = margin + len(str(max((line.number for line in self.lines), default=0)))
        self._cache: dict[int, list[Line]] = {}
        self._width = 0

    def __len__(self) -> int:
        return len(self.lines)

    def counts(self) -> tuple[Span, ...]:
        counts = ((self.added, "+", "success"), (self.removed, "−", "error"))
        return tuple(Span(f" {sign}{count:,}", role) for count, sign, role in counts if count)

    def rows(self, index: int, width: int) -> list[Line]:
        if width != self._width:
            self._cache, self._width = {}, width
        if index not in self._cache:
            self._cache[index] = self.draw(index, width)
        return self._cache[index]

    def height(self, index: int, width: int) -> int:
        text = self.lines[index].text
        if text.isascii() and text.isprintable() and len(text) <= width - self._digits - 3:
            return 1
        return len(self.draw(index, width, highlighted=False))

    def draw(self, index: int, width: int, highlighted: bool = True) -> list[Line]:
        sign, number, text = self.lines[index]
        text = visible(text).expandtabs(4)
        if not sign:
            return wrap((Span(text, "faint"),), width, indent(self._digits + 3))
        fill, role = _FILL_AND_ROLE.get(sign, ("soft", ""))
        gutter = (Span(f"{number:>{self._digits}} ", role or "faint"), Span(f"{sign} ", role))
        spans = highlight([text], self._language if highlighted else "")[0]
        return wrap(spans, width, gutter, indent(width_of(gutter)), fill, words=False)


class DiffView(ScrollView):
    """Shows a diff at its full height, or scrolls if it has less room. It draws only the rows on screen."""

    DEFAULT_CSS = "DiffView { height: auto; overflow-x: hidden; }"
    ALLOW_SELECT = False

    def __init__(self, diff: str, path: str) -> None:
        super().__init__()
        self._diff = Diff(diff, path)
        self._starts = [0]  # the first row of each line, then the height of all
        self._width = 0
        self._role_styles: RoleStyles | None = None

    def _measure(self, width: int) -> int:
        if width != self._width:
            heights = (self._diff.height(index, width) for index in range(len(self._diff)))
            self._starts, self._width = list(accumulate(heights, initial=0)), width
        return self._starts[-1]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._measure(width - 1)  # the last column is kept for a scrollbar

    def on_mount(self) -> None:
        after_each_layout(self, self._fit)

    def _fit(self) -> None:
        self.virtual_size = Size(self.size.width - 1, self._measure(self.size.width - 1))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._role_styles = None

    def render_line(self, y: int) -> Strip:
        width, row = self.size.width - 1, y + self.scroll_offset.y
        if row >= self._measure(width):
            return Strip.blank(width, self.rich_style)
        if self._role_styles is None:
            self._role_styles = RoleStyles(self.app.theme_variables, self.background_colors[1])
        index = bisect_right(self._starts, row) - 1
        return Strip(self._role_styles.paint(self._diff.rows(index, width)[row - self._starts[index]], width))
