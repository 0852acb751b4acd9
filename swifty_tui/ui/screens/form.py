"""An MCP server asks the user for values, or to open a page."""

from typing import Any, ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.base.browser import open_in_browser
from swifty_tui.protocol.commands import AnswerForm
from swifty_tui.protocol.events import FormRequested
from swifty_tui.ui.capped import CappedScroll
from swifty_tui.ui.link import send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.screens.form_fields import make_field, read_field
from swifty_tui.ui.text import FAILED, one_line, plain, visible

Reply = Literal["accept", "decline", "cancel"]


class FormScreen(Dialog[None]):
    DEFAULT_CSS = """
    FormScreen {
        .label, #frame > Menu { margin-top: 1; }
        SelectCurrent { padding-left: 1; background: $panel; }
        #mistake { display: none; color: $error; }
    }
    """
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "next field"),
        Binding("escape", "close", "cancel"),
    ]

    def __init__(self, request: FormRequested) -> None:
        super().__init__(f"The MCP server {one_line(request.server)} asks")
        self._request = request
        properties, required = request.schema.get("properties"), request.schema.get("required")
        properties = properties if isinstance(properties, dict) else {}
        self._required = required if isinstance(required, list) else []
        self._schemas = {name: schema for name, schema in properties.items() if isinstance(schema, dict)}
        self._fields = {name: make_field(schema) for name, schema in self._schemas.items()}
        self._mistake = Static(id="mistake")

    def compose_body(self) -> ComposeResult:
        request = self._request
        with CappedScroll(share=0.6):
            yield Static(Content(plain(request.message)))
            if request.url:
                yield Static(Content.styled(visible(request.url), "bold"), classes="label")
            for name, field in self._fields.items():
                required = " (required)" * (name in self._required)
                about = one_line(str(self._schemas[name].get("description", "")))
                yield Static(
                    Content.assemble(self._title(name), (f"{required}  {about}", "$text-muted")),
                    classes="label",
                )
                yield field
        yield self._mistake
        labels = {"accept": "Open it in the browser" if request.url else "Send", "decline": "Decline"}
        yield Menu(lambda reply, _: Content(labels[reply]), list(labels))

    def on_mount(self) -> None:
        self.set_focus(
            next(iter(self._fields.values()), self.query_one("#frame > Menu")), scroll_visible=False
        )

    def _title(self, name: str) -> str:
        return one_line(str(self._schemas[name].get("title", name)))

    def on_input_submitted(self) -> None:
        self.focus_next()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if chosen.row == "decline":
            self._answer("decline")
        elif self._request.url:
            self._open_page()
        else:
            self._send_values()

    def _open_page(self) -> None:
        if self._request.url.lower().startswith(("https://", "http://")):
            open_in_browser(self._request.url)
            self._answer("accept")
        else:
            self._complain("Swifty opens only http and https addresses.")

    def _send_values(self) -> None:
        values = {name: read_field(field, self._schemas[name]) for name, field in self._fields.items()}
        for name, value in values.items():
            if mistake := self._check(name, value):
                self._complain(f"{self._title(name)}: {mistake}")
                self.set_focus(self._fields[name])
                return
        self._answer("accept", {name: value for name, value in values.items() if value is not None})

    def _check(self, name: str, value: Any) -> str:
        from jsonschema import Draft202012Validator as Validator
        from referencing import Registry

        if value is None:
            return "a value is needed." * (name in self._required)
        # The empty registry keeps a server's "$ref" from being fetched.
        validator = Validator(
            self._schemas[name], format_checker=Validator.FORMAT_CHECKER, registry=Registry()
        )
        try:
            return next((error.message for error in validator.iter_errors(value)), "")
        except Exception:  # the schema itself is broken, so the server has to be the judge
            return ""

    def _complain(self, text: str) -> None:
        self._mistake.update(Content(f"{FAILED} {one_line(text)}"))
        self._mistake.display = True

    def action_close(self) -> None:
        self._answer("cancel")

    def _answer(self, reply: Reply, values: dict[str, Any] | None = None) -> None:
        if self.is_active:
            send(self, AnswerForm(self._request.question_id, reply, values))
            self.dismiss(None)
