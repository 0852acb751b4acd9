"""The dialog in which an MCP server asks the user for values, or to open a page."""

import json
from contextlib import suppress
from typing import Any, ClassVar, Literal

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Select, Static

from swifty_tui.base.browser import open_in_browser
from swifty_tui.protocol.commands import AnswerForm
from swifty_tui.protocol.events import FormRequested
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import FAILED, OFF, ON, one_line, plain, visible
from swifty_tui.ui.widgets import CappedScroll

Schema = dict[str, Any]


def _choices(schema: Schema) -> list[tuple[Content, Any]]:
    """Returns the titles and values of a list of choices, in any of MCP's three ways to write one."""
    if titled := schema.get("oneOf") or schema.get("anyOf"):
        pairs = [(one.get("title", one["const"]), one["const"]) for one in titled if "const" in one]
    else:
        values = schema.get("enum", [])
        pairs = list(zip(schema.get("enumNames") or values, values, strict=False))
    return [(Content(one_line(str(title))), value) for title, value in pairs]


class Checklist(Menu[tuple[Content, Any]]):
    """A list in which space, enter or a click switches each choice on or off."""

    def __init__(self, choices: list[tuple[Content, Any]], ticked: list[Any]) -> None:
        super().__init__(self._draw_choice, choices, pointer=False)
        self.ticked = [value for _, value in choices if value in ticked]

    def _draw_choice(self, choice: tuple[Content, Any], width: int) -> Content:
        return Content.assemble(f" {ON if choice[1] in self.ticked else OFF} ", choice[0])

    def on_key(self, event: events.Key) -> None:
        if event.key == "space":
            self.action_choose()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        chosen.stop()
        self.ticked = [value for _, value in self.rows if (value in self.ticked) != (value == chosen.row[1])]
        self.refresh()


def _make_field(schema: Schema) -> Widget:
    with suppress(AttributeError, TypeError):  # a server's malformed schema must not end the app
        return _fitting_field(schema)
    return Input()


def _fitting_field(schema: Schema) -> Widget:
    default = schema.get("default")
    if choices := _choices(schema.get("items", {})):
        return Checklist(choices, default if isinstance(default, list) else [])
    yes_or_no = [(Content("yes"), True), (Content("no"), False)]
    if choices := yes_or_no if schema.get("type") == "boolean" else _choices(schema):
        known = any(value == default for _, value in choices)
        return Select(choices, value=default if known else Select.NULL, prompt="Choose", compact=True)
    shown = "" if default is None else default if isinstance(default, str) else json.dumps(default)
    kind = one_line(str(schema.get("format", "")))
    return Input(one_line(shown, len(shown)), placeholder=kind, password=kind == "password")


def _read_field(field: Widget, schema: Schema) -> Any:
    """Returns a field's value, or None if it is empty. A bad number stays text, which the schema refuses."""
    if isinstance(field, Checklist):
        return field.ticked or None
    if isinstance(field, Select):
        return field.selection
    assert isinstance(field, Input)
    if schema.get("type", "string") != "string":
        with suppress(ValueError, RecursionError):
            return json.loads(field.value, parse_constant=str)
    return field.value or None


FormAction = Literal["accept", "decline", "cancel"]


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
        self._fields = {name: _make_field(schema) for name, schema in self._schemas.items()}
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
        yield Menu(lambda action, _: Content(labels[action]), list(labels))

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
            self._show_mistake("Swifty opens only http and https addresses.")

    def _send_values(self) -> None:
        values = {name: _read_field(field, self._schemas[name]) for name, field in self._fields.items()}
        for name, value in values.items():
            if mistake := self._check(name, value):
                self._show_mistake(f"{self._title(name)}: {mistake}")
                self.set_focus(self._fields[name])
                return
        self._answer("accept", {name: value for name, value in values.items() if value is not None})

    def _check(self, name: str, value: Any) -> str:
        from jsonschema import Draft202012Validator as Validator
        from jsonschema import validators
        from referencing import Registry

        if value is None:
            return "a value is needed." if name in self._required else ""
        # A server's pattern could run for ever, and the empty registry keeps its "$ref" from being fetched.
        lenient = validators.extend(Validator, {"pattern": lambda *_: ()})  # type: ignore[no-untyped-call]
        validator = lenient(self._schemas[name], format_checker=Validator.FORMAT_CHECKER, registry=Registry())
        try:
            mistake = next((error.message for error in validator.iter_errors(value)), "")
        except Exception:  # the schema itself is broken, so the server has to be the judge
            return ""
        is_hidden = self._schemas[name].get("format") == "password"
        return mistake.replace(repr(value), "it") if is_hidden else mistake

    def _show_mistake(self, text: str) -> None:
        self._mistake.update(Content(f"{FAILED} {one_line(text)}"))
        self._mistake.display = True

    def action_close(self) -> None:
        self._answer("cancel")

    def _answer(self, action: FormAction, values: dict[str, Any] | None = None) -> None:
        if self.is_active:
            self.send(AnswerForm(self._request.question_id, action, values))
            self.dismiss(None)
