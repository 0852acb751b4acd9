"""The lines at the top and the foot of the screen."""

from collections.abc import Sequence
from pathlib import Path

from textual.content import Content
from textual.timer import Timer

from swifty_tui.base.paths import with_tilde
from swifty_tui.protocol.events import Event, StatusChanged
from swifty_tui.ui.hints import Hint, hint_line
from swifty_tui.ui.line import Lines, spread
from swifty_tui.ui.link import listen
from swifty_tui.ui.text import one_line

FLASH_SECONDS = 2.0


class Header(Lines):
    DEFAULT_CSS = "Header { padding: 0 1; }"

    def __init__(self, project: Path) -> None:
        super().__init__()
        self._project = one_line(with_tilde(project))
        self._branch = ""
        self._scripted = False

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, StatusChanged):
            self._project = one_line(with_tilde(Path(event.status.project)))
            self._branch, self._scripted = one_line(event.status.branch), event.status.scripted
            self.refresh()

    def render(self) -> Content:
        label = Content.styled(" demo: scripted model " * self._scripted, "bold reverse $warning")
        room = max(self.size.width - label.cell_length - len(self._branch) - 12, 12)
        project = self._project if len(self._project) <= room else "…" + self._project[1 - room :]
        place = Content.assemble(("swifty", "bold $primary"), f"  {project}  ", (self._branch, "$text-muted"))
        return spread(place, label, self.size.width)


class Footer(Lines):
    DEFAULT_CSS = "Footer { dock: bottom; padding: 0 1; }"

    def __init__(self, hints: Sequence[Hint]) -> None:
        super().__init__()
        self._hints = hint_line(hints)
        self._flash = ""
        self._fading: Timer | None = None

    def flash(self, text: str) -> None:
        """A passing word that does not belong in the transcript."""
        self._flash = text
        self.refresh()
        if self._fading:
            self._fading.stop()
        self._fading = self.set_timer(FLASH_SECONDS, lambda: self.flash("")) if text else None

    def render(self) -> Content:
        return spread(self._hints, Content.styled(self._flash, "bold"), self.size.width)
