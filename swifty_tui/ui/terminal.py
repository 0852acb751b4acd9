"""Corrects how Textual reads unusual characters and draws under NO_COLOR."""

from functools import cache, lru_cache

from rich.color import Color as RichColor
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.color import Color
from textual.filter import LineFilter
from textual.widget import Widget

from swifty_tui.ui.text import plain

# Contrast with the theme's background, from 0 to 1.
DIM_BELOW = 0.45
REVERSE_FROM = 0.125


def as_typed(event: events.Event) -> events.Event:
    """Turns a key that Textual would drop as unprintable, such as a wide space or a joiner, into a paste."""
    if isinstance(event, events.Key) and not event.is_printable:
        character = event.character or ""
        if not character.isascii() and plain(character):
            return events.Paste(character)
    return event


def fitted_paste(paste: events.Paste, field: Widget | None) -> events.Paste:
    """Cleans a paste for Textual's own fields, which keep control codes. An `Input` keeps only one line."""
    from textual.widgets import Input, TextArea

    if isinstance(field, Input):
        return events.Paste(" ".join(plain(paste.text).replace("\t", " ").splitlines()))
    return events.Paste(plain(paste.text)) if type(field) is TextArea else paste


class _Colourless(LineFilter):
    """Removes colour for NO_COLOR. Faint text becomes dim, and a highlight becomes reversed."""

    def __init__(self, background: Color) -> None:
        super().__init__()
        self._brightness = background.brightness

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            Segment(text, style and _without_colour(style, self._brightness)) for text, style, _ in segments
        ]


@cache
def colourless(background: str) -> LineFilter:
    """Returns the same filter for the same background, because Textual caches rows by their filter."""
    return _Colourless(Color.parse(background))


@lru_cache(maxsize=1024)
def _without_colour(style: Style, background: float) -> Style:
    def contrast(colour: RichColor) -> float:
        return abs(Color.from_rich_color(colour).brightness - background) / max(background, 1 - background)

    if style.bgcolor and contrast(style.bgcolor) >= REVERSE_FROM:
        return style.without_color + Style(reverse=not style.reverse)
    if style.color and contrast(style.color) < DIM_BELOW:
        return style.without_color + Style(dim=True)
    return style.without_color
