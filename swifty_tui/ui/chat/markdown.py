"""Markdown that is read as it streams in.

Blocks are recognised a line at a time, so a finished line is never parsed again and a frame costs
only the open one. The author's line breaks are kept, as is usual in a chat, except within emphasis,
a code span or a link.
"""

import re
from collections.abc import Sequence

from swifty_tui.ui.chat.inline import markup_continues, pieces
from swifty_tui.ui.chat.lines import Line, Span, Spans, Stack, indent
from swifty_tui.ui.chat.markdown_parts import Fence, HorizontalRule, Part, Prose, Table, cells_of
from swifty_tui.ui.text import plain

_QUOTES = re.compile(r"(?: {0,3}> ?){0,8}")
_FENCE = re.compile(r"( *(?:[-*+] +|\d{1,9}[.)] +)?)(`{3,}+(?!.*`)|~{3,}+) *([^\s:,{]*)")
_HEADING = re.compile(r" {0,3}(#{1,6})(?: +|$)")
_RULE = re.compile(r" {0,3}([-*_=])(?: *\1){2,} *")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,}) *")
_ITEM = re.compile(r"([-*+]|\d{1,9}[.)]) +(?:\[([ xX])\] +)?")
_DELIMITER = re.compile(r":?-+:?")
_MAX_INDENT = 24
LONG_LINE = 6000  # characters. A longer line is read in pieces, each of which starts a row.
_TITLE = "bold accent"
_GAP = Prose("")


class Markdown:
    def __init__(self, text: str = "") -> None:
        self._parts: list[Part] = []
        self._open: Fence | Table | None = None  # the last part, while it can still grow
        self._depth = 0  # of the quotes around the open part
        self._previous = self._unfinished = ""
        self._mid_line = False  # the start of the unfinished line has been read, because it was long
        self._rows: list[Line] = []  # of the first `_drawn` parts
        self._drawn = self._width = 0
        if text:
            self.feed(text)
            self.finish()

    def feed(self, text: str) -> None:
        *lines, last = (self._unfinished + text).split("\n")
        for line in lines:
            self._read(_clean(self._read_start_if_long(line)))
            self._mid_line = False
        self._unfinished = self._read_start_if_long(last)

    def _read_start_if_long(self, line: str) -> str:
        """Reads all but the last piece of a long line, and returns that piece."""
        *start, rest = pieces(line, LONG_LINE)
        for piece in start:
            self._read(_clean(piece))
            self._mid_line = True
        return rest

    def finish(self) -> None:
        if self._unfinished:
            self.feed("\n")
        self._close()

    def rows(self, width: int) -> Sequence[Line]:
        if width != self._width:
            self._rows, self._drawn, self._width = [], 0, width
        # The last part may yet grow, or turn out to be a heading or the header of a table.
        for part in self._parts[self._drawn : -1]:
            self._rows += part.rows(width)
            self._drawn += 1
        preview = self._preview(width)
        if self._parts and (preview or self._parts[-1] is not _GAP):
            return Stack(self._rows, self._parts[-1].rows(width), preview)
        return Stack(self._rows, preview)

    def _preview(self, width: int) -> list[Line]:
        line = _clean(self._unfinished)
        if isinstance(self._open, Fence):
            return self._open.preview(_unquote(line)[1] if self._depth else line, width)
        if self._mid_line:
            return Prose(_close_marks(line)).rows(width)
        depth, text = _unquote(line)
        if not text.strip(" `~#*-=") or _FENCE.match(text) or text.lstrip().startswith("|"):
            return []  # what it will be is not yet known
        return _simple_part(_close_marks(text), _bars(depth)).rows(width)

    def _read(self, line: str) -> None:
        depth, text = _unquote(line)
        if self._mid_line:
            self._continue_line(line)
        elif isinstance(self._open, Fence) and depth >= self._depth:
            text = text if self._depth else line
            if self._open.is_closed_by(text):
                self._close()
            else:
                self._open.add(text)
        elif isinstance(self._open, Table) and "|" in text:
            self._open.add(text)
        else:
            self._close()
            self._begin(text, depth)

    def _continue_line(self, piece: str) -> None:
        if isinstance(self._open, Fence):
            self._open.continue_line(piece)
            return
        self._close()
        if self._parts and isinstance(last := self._parts[-1], Prose):
            self._parts[-1] = last._replace(wraps=True)
        self._parts.append(Prose(piece))
        self._previous = ""

    def _begin(self, text: str, depth: int) -> None:
        previous, self._previous, self._depth = self._previous, "", depth
        if fence := _FENCE.match(text):
            if fence[1].strip():
                self._parts.append(_simple_part(fence[1], _bars(depth)))
            self._open = Fence(fence[2], fence[3], min(len(fence[1]), _MAX_INDENT), _bars(depth))
            self._parts.append(self._open)
        elif _starts_table(previous, text):
            self._parts[-1] = self._open = Table(previous, text, _bars(depth))
        elif text.strip() or depth:
            self._add_line(text, _bars(depth))
            self._previous = text
        elif self._parts and self._parts[-1] is not _GAP:
            self._parts.append(_GAP)

    def _add_line(self, text: str, gutter: Spans) -> None:
        part = _simple_part(text, gutter)
        last = self._parts[-1] if self._parts else None
        if isinstance(last, Prose) and last.text and last.gutter == gutter and "bold" not in last.role:
            if _UNDERLINE.fullmatch(text) and not last.bullet:
                self._parts[-1] = last._replace(role=_TITLE)
                return
            goes_on = isinstance(part, Prose) and part.role == last.role and not _ITEM.match(text.lstrip())
            if goes_on and markup_continues(last.text, text.strip()):
                self._parts[-1] = last._replace(text=f"{last.text.rstrip()} {text.strip()}")
                return
        self._parts.append(part)

    def _close(self) -> None:
        if isinstance(self._open, Fence):
            self._open.close()
        self._open = None


