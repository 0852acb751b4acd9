"""The lines that frame the chat: the header, the prompt's border and the footer."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from textual.content import Content
from textual.timer import Timer

from swifty_tui.base.paths import Home
from swifty_tui.protocol.events import Event, StatusChanged
from swifty_tui.protocol.values import ChangedFile, Status
from swifty_tui.ui.link import listen
from swifty_tui.ui.panels.changes import follow_changes, totals
from swifty_tui.ui.text import WARNING, one_line
from swifty_tui.ui.widgets import Hint, TextRows, clickable, hint_line, spread

FLASH_SECONDS = 2.0
DOT = Content.styled(" · ", "$text-muted")
MODE_STYLES = {
    "acceptEdits": "$success",
    "auto": "bold $success",
    "plan": "$secondary",
    "bypassPermissions": "bold $error",
}
UNASKED_MODES = ("auto", "bypassPermissions")


def mode_line(mode: str, status: Status | None) -> Content:
    """Names the mode, and says whether its commands are confined once the engine knows."""
    line = clickable(Content.styled(mode, MODE_STYLES.get(mode, "$text-muted")), "screen.run('mode')")
    if status is None:
        return line
    if status.confined:
        confinement = Content.styled("sandboxed", "$success")
    elif mode == "auto" and "starting" in (status.sandbox.state, status.checkpoints.state):
        confinement = Content.styled("sandbox starting", "$text-muted")  # commands wait until it is known
    else:  # it matters most where nothing is asked
        confinement = Content.styled("not sandboxed", "$warning" if mode in UNASKED_MODES else "$text-muted")
    return Content.assemble(line, DOT, clickable(confinement, "screen.run('status')"))


def status_line(mode: str, model: str | None, status: Status | None = None) -> Content:
    """Returns what the prompt's border shows: the mode, the model and its effort."""
    parts = [
        mode_line(mode, status),
        clickable(Content(one_line(model or "no model")), "screen.run('model')"),
    ]
    if status and status.effort:
        parts.append(clickable(Content(one_line(status.effort)), "screen.run('effort')"))
    return DOT.join(parts)


class Header(TextRows):
    """Says where the conversation is held, and warns if checkpoints are off."""

    DEFAULT_CSS = "Header { padding: 0 1; }"

    def __init__(self, project: Path, home: Home) -> None:
        super().__init__()
        self._home = home
        self._project = project
        self._status: Status | None = None
        self._changed: Sequence[ChangedFile] = ()
        self._follow_changes = follow_changes(self._show_changes)
        self.shows_changes = False  # while their panel is folded

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        self._follow_changes(event)
        if isinstance(event, StatusChanged):
            self._status, self._project = event.status, Path(event.status.project)
            self.refresh()

    def _show_changes(self, files: Sequence[ChangedFile]) -> None:
        self._changed = files
        self.refresh()

    def _labels(self) -> Iterator[Content]:
        if self._changed and self.shows_changes:
            yield clickable(totals(self._changed), "screen.run('diff')")
        if self._status and self._status.checkpoints.state == "off":
            yield clickable(Content.styled(f"{WARNING} checkpoints off", "$warning"), "screen.run('status')")
        if self._status and self._status.scripted:
            yield Content.styled(" demo: scripted model ", "bold reverse $warning")

    def render(self) -> Content:
        labels = Content("  ").join(self._labels())
        branch, name = (self._status.branch, self._status.name) if self._status else ("", "")
        details = Content.assemble(
            (one_line(branch), "$text-muted"), (name and f"  {one_line(name)}", "bold")
        )
        room = max(self.size.width - labels.cell_length - details.cell_length - 12, 12)
        project = one_line(self._home.shorten(self._project))
        project = project if len(project) <= room else "…" + project[1 - room :]
        place = Content.assemble(("swifty", "bold $primary"), f"  {project}  ", details)
        return spread(place, labels, self.size.width)


class Footer(TextRows):
    DEFAULT_CSS = "Footer { dock: bottom; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._hints = Content()
        self._flash = ""
        self._fading: Timer | None = None

    def show_hints(self, hints: Sequence[Hint]) -> None:
        self._hints = hint_line(hints)
        self.refresh()

    def flash(self, text: str) -> None:
        """Shows a short message for a moment."""
        self._flash = text
        self.refresh()
        if self._fading:
            self._fading.stop()
        self._fading = self.set_timer(FLASH_SECONDS, lambda: self.flash("")) if text else None

    def render(self) -> Content:
        return spread(self._hints, Content.styled(self._flash, "bold"), self.size.width)
