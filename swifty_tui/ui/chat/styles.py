"""Turns the roles of spans into the styles of the current theme."""

from collections.abc import Mapping

from rich.segment import Segment
from rich.style import Style
from textual.color import Color

from swifty_tui.ui.chat.lines import Line

# Each role is a theme variable and how much of it shows over the background.
_FOREGROUNDS = {
    "text": ("foreground", 1.0),
    "soft": ("foreground", 0.8),
    "muted": ("foreground", 0.64),
    "faint": ("foreground", 0.4),
    "accent": ("primary", 1.0),
    "success": ("success", 1.0),
    "warning": ("warning", 1.0),
    "error": ("error", 1.0),
    "code": ("text-primary", 1.0),
    "keyword": ("text-primary", 1.0),
    "name": ("text-secondary", 1.0),
    "string": ("text-success", 1.0),
    "number": ("text-warning", 1.0),
}
_BACKGROUNDS = {
    "panel": ("foreground", 0.05),
    "added": ("success", 0.14),
    "removed": ("error", 0.14),
    "match": ("warning", 0.3),
}
_ATTRIBUTES = ("bold", "italic", "underline", "strike", "reverse")


class RoleStyles(dict[str, Style]):
    """Maps roles, such as "muted italic", to styles."""

    def __init__(self, variables: Mapping[str, str], background: Color) -> None:
        def blend(variable: str, share: float) -> Color:
            color = Color.parse(variables[variable])
            return color if color.ansi is not None else background.blend(color, share * color.a, 1)

        self.update({role: Style(color=blend(*colour).rich_color) for role, colour in _FOREGROUNDS.items()})
        self.update({role: Style(bgcolor=blend(*colour).rich_color) for role, colour in _BACKGROUNDS.items()})
        self.update({name: Style.parse(name) for name in _ATTRIBUTES})
        if background.ansi is not None:  # the terminal's own colours cannot be mixed
            self.update(dict.fromkeys(_BACKGROUNDS, Style()))
        self.background = background
        self._parts = dict(self)
        self._base = self["text"] + Style(bgcolor=background.rich_color)
        self.clear()

    def __missing__(self, roles: str) -> Style:
        style = self[roles] = Style.chain(self._base, *(self._parts[role] for role in roles.split()))
        return style

    def paint(self, line: Line, width: int) -> list[Segment]:
        spans = (*line.gutter, *line.spans)
        segments = []
        for text, role, _, link in spans:
            style = self[f"{line.fill} {role}"]
            if text:
                segments.append(Segment(text, style.update_link(link) if link else style))
        return Segment.adjust_line_length(segments, width, self[line.fill])
