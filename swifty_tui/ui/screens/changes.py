"""/diff: the files that changed in the last turn or the whole conversation, and the diff of each."""

from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from swifty_tui.protocol.commands import ShowDiff
from swifty_tui.protocol.events import DiffShown, Event, TurnFinished
from swifty_tui.protocol.values import ChangedFile, Protection
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.view import BlockView
from swifty_tui.ui.document import Document, prose
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.panels.changes import draw_file, file_name, totals
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.widgets import Heading, TextRows, spread, tab_line

Scope = Literal["turn", "conversation"]
SCOPES: dict[Scope, str] = {"turn": "last turn", "conversation": "whole conversation"}
SCOPE_NAMES: dict[str, Scope] = {"turn": "turn", "all": "conversation", "conversation": "conversation"}


class DiffScreen(Dialog[None]):
    DEFAULT_CSS = """
    DiffScreen {
        & > #frame { padding: 0; }
        #tabs, Menu, Heading, #hints { margin: 0 1; }
        #frame > #hints { padding-top: 0; }
    }
    """
    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", "file", key_display="↑↓"),
        Binding("space", "read_on", "read on"),
        Binding("j", "scroll_diff(1)", "scroll", key_display="j k"),
        Binding("k", "scroll_diff(-1)", show=False),
        Binding("pagedown", "page(1)", show=False, priority=True),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("tab,shift+tab,left,right", "switch_scope", "turn or conversation", key_display="tab"),
        Binding("q,f6", "close", show=False),
    ]

    def __init__(self, scope: Scope | None, checkpoints: Protection, path: str = "") -> None:
        """With no scope it shows the last turn, or the conversation if that turn changed nothing."""
        self._scope: Scope = scope or "turn"
        super().__init__("Changes", full=True, asks=ShowDiff(self._scope))
        self._may_widen = scope is None
        self._checkpoints = checkpoints
        self._path = path
        self._tabs = TextRows(id="tabs")
        self._files: Menu[ChangedFile] = Menu(draw_file, empty="Working it out…", share=0.22)
        self._heading = Heading()
        self._view = BlockView(Document())
        self._view.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield from (self._tabs, self._files, self._heading, self._view)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_tabs)

    def follow(self, event: Event) -> None:
        if isinstance(event, TurnFinished):
            self.send(ShowDiff(self._scope))
        elif isinstance(event, DiffShown) and event.scope == self._scope:
            if self._may_widen and not event.files:
                self.action_switch_scope()
            else:
                self._show_files(event.files)

    def _show_files(self, files: tuple[ChangedFile, ...]) -> None:
        self._may_widen = False
        self._files.empty = f"No file changed in the {SCOPES[self._scope]}."
        if self._checkpoints.state == "off":
            self._files.empty = "Checkpoints are off, so Swifty cannot tell all that changed."
        paths = [file.path for file in files]
        self._files.set_rows(files, paths.index(self._path) if self._path in paths else 0)
        self._show_tabs()
        self._show_diff()

    def _show_tabs(self) -> None:
        tabs = tab_line(list(SCOPES.values()), list(SCOPES).index(self._scope))
        files = self._files.rows
        self._tabs.show(spread(tabs, totals(files) if files else Content(), self._tabs.size.width))

    def _show_diff(self) -> None:
        file = self._files.current
        self._heading.display = file is not None
        if file is None:
            is_off = self._checkpoints.state == "off"
            self._view.show_blocks(prose(self._checkpoints.detail if is_off else "", "muted"))
            return
        self._path = file.path
        self._heading.set_title(file_name(file.path), f"{self._files.index + 1} of {len(self._files.rows)}")
        diff = Diff(file.diff, file.path)
        self._view.show_blocks(diff if len(diff) else prose("There are no lines to show.", "muted"))

    def on_menu_moved(self, moved: Menu.Moved) -> None:
        if moved.row.path != self._path:
            self._show_diff()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if chosen.row.path != self._path:
            self._show_diff()

    def action_move(self, rows: int) -> None:
        self._files.action_move(rows)

    def action_scroll_diff(self, rows: int) -> None:
        self._view.scroll_rows(rows)

    def action_page(self, direction: int) -> None:
        self._view.page(direction)

    def action_read_on(self) -> None:
        if self._view.viewport.at_end:
            self.action_move(1)
        else:
            self.action_page(1)

    def action_switch_scope(self) -> None:
        self.action_show_tab(1 - list(SCOPES).index(self._scope))

    def action_show_tab(self, index: int) -> None:
        self._may_widen = False
        self._scope = list(SCOPES)[index]
        self.send(ShowDiff(self._scope))
