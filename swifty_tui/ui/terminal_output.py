"""Sends a terminal only what has changed on the screen, and lets the terminal do the scrolling.

Textual sends every row that it has repainted, with both colours for each segment. While a reply
streams that is the whole chat in every frame, which is too much for a slow SSH link.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import Color, ColorSystem
from rich.style import Style
from textual.strip import Strip

RUN_OVERHEAD = 20  # roughly the bytes that it takes to place and colour a run
LEAST_SCROLLED_ROWS = 3

# Terminals disagree on the width of emoji, of combining marks and of some scripts.
_UNSURE_WIDTH = re.compile(r"[^\x00-\u02ff\u2010-\u25ff]")
_ATTRIBUTES = {"bold": 1, "dim": 2, "italic": 3, "underline": 4, "blink": 5, "reverse": 7, "strike": 9}


class Pen(NamedTuple):
    """A style as SGR parameters."""

    attributes: str = ""
    foreground: str = ""
    background: str = ""
    link: str = ""


class Run(NamedTuple):
    """Text in one style, at a column."""

    x: int
    text: str
    pen: Pen


class Piece(NamedTuple):
    """The part of a row that one widget has drawn."""

    x: int
    end: int
    strip: Strip
    runs: frozenset[Run]


Row = frozenset[Run]


class Painter:
    """Remembers what the terminal shows, and turns each update into escape sequences."""

    def __init__(self, colours: ColorSystem) -> None:
        self._colours = colours
        self._pieces: dict[int, list[Piece]] = {}
        self._rows: dict[int, Row] = {}

    def paint(self, strips: Iterable[tuple[int, int, Strip]], whole: bool = False) -> str:
        """Takes strips with their row and column. A `whole` screen is sent in full, whatever was there."""
        if whole:
            self._pieces, self._rows = {}, {}
        # Widgets cache their strips, so a row that has only moved is not taken apart again.
        known = {(id(piece.strip), piece.x): piece for row in self._pieces.values() for piece in row}
        shown, touched = dict(self._rows), set()
        for y, x, strip in strips:
            self._place(y, known.get((id(strip), x)) or self._piece(x, strip))
            touched.add(y)
        for y in touched:
            self._rows[y] = Row().union(*[piece.runs for piece in self._pieces[y]])
        scroll, missing = _cheapest_update(shown, self._rows, touched)
        return scroll + _write(missing)

    def _piece(self, x: int, strip: Strip) -> Piece:
        runs: list[Run] = []
        end = x
        for text, style, _ in strip:
            pen = _pen(style, self._colours)
            if runs and runs[-1].pen == pen:
                runs[-1] = Run(runs[-1].x, runs[-1].text + text, pen)
            elif text:
                runs.append(Run(end, text, pen))
            end += cell_len(text)
        return Piece(x, end, strip, frozenset(run for run in runs if cell_len(run.text)))

    def _place(self, y: int, new: Piece) -> None:
        row = [new]
        for old in self._pieces.get(y, ()):
            if old.end <= new.x or old.x >= new.end:
                row.append(old)
                continue
            if old.x < new.x:
                row.append(self._piece(old.x, old.strip.crop(0, new.x - old.x)))
            if old.end > new.end:
                row.append(self._piece(new.end, old.strip.crop(new.end - old.x, old.end - old.x)))
        self._pieces[y] = row


@lru_cache(maxsize=4096)
def _pen(style: Style | None, colours: ColorSystem) -> Pen:
    def codes(colour: Color | None, foreground: bool) -> str:
        if colour is None or colour.is_default:
            return ""
        return ";".join(colour.downgrade(colours).get_ansi_codes(foreground))

    if style is None:
        return Pen()
    attributes = ";".join(str(code) for name, code in _ATTRIBUTES.items() if getattr(style, name))
    return Pen(attributes, codes(style.color, True), codes(style.bgcolor, False), style.link or "")


def _cheapest_update(
    shown: dict[int, Row], wanted: dict[int, Row], touched: set[int]
) -> tuple[str, dict[int, Row]]:
    """Returns the sequence that scrolls the terminal, if that saves bytes, and the runs left to write."""
    missing = {y: runs for y in touched if (runs := wanted[y] - shown.get(y, Row()))}
    if not (scroll := _find_scroll(shown, missing)):
        return "", missing
    top, bottom, distance = scroll
    region = range(top, bottom + 1)
    after = missing | {
        y: wanted[y] - (shown[y + distance] if y + distance in region else Row()) for y in region
    }
    if _cost(after) >= _cost(missing):
        return "", missing
    # Deleting or inserting lines within margins works on more terminals than the scroll commands do.
    move = f"{distance}M" if distance > 0 else f"{-distance}L"
    return f"\x1b[{top + 1};{bottom + 1}r\x1b[{top + 1}H\x1b[{move}\x1b[r", after


def _find_scroll(shown: dict[int, Row], missing: dict[int, Row]) -> tuple[int, int, int] | None:
    """Returns the first and last row of a region whose content has moved, and by how many rows upwards."""
    if len(missing) < LEAST_SCROLLED_ROWS:
        return None
    was_at = {run: y for y in missing for run in shown.get(y, ())}
    moves = {(y, was_at[run] - y) for y, runs in missing.items() for run in runs if run in was_at}
    for distance, count in Counter(distance for _, distance in moves).most_common(1):
        rows = [row for y, moved in moves if moved == distance for row in (y, y + distance)]
        if count >= LEAST_SCROLLED_ROWS and all(y in shown for y in range(min(rows), max(rows))):
            return min(rows), max(rows), distance
    return None


def _cost(rows: dict[int, Row]) -> int:
    return sum([len(run.text) + RUN_OVERHEAD for runs in rows.values() for run in runs])


def _write(rows: dict[int, Row]) -> str:
    parts, current = [], Pen()
    for y in sorted(rows):
        cursor = None
        for x, text, pen in sorted(rows[y]):
            if not pen.attributes and not text.strip(" "):
                pen = Pen("", current.foreground, pen.background, pen.link)  # blanks show no foreground
            if x != cursor:
                parts.append(f"\x1b[{y + 1};{x + 1}H")
            parts.append(_change_pen(current, pen))
            cursor, current = x + cell_len(text), pen
            if not text.isascii() and _UNSURE_WIDTH.search(text):
                parts.append(f"\x1b[{cursor - x}X")  # erases the cells, in case the text takes fewer
                cursor = None
            parts.append(text)
    return "".join([*parts, _change_pen(current, Pen())])


@lru_cache(maxsize=4096)
def _change_pen(old: Pen, new: Pen) -> str:
    if old.attributes != new.attributes or new == Pen():
        codes = ["0", new.attributes, new.foreground, new.background] if old != new else []
    else:
        codes = [
            "" if old.foreground == new.foreground else new.foreground or "39",
            "" if old.background == new.background else new.background or "49",
        ]
    sequence = f"\x1b[{';'.join(filter(None, codes))}m" if any(codes) else ""
    if old.link != new.link:
        # Rows with the same id are one link to the terminal.
        link_id = f"id={zlib.crc32(new.link.encode()):x}" if new.link else ""
        sequence += f"\x1b]8;{link_id};{new.link}\x1b\\"
    return sequence
