"""One MCP server: its tools with their switches, its resources, its prompts and its log."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.commands import DescribeServer, ReconnectServer, ToggleServer, ToggleServerTool
from swifty_tui.protocol.events import Event, ServerDescribed
from swifty_tui.protocol.values import Named, ServerRow, ServerTool
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.panels.servers import GLYPHS
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import OFF, ON, one_line, plain
from swifty_tui.ui.widgets import Hint, TextRows, spread, tab_line

TABS = ("tools", "resources", "prompts", "log")


def _draw(row: ServerTool | Named, width: int) -> Content:
    about = (one_line(row.description), "$text-muted")
    if isinstance(row, Named):
        return Content.assemble(one_line(row.name), "  ", about)
    name = one_line(row.name).split("__", 2)[-1]
    left = Content.assemble(
        (ON, "$success") if row.enabled else (OFF, "$text-disabled"), f" {name:<24} ", about
    )
    state = "off" if not row.enabled else "loaded" if row.loaded else "deferred"
    return spread(left, Content.styled(f"{state:>8} {format_tokens(row.tokens):>5}", "$text-muted"), width)


class ServerScreen(Dialog[None]):
    DEFAULT_CSS = """
    ServerScreen {
        #state { max-height: 8; }
        #tabs { margin: 1 0; }
        VerticalScroll { height: 1fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,tab", "turn(1)", priority=True),
        Binding("left,shift+tab", "turn(-1)", priority=True),
        Binding("space", "switch_tool"),
        Binding("s", "switch_server"),
        Binding("r", "reconnect"),
    ]

    def __init__(self, server: ServerRow) -> None:
        super().__init__(one_line(server.name), full=True, asks=DescribeServer(server.name))
        self._described = ServerDescribed(server, (), (), (), "")
        self._tab = TABS.index("log" if server.state == "failed" else "tools")
        self._state = Static(id="state")
        self._tabs = TextRows(id="tabs")
        self._menu: Menu[ServerTool | Named] = Menu(_draw, empty="None.", share=None)
        self._log_text = Static(classes="muted")
        self._log_view = VerticalScroll(self._log_text)

    def compose_body(self) -> ComposeResult:
        yield from (self._state, self._tabs, self._menu, self._log_view)

    def on_mount(self) -> None:
        self._redraw()

    def follow(self, event: Event) -> None:
        if isinstance(event, ServerDescribed) and event.server.name == self._described.server.name:
            self._described = event
            self._redraw()

    def _redraw(self) -> None:
        described, server = self._described, self._described.server
        state = Content(plain(f"{server.state}: {server.reason}" if server.reason else server.state))
        if server.state == "ready":
            loaded = f"{server.tools_loaded} of {server.tools_total} tools loaded"
            state += f" · {loaded} · {format_tokens(server.tokens)} tokens in each request"
        self._state.update(Content.assemble(GLYPHS[server.state], " ", state))
        lists = (described.tools, described.resources, described.prompts)
        counted = [f"{tab} {len(rows)}" for tab, rows in zip(TABS, lists, strict=False)]
        self._tabs.show(tab_line([*counted, TABS[-1]], self._tab))
        on_log = TABS[self._tab] == "log"
        self._menu.display, self._log_view.display = not on_log, on_log
        if on_log:
            self._log_text.update(Content(plain(described.log).strip() or "The server has logged nothing."))
            self._log_view.scroll_end(animate=False)
        else:
            self._menu.set_rows(lists[self._tab])
        self.set_focus(self._log_view if on_log else self._menu)
        self.set_hints(
            Hint("←→", "tabs", "screen.turn(1)"),
            Hint("space", "tool on/off", "screen.switch_tool"),
            Hint("s", "server on" if server.state == "off" else "server off", "screen.switch_server"),
            Hint("r", "sign in" if server.state == "sign-in needed" else "reconnect", "screen.reconnect"),
            Hint("escape", "close", "screen.close"),
        )

    def action_turn(self, by: int) -> None:
        self.action_show_tab((self._tab + by) % len(TABS))

    def action_show_tab(self, index: int) -> None:
        self._tab, self._menu.index = index, 0
        self._redraw()

    def on_menu_chosen(self) -> None:
        self.action_switch_tool()

    def action_switch_tool(self) -> None:
        if self._menu.display and isinstance(tool := self._menu.current, ServerTool):
            self.send(ToggleServerTool(self._described.server.name, tool.name, not tool.enabled))

    def action_switch_server(self) -> None:
        server = self._described.server
        self.send(ToggleServer(server.name, enabled=server.state == "off"))

    def action_reconnect(self) -> None:
        self.send(ReconnectServer(self._described.server.name))
