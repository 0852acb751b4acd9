"""The lines at the top and the foot of the screen."""

from collections.abc import Sequence
from pathlib import Path

from textual.content import Content
from textual.timer import Timer

from swifty_tui.base.paths import Home
from swifty_tui.protocol.events import Event, StatusChanged
from swifty_tui.ui.link import listen
from swifty_tui.ui.text import one_line
from swifty_tui.ui.widgets import Hint, TextRows, hint_line, spread

FLASH_SECONDS = 2.0


class Header(TextRows):
    DEFAULT_CSS = "Header { padding: 0 1; }"

    def __init__(self, project: Path, home: Home) -> None:
        super().__init__()
        self._home = home
        self._project = one_line(home.shorten(project))
        self._branch = ""
        self._scripted = False

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, StatusChanged):
            self._project = one_line(self._home.shorten(Path(event.status.project)))
            self._branch, self._scripted = one_line(event.status.branch), event.status.scripted
            self.refresh()

    def render(self) -> Content:
        label = Content.styled(" demo: scripted model " if self._scripted else "", "bold reverse $warning")
        room = max(self.size.width - label.cell_length - len(self._branch) - 12, 12)
        project = self._project if len(self._project) <= room else "…" + self._project[1 - room :]
        place = Content.assemble(("swifty", "bold $primary"), f"  {project}  ", (self._branch, "$text-muted"))
        return spread(place, label, self.size.width)


class Footer(TextRows):
    DEFAULT_CSS = "Footer { dock: bottom; padding: 0 1; }"

    def __init__(self, hints: Sequence[Hint]) -> None:
        super().__init__()
        self._hints = hint_line(hints)
        self._flash = ""
        self._fading: Timer | None = None

    def flash(self, text: str) -> None:
        """Shows a short message for a moment."""
        self._flash = text
        self.refresh()
        if self._fading:
            self._fading.stop()
        self._fading = self.set_timer(FLASH_SECONDS, lambda: self.flash("")) if text else None

    def render(self) -> Content:
        return spread(self._hints, Content.styled(self._flash, "bold"), self.size.width)