def _clean(line: str) -> str:
    return plain(line.replace("\r", "")).expandtabs(4)


def _unquote(line: str) -> tuple[int, str]:
    marks = quotes[0] if (quotes := _QUOTES.match(line)) else ""
    return marks.count(">"), line[len(marks) :]


def _bars(depth: int) -> Spans:
    return (Span("│ " * depth, "faint"),) if depth else ()


def _starts_table(header: str, line: str) -> bool:
    if "|" not in header or "|" not in line:
        return False
    cells = cells_of(line)
    return 0 < len(cells) == len(cells_of(header)) and all(map(_DELIMITER.fullmatch, cells))


def _close_marks(text: str) -> str:
    """Shows code and bold text as such before their closing marks have arrived."""
    if text.count("`") % 2:
        return text[:-1] if text.endswith("`") else text + "`"
    return text.rstrip("* ") + "**" * (text.rstrip("* ").count("**") % 2)


def _simple_part(line: str, gutter: Spans) -> Part:
    if heading := _HEADING.match(line):
        return Prose(line[heading.end() :].rstrip(), _TITLE if len(heading[1]) < 3 else "bold", gutter)
    if _RULE.fullmatch(line):
        return HorizontalRule(gutter)
    text, role = line.lstrip(" "), "muted" if gutter else ""
    margin = min(len(line) - len(text), _MAX_INDENT)
    bullet = indent(margin) if margin else ()
    if item := _ITEM.match(text):
        mark = item[1] if item[1][0].isdigit() else "◦" if margin else "•"
        mark = {None: mark, " ": "☐"}.get(item[2], "☑")
        bullet, text = (*bullet, Span(f"{mark} ", "muted")), text[item.end() :]
    return Prose(text, role, gutter, bullet)


class StreamedText:
    """Markdown that arrives in pieces, and is parsed only when it is drawn."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._markdown: Markdown | None = None
        self._read = 0  # how many pieces `_markdown` has had
        self.finished = False

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def __str__(self) -> str:
        return "".join(self._pieces)

    def add(self, piece: str) -> None:
        if piece:
            self._pieces.append(piece)

    def finish(self, text: str) -> None:
        """Takes the whole text, which may differ from what was streamed."""
        if text != str(self):
            self._pieces, self._markdown = [text] if text else [], None
        self.finished = True

    def ending(self, chars: int) -> str:
        return "".join(piece[-chars:] for piece in self._pieces[-chars:])[-chars:]

    def rows(self, width: int) -> Sequence[Line]:
        markdown, read = (self._markdown, self._read) if self._markdown else (Markdown(), 0)
        self._markdown = None  # if parsing fails half-way, the next draw must not go on from there
        markdown.feed("".join(self._pieces[read:]))
        if self.finished:
            markdown.finish()
        self._markdown, self._read = markdown, len(self._pieces)
        return markdown.rows(width)
