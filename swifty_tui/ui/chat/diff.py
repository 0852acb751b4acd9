"""Unified diffs with line numbers, highlighted only as far as they are shown."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from rich.cells import cell_len

from swifty_tui.ui.chat.highlight import highlight, language_of
from swifty_tui.ui.chat.lines import Line, Span, Spans, indent, wrap
from swifty_tui.ui.text import visible

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))?")
_FILL_AND_ROLE = {"+": ("added", "success"), "-": ("removed", "error")}
_GIT_HEADERS = ("diff --git ", "index ")
HEADING = "file"
WIDEST_MEASURED = 1000  # characters; no terminal is wider


class FileDiff:
    """One file of a diff, with its counts of lines."""

    def __init__(self, path: str) -> None:
        self.path, self.language = path, language_of(path)
        self.added = self.removed = 0

    def heading(self) -> Spans:
        return (Span(" ".join(visible(self.path).split()), "bold"), *counts(self.added, self.removed))


class DiffLine(NamedTuple):
    sign: str  # "+", "-", " ", HEADING, or "" for a remark
    number: int
    text: str
    file: FileDiff


def counts(added: int, removed: int) -> Spans:
    both = ((added, "+", "success"), (removed, "−", "error"))
    return tuple(Span(f" {sign}{count:,}", role) for count, sign, role in both if count)


def _parse(diff: str, path: str) -> Iterator[DiffLine]:
    lines = diff.removesuffix("\n").split("\n") if diff else []
    file, in_hunk = FileDiff(path), False
    old = new = old_end = new_end = 0
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        sign, text = line[:1] or " ", line[1:].removesuffix("\r")
        # Inside a hunk, "--- " is a removed line that starts with "-- ".
        between_hunks = old >= old_end and new >= new_end
        if hunk := _HUNK.match(line):
            if in_hunk:
                yield DiffLine("", 0, "⋮", file)
            old, new, in_hunk = int(hunk[1]), int(hunk[3]), True
            old_end, new_end = old + int(hunk[2] or 1), new + int(hunk[4] or 1)
        elif between_hunks and line.startswith("--- ") and following.startswith("+++ "):
            name = (
                line[4:].removeprefix("a/")
                if following == "+++ /dev/null"
                else following[4:].removeprefix("b/")
            )
            file, in_hunk = FileDiff(name), False
            yield DiffLine(HEADING, 0, name, file)
        elif in_hunk and sign in "+- ":
            yield DiffLine(sign, old if sign == "-" else new, text, file)
            old, new = old + (sign != "+"), new + (sign != "-")
            file.added, file.removed = file.added + (sign == "+"), file.removed + (sign == "-")
        elif not line.startswith(("+++ ", *_GIT_HEADERS)):
            yield DiffLine("", 0, line.removeprefix("\\ "), file)


class Diff:
    """A diff as blocks of one line each. Nothing is cut off or stripped, since it may be up for approval.

    Each file gets a heading, unless the diff is of the one file at `path`.
    """

    def __init__(self, diff: str, path: str = "", margin: int = 0) -> None:
        self.lines = list(_parse(diff, path))
        self.files = [line.file for line in self.lines if line.sign == HEADING]
        if path and len(self.files) == 1:
            self.files[0].language = language_of(path)
            self.lines = [line for line in self.lines if line.sign != HEADING]
        self.added = sum(line.sign == "+" for line in self.lines)
        self.removed = sum(line.sign == "-" for line in self.lines)
        self._margin = margin
        self._digits = len(str(max((line.number for line in self.lines), default=0)))
        self._cache: dict[int, list[Line]] = {}
        self._width = 0

    def __len__(self) -> int:
        return len(self.lines)

    def counts(self) -> Spans:
        return counts(self.added, self.removed)

    @cached_property
    def _widest(self) -> int:
        code = (line.text[:WIDEST_MEASURED] for line in self.lines if line.number)
        return max((cell_len(text.expandtabs(4)) for text in code), default=0)

    def _number_cells(self, width: int) -> int:
        """The room for a line's number. The margin goes, then the numbers, if that saves all wrapping."""
        choices = (self._margin + self._digits + 1, self._digits + 1, 0)
        return next((cells for cells in choices if cells + 2 + self._widest <= width), choices[0])

    def rows(self, index: int, width: int) -> list[Line]:
        if width != self._width:
            self._cache, self._width = {}, width
        if index not in self._cache:
            self._cache[index] = self.draw(index, width)
        return self._cache[index]

    def height(self, index: int, width: int) -> int:
        text = self.lines[index].text
        if text.isascii() and text.isprintable() and len(text) <= width - self._number_cells(width) - 2:
            return 1
        return len(self.draw(index, width, highlighted=False))

    def draw(self, index: int, width: int, highlighted: bool = True, chars: int | None = None) -> list[Line]:
        """Draws a line, or only its first `chars` characters."""
        sign, number, text, file = self.lines[index]
        if sign == HEADING:
            return wrap(file.heading(), width, indent(self._margin))
        text, cells = visible(text[:chars]).expandtabs(4), self._number_cells(width)
        if not sign:
            return wrap((Span(text, "faint"),), width, indent(cells + 2))
        fill, role = _FILL_AND_ROLE.get(sign, ("soft", ""))
        gutter = (Span(f"{number} ".rjust(cells) if cells else "", role or "faint"), Span(f"{sign} ", role))
        spans = highlight([text], file.language if highlighted else "")[0]
        return wrap(spans, width, gutter, indent(cells + 2), fill, words=False)
