"""Text and diffs put together for a `BlockView`, which draws only the rows on screen."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, islice

from textual.geometry import Size
from textual.message import Message

from swifty_tui.ui.chat.lines import Line, Span, indent, wrap, wrap_text
from swifty_tui.ui.chat.view import MARGINS, BlockView
from swifty_tui.ui.chat.viewport import START, Blocks, Viewport
from swifty_tui.ui.text import visible


class Passage:
    """One block, whose rows `draw` makes once for each width."""

    def __init__(self, draw: Callable[[int], Sequence[Line]]) -> None:
        self._draw = lru_cache(maxsize=2)(draw)

    def __len__(self) -> int:
        return 1

    def rows(self, index: int, width: int) -> Sequence[Line]:
        return self._draw(width)


def prose(text: str, role: str = "") -> Passage:
    return Passage(lambda width: wrap_text(text, width, role))


def labelled(label: str, text: str, role: str = "", label_width: int = 14) -> Passage:
    """Shows a text beside its label, and wraps it under itself."""
    gutter = (Span(f"{label:<{label_width - 1}} ", "muted"),)
    return Passage(lambda width: wrap_text(text, width, role, gutter, indent(len(gutter[0].text))))


GAP = prose("")


class Verbatim:
    """Text that is up for approval, as one block a line. Nothing is cut, and control codes are visible."""

    def __init__(self, text: str, role: str = "") -> None:
        self._lines = visible(text).expandtabs(4).split("\n")
        self._role = role
        self._rows = lru_cache(maxsize=256)(self._draw)

    def __len__(self) -> int:
        return len(self._lines)

    def rows(self, index: int, width: int) -> list[Line]:
        return self._rows(index, width)

    def _draw(self, index: int, width: int) -> list[Line]:
        return wrap((Span(self._lines[index], self._role),), width)


class Document:
    """The blocks of several parts, one after the other."""

    def __init__(self, *parts: Blocks) -> None:
        self._parts = parts
        self._starts = list(accumulate(map(len, parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def rows(self, index: int, width: int) -> Sequence[Line]:
        part = bisect_right(self._starts, index) - 1
        return self._parts[part].rows(index - self._starts[part], width)


class FittedView(BlockView):
    """A view that is as tall as its blocks, up to what `most_rows` allows for the terminal's height."""

    DEFAULT_CSS = "FittedView { height: auto; }"

    class Redrawn(Message):
        pass

    def __init__(self, blocks: Blocks, most_rows: Callable[[int], int]) -> None:
        super().__init__(blocks)
        self._most_rows = most_rows

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        probe = Viewport(self.viewport.blocks)
        probe.width = max(width - MARGINS, 1)
        return len(list(islice(probe.walk(START), max(self._most_rows(viewport.height), 1))))

    def show_blocks(self, blocks: Blocks) -> None:
        super().show_blocks(blocks)
        self.refresh(layout=True)

    def on_resize(self) -> None:
        self.redraw_soon()

    def redraw(self) -> None:
        super().redraw()
        self.post_message(self.Redrawn())

    @property
    def lines_below(self) -> int:
        """How much is left to scroll through. A block that has not been reached counts as one line."""
        if self.viewport.at_end or not self.shown:
            return 0
        block, row = self.shown[-1][0]
        return len(self.viewport.rows(block)) - row - 1 + len(self.viewport.blocks) - block - 1
