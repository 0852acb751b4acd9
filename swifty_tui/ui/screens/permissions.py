"""/permissions: what the user has allowed in answer to questions, and the configuration's rules."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.protocol.commands import ListGrants, RevokeGrant
from swifty_tui.protocol.events import Event, GrantsListed
from swifty_tui.protocol.values import Grant, Named
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line, visible
from swifty_tui.ui.widgets import spread

SHOWN_CHARS = 300


def _rule(row: Grant | Named) -> str:
    rule = row.rule if isinstance(row, Grant) else row.name
    return one_line(visible(rule[: SHOWN_CHARS + 1]), SHOWN_CHARS)


def _draw(row: Grant | Named, width: int) -> Content:
    if isinstance(row, Grant):
        effect, origin = "allow", f"this {row.scope}"
    else:
        effect, origin = one_line(row.description), "configuration"
    left = Content.assemble((f"{effect:<6} ", "$text-muted"), _rule(row))
    return spread(left, Content.styled(origin, "$text-muted"), width)


class PermissionsScreen(Dialog[None]):
    DEFAULT_CSS = "PermissionsScreen Static { margin-top: 1; max-height: 5; }"
    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("d,delete", "revoke", "revoke", key_display="d")]

    def __init__(self) -> None:
        super().__init__("Permissions", asks=ListGrants())
        self._rules: Menu[Grant | Named] = Menu(
            _draw, empty="You have allowed nothing for later, and the configuration has no rules.", share=0.5
        )
        self._about = Static(classes="muted")

    def compose_body(self) -> ComposeResult:
        yield from (self._rules, self._about)

    def follow(self, event: Event) -> None:
        if isinstance(event, GrantsListed):
            self._rules.set_rows([*event.grants, *event.rules])
            self.on_menu_moved()

    def on_menu_moved(self) -> None:
        row = self._rules.current
        self._about.display = row is not None
        if row:
            about = "was allowed by you." if isinstance(row, Grant) else "can be changed only in its file."
            self._about.update(Content.assemble((_rule(row), "$foreground"), f" {about}"))

    def action_revoke(self) -> None:
        if isinstance(grant := self._rules.current, Grant):
            self.send(RevokeGrant(grant))
            self.set_subtitle(f"revoked {one_line(_rule(grant), 50)}")
