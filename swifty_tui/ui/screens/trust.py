"""Asks whether a project's own settings may take effect."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.protocol.commands import AnswerTrust
from swifty_tui.protocol.events import TrustRequested
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import visible
from swifty_tui.ui.widgets import CappedScroll

ANSWERS = {False: "No, go on without these settings", True: "Yes, trust this project until they change"}


class TrustScreen(Dialog[None]):
    DEFAULT_CSS = """
    TrustScreen {
        CappedScroll { margin: 1 0; }
        Static.item { padding-left: 2; }
    }
    """
    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "choose"),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", "scroll", key_display="pgdn", priority=True),
        Binding("escape", "close", "no"),
    ]

    def __init__(self, request: TrustRequested) -> None:
        super().__init__("Trust this project?")
        self._request = request
        self._menu: Menu[bool] = Menu(lambda trusted, _: Content(ANSWERS[trusted]), list(ANSWERS))
        self._list = CappedScroll(share=0.55)

    def compose_body(self) -> ComposeResult:
        request = self._request
        yield Static(Content.styled(visible(request.project), "bold"))
        sections = {
            "Its settings would run or change this:": request.settings,
            "It gives the model these instructions, skills and commands:": request.contents,
        }
        with self._list:
            for heading, items in sections.items():
                if items:
                    yield Static(heading, classes="muted")
                    yield Static(Content(visible("\n".join(items))), classes="item")
        yield self._menu

    def on_key(self, event: events.Key) -> None:
        if event.is_printable:  # someone who had not noticed the question is still writing a prompt
            event.stop()
            self.app.screen_stack[0].query_one("Editor").post_message(events.Key(event.key, event.character))

    def on_paste(self, event: events.Paste) -> None:
        self.app.screen_stack[0].query_one("Editor").post_message(events.Paste(event.text))

    def action_page(self, direction: int) -> None:
        self._list.page(direction)

    def action_choose(self) -> None:
        self._menu.action_choose()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        self._answer(chosen.row)

    def action_close(self) -> None:
        self._answer(False)

    def _answer(self, trusted: bool) -> None:
        if self.is_active:
            self.send(AnswerTrust(self._request.question_id, trusted))
            self.dismiss(None)
