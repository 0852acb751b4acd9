"""The first run: choose a model that was found, or describe one."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Input, Static

from swifty_tui.protocol.commands import AnswerSetup
from swifty_tui.protocol.events import Event, SetupRequested, StatusChanged
from swifty_tui.protocol.values import FoundModel
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import FAILED, RUNNING, one_line
from swifty_tui.ui.widgets import spread

ANOTHER = FoundModel("Another model…", "")


def _draw(found: FoundModel, width: int) -> Content:
    return spread(
        Content(one_line(found.model)), Content.styled(one_line(found.source), "$text-muted"), width
    )


class SetupScreen(Dialog[None]):
    DEFAULT_CSS = """
    SetupScreen {
        Menu, VerticalGroup, #outcome { margin-top: 1; }
    }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "go on"),
        Binding("tab,down", "app.focus_next", "next field", key_display="tab"),
        Binding("up", "app.focus_previous", show=False),
        Binding("escape", "close", "quit"),
    ]

    def __init__(self, request: SetupRequested) -> None:
        super().__init__("Welcome to Swifty")
        self._request = request
        self._trying = False
        self._found: Menu[FoundModel] = Menu(_draw, [*request.found, ANOTHER], share=0.22)
        self._model = Input(placeholder="provider/model, as litellm names it", select_on_focus=False)
        self._url = Input(
            placeholder="only for your own server: http://127.0.0.1:8080/v1", select_on_focus=False
        )
        self._key = Input(placeholder="empty if there is none, or it is in the environment", password=True)
        self._form = VerticalGroup()
        self._outcome = Static(id="outcome")

    def compose_body(self) -> ComposeResult:
        yield Static("Choose a model. It is tried, then saved privately in ~/.swifty/config.yaml.")
        yield self._found
        with self._form:
            for label, field in (("Model", self._model), ("Base URL", self._url), ("API key", self._key)):
                yield from (Static(label, classes="muted"), field)
        yield self._outcome

    def on_mount(self) -> None:
        self._found.display = bool(self._request.found)
        self._form.display = not self._request.found
        self.set_focus(self._found if self._request.found else self._model)
        self.ask_again(self._request)

    def follow(self, event: Event) -> None:
        if isinstance(event, StatusChanged) and event.status.model and self._trying:
            self.withdraw()

    def ask_again(self, request: SetupRequested) -> None:
        self._request, self._trying = request, False
        self._show_outcome(request.error and f"{FAILED} {request.error}", "$error")

    def _show_outcome(self, text: str, style: str) -> None:
        self._outcome.update(Content.styled(one_line(text), style))
        self._outcome.display = bool(text)

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if chosen.row is ANOTHER:
            self._form.display = True
            self.set_focus(self._model)
        else:
            self._try(chosen.row.model, chosen.row.base_url, None)

    def on_input_submitted(self, submitted: Input.Submitted) -> None:
        if submitted.input is self._key:
            self.action_submit()
        else:
            self.focus_next()

    def action_submit(self) -> None:
        if self.focused is self._found:
            self._found.action_choose()
        elif model := self._model.value.strip():
            self._try(model, self._url.value.strip() or None, self._key.value.strip() or None)
        else:
            self._show_outcome(f"{FAILED} Name a model first.", "$error")
            self.set_focus(self._model)

    def _try(self, model: str, base_url: str | None, api_key: str | None) -> None:
        if not self._trying:
            self._trying = True
            self._show_outcome(f"{RUNNING} Trying {model}…", "$primary")
            self.send(AnswerSetup(self._request.question_id, model, base_url, api_key))

    def action_close(self) -> None:
        self.app.exit()
