"""Rows of styled text that know nothing of the theme, and how they are fitted to a width."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from rich.cells import cell_len, chop_cells

from swifty_tui.ui.text import plain

LONGEST_LINK = 2000  # terminals ignore a longer one

# Brackets belong to an address only in pairs, and punctuation only before its end.
_ADDRESS = re.compile(r"""https?://(?:[.,:;!?]*+(?:[\w/#@$%&*+=~|^-]|\([\w%.,+-]*+\)))+""")


class Span(NamedTuple):
    text: str
    role: str = ""  # names from `styles.py`, separated by spaces
    action: str = ""  # what a click on it does
    link: str = ""  # the address that the terminal opens for it


Spans = tuple[Span, ...]


class Line(NamedTuple):
    spans: Spans = ()
    gutter: Spans = ()  # drawn before the spans, and never copied
    fill: str = ""  # a role for the whole row
    wraps: bool = False  # the next row goes on with the same line of text

    @property
    def text(self) -> str:
        return "".join([span.text for span in self.spans])


BLANK = Line()
DOT = Span(" · ", "faint")


class Stack(Sequence[Line]):
    """Several lists of rows as one, behind an optional gutter. It copies no row, so it is quick to make."""

    def __init__(self, *parts: Sequence[Line], gutter: Spans = (), fill: str = "") -> None:
        self._parts = [(part, len(part)) for part in parts]
        self._length = sum(length for _, length in self._parts)
        self._gutter, self._fill = gutter, fill

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        at = range(self._length)[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        for part, length in self._parts:
            if at < length:
                row = part[at]
                break
            at -= length
        if self._gutter:
            return Line(row.spans, self._gutter + row.gutter, self._fill or row.fill, row.wraps)
        return row


def width_of(spans: Iterable[Span]) -> int:
    return sum([cell_len(span.text) for span in spans])


def indent(cells: int) -> Spans:
    return (Span(" " * cells),)


def join_with_dots(*spans: Span) -> Spans:
    """Joins the spans that have text."""
    return tuple(part for span in spans if span.text for part in (DOT, span))[1:]


def chars_that_fit(text: str, cells: int, start: int = 0) -> int:
    """Counts the characters from `start` that fit in so many cells."""
    if cells <= 0:
        return 0
    if (head := text[start : start + cells + 1]).isascii():
        return min(len(head), cells)
    head = text[start : start + 2 * cells + 16]
    if cell_len(head) <= cells:
        return len(head)
    taken = chop_cells(head, cells)[0]
    return len(taken) if cell_len(taken) <= cells else 0


def split(spans: Sequence[Span], ends: Iterable[int]) -> Iterator[Spans]:
    """Cuts spans into pieces that end at the given rising character offsets."""
    index = start = done = 0
    for end in ends:
        piece = []
        while index < len(spans) and done < end:
            text, role, action, link = spans[index]
            if part := text[max(0, done - start) : end - start]:
                piece.append(Span(part, role, action, link))
            if start + len(text) > end:
                break
            start += len(text)
            index += 1
        done = end
        yield tuple(piece)


def link_to(address: str) -> str:
    """Returns a web address in the form that a terminal's hyperlink needs, and nothing for any other text."""
    is_web = address.lower().startswith(("http://", "https://")) and len(address) <= LONGEST_LINK
    return quote(address, safe="%/:?#[]@!$&'()*+,;=") if is_web else ""


def _with_links(spans: Spans, text: str) -> Spans:
    """Makes each address in a text a hyperlink, which then holds across the rows that it is wrapped into."""
    ends = [*(edge for found in _ADDRESS.finditer(text) for edge in found.span()), len(text)]
    linked: list[Span] = []
    for n, piece in enumerate(split(spans, ends)):
        link = link_to(Line(piece).text) if n % 2 else ""
        linked += [span._replace(link=span.link or link) for span in piece]
    return tuple(linked)


def _row_ends(text: str, cells: int, words: bool) -> Iterator[int]:
    start = 0
    while (end := start + max(1, chars_that_fit(text, cells, start))) < len(text):
        if words and text[end] == " ":
            end += 1  # the space hangs over the edge, and is there to be copied
        elif words and cell_len(text[end - 1 : end + 1]) <= 2:
            space = text.rfind(" ", start + cells // 4, end)
            end = end if space < 0 else space + 1
        if end == len(text):
            break
        yield end
        start = end
    yield len(text)


def wrap(
    spans: Spans,
    width: int,
    gutter: Spans = (),
    hang: Spans | None = None,
    fill: str = "",
    words: bool = True,
) -> list[Line]:
    """Wraps one line of text. The first row gets `gutter`, and the others `hang`, which is as wide."""
    text = "".join([span.text for span in spans])
    cells = max(2, width - width_of(gutter))
    if "://" in text:
        spans = _with_links(spans, text)
    if len(text) <= cells and text.isascii():
        return [Line(spans, gutter, fill)]
    rows = list(split(spans, _row_ends(text, cells, words)))
    hang = gutter if hang is None else hang
    return [Line(row, hang if n else gutter, fill, n < len(rows) - 1) for n, row in enumerate(rows)]


def text_lines(text: str) -> list[str]:
    return plain(text).expandtabs(4).strip("\n").split("\n")


def wrap_text(
    text: str, width: int, role: str = "", gutter: Spans = (), hang: Spans | None = None
) -> list[Line]:
    """Wraps outside text of any number of lines."""
    hang = gutter if hang is None else hang
    rows: list[Line] = []
    for line in text_lines(text):
        rows += wrap((Span(line, role),), width, hang if rows else gutter, hang)
    return rows


def clip(spans: Spans, cells: int) -> Spans:
    """Cuts off what does not fit, leaving an ellipsis."""
    if width_of(spans) <= cells:
        return spans
    if cells < 1:
        return ()
    return (*next(split(spans, [chars_that_fit(Line(spans).text, cells - 1)])), Span("…", "muted"))


def at_both_ends(left: Spans, right: Spans, cells: int) -> Spans:
    """Puts `left` and `right` at the ends of one row, and shortens `left` if they do not fit."""
    if not (taken := width_of(right)):
        return clip(left, cells)
    left = clip(left, max(cells // 3, cells - taken - 2))
    return clip((*left, *indent(max(2, cells - width_of(left) - taken)), *right), cells)
