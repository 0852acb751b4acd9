"""The MCP servers, each with its state and its cost, and a switch."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.commands import ToggleServer
from swifty_tui.protocol.events import Event, ServersChanged
from swifty_tui.protocol.values import ServerRow
from swifty_tui.ui.link import DialogRequested, listen, send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import FAILED, OFF, ON, RUNNING, WARNING, one_line
from swifty_tui.ui.widgets import Hint, Panel, TextRows, hint_line, spread

REASON_CHARS = 150
GLYPHS = {
    "off": (OFF, "$text-disabled"),
    "connecting": (RUNNING, "$primary"),
    "ready": (ON, "$success"),
    "sign-in needed": (WARNING, "$warning"),
    "failed": (FAILED, "$error"),
}


def describe_state(server: ServerRow) -> Content:
    if server.state == "ready":
        summary = f"{server.tools_loaded}/{server.tools_total} tools {format_tokens(server.tokens)}"
        return Content.styled(summary, "$text-muted")
    reason = f": {one_line(server.reason)}" if server.reason and server.state == "failed" else ""
    return Content.styled(server.state + reason, GLYPHS[server.state][1])


def _draw(server: ServerRow, width: int) -> Content:
    name = Content.assemble(GLYPHS[server.state], " ", one_line(server.name))
    room = width - min(name.cell_length, width // 2) - 1
    return spread(name, describe_state(server).truncate(room, ellipsis=True), width)


class ServerPanel(Panel):
    DEFAULT_CSS = (
        "ServerPanel { dock: bottom; #reason { display: none; color: $error; } #keys { display: none; } }"
    )
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "switch")]

    def __init__(self, warn: Callable[[str], None]) -> None:
        super().__init__("MCP servers")
        self._warn = warn
        self.menu: Menu[ServerRow] = Menu(
            _draw, empty="None yet. To add one:\nswifty-tui mcp add", pointer=False, share=0.16
        )
        self._reason = Static(id="reason")
        hints = [
            Hint("space", "on/off", "app.simulate_key('space')"),
            Hint("enter", "open", "app.simulate_key('enter')"),
        ]
        self._keys = TextRows(hint_line(hints), id="keys")

    def compose(self) -> ComposeResult:
        # The panel is docked, so notes above the list do not move its rows under a click.
        yield from (self.heading, self._keys, self._reason, self.menu)

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, ServersChanged):
            if not all(node.display for node in self.ancestors):
                self._report_problems(event.servers)
            self.menu.set_rows(event.servers)
            self._show_notes()

    def _report_problems(self, servers: Sequence[ServerRow]) -> None:
        """Reports in the chat a server that fails or needs a sign-in while the panels are folded."""
        before = {server.name: server.state for server in self.menu.rows}
        for server in servers:
            if server.state in ("failed", "sign-in needed") and server.state != before.get(server.name):
                self._warn(f"MCP server {server.name}: {describe_state(server).plain} · /mcp has more")

    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    @on(Menu.Moved)
    def _show_notes(self) -> None:
        servers = self.menu.rows
        self._show_reason(self.menu.current if self.has_focus_within else None)
        self._keys.display = bool(servers) and self.has_focus_within
        ready = sum(server.state == "ready" for server in servers)
        self.heading.set_note(f"{ready}/{len(servers)} ready" if len(servers) > 3 else "")

    def _show_reason(self, server: ServerRow | None) -> None:
        """Shows why a server failed, since its row has room for only a few words."""
        reason = one_line(server.reason, REASON_CHARS) if server and server.state == "failed" else ""
        self._reason.display = bool(reason)
        if reason:
            self._reason.update(Content(reason))

    def action_switch(self) -> None:
        if server := self.menu.current:
            send(self, ToggleServer(server.name, enabled=server.state == "off"))

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if chosen.clicked_at is None:
            self.post_message(DialogRequested(chosen.row))
        else:
            self.action_switch()
