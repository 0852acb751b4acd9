"""Dialogs that narrow a list as the user types: commands, conversations, prompts, models and themes."""

import time
from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from swifty_tui.base.text import format_bytes
from swifty_tui.config.schema import Config, ConfigError
from swifty_tui.protocol.commands import Command, ListConversations, ResumeConversation, SwitchModel
from swifty_tui.protocol.events import ConversationsListed, Event
from swifty_tui.protocol.values import ConversationRow, SlashCommand, Status
from swifty_tui.ui.actions import Keymap
from swifty_tui.ui.link import app_of, send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.prompt.box import PromptBox
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line
from swifty_tui.ui.themes import apply_theme, theme_files
from swifty_tui.ui.widgets import key_label, spread

Row = TypeVar("Row")


class Picker(Dialog[None], Generic[Row]):
    DEFAULT_CSS = """
    Picker {
        align-vertical: top;
        & > #frame { margin-top: 1; }
        Menu { margin-top: 1; }
    }
    """
    PLACEHOLDER = "Type to filter"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", show=False),
        Binding("down,ctrl+r", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("enter", "choose", "choose"),
    ]

    def __init__(self, title: str, rows: Sequence[Row] = (), asks: Command | None = None) -> None:
        super().__init__(title, asks=asks)
        self._heading = title
        self._filter = Input(placeholder=self.PLACEHOLDER)
        self.menu: Menu[Row] = Menu(self.draw, empty="Nothing to choose from.")
        self.menu.can_focus = False
        self.set_rows(rows)

    def draw(self, row: Row, width: int) -> Content:
        raise NotImplementedError

    def chosen(self, row: Row) -> None:
        raise NotImplementedError

    def words_of(self, row: Row) -> str:
        return str(row)

    def matches(self, typed: str) -> list[Row]:
        wanted = typed.casefold().split()
        return [row for row, words in self._rows if all(word in words for word in wanted)]

    def compose_body(self) -> ComposeResult:
        yield from (self._filter, self.menu)

    def set_rows(self, rows: Sequence[Row]) -> None:
        self._rows = [(row, self.words_of(row).casefold()) for row in rows]
        self._narrow(self._filter.value)

    def _narrow(self, typed: str) -> None:
        self._typed = typed
        self.menu.set_rows(self.matches(typed), 0)
        count = f"{len(self.menu.rows):,} of {len(self._rows):,}"
        self.set_title(self._heading, count if len(self._rows) > 10 else "")

    def on_input_changed(self, changed: Input.Changed) -> None:
        if changed.value != self._typed:
            self._narrow(changed.value)
            self.action_move(0)

    def on_input_submitted(self) -> None:
        self.action_choose()

    def action_move(self, rows: int) -> None:
        self.menu.action_move(rows)

    def action_choose(self) -> None:
        self.menu.action_choose()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        if self.is_active:
            self.dismiss(None)
            self.app.call_later(self.chosen, chosen.row)


def _muted(text: str) -> Content:
    return Content.styled(one_line(text), "$text-muted")


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, name in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= unit:
            return f"{seconds // unit:.0f}{name} ago"
    return "just now"


class CommandPicker(Picker[SlashCommand]):
    def __init__(
        self, keymap: Keymap, commands: Sequence[SlashCommand], run: Callable[[SlashCommand], None]
    ) -> None:
        super().__init__("Commands", commands)
        self._keys_of = keymap.keys_of
        self._run_command = run

    def words_of(self, row: SlashCommand) -> str:
        return f"/{row.name} {row.description}"

    def matches(self, typed: str) -> list[SlashCommand]:
        return sorted(super().matches(typed), key=lambda row: not row.name.startswith(typed.strip("/ ")))

    def draw(self, row: SlashCommand, width: int) -> Content:
        keys = "".join(map(key_label, self._keys_of(row.name)[:1]))
        left = Content.assemble(f"/{one_line(row.name):<12} ", _muted(row.description))
        return spread(left, Content.styled(keys, "$primary"), width)

    def chosen(self, row: SlashCommand) -> None:
        self._run_command(row)


class ResumePicker(Picker[ConversationRow]):
    def __init__(self, status: Status | None) -> None:
        super().__init__("Resume a conversation", asks=ListConversations())
        self._open_id = status.conversation_id if status else None

    def follow(self, event: Event) -> None:
        if isinstance(event, ConversationsListed):
            others = [row for row in event.conversations if row.conversation_id != self._open_id]
            self.set_rows(sorted(others, key=lambda row: -row.modified))

    def words_of(self, row: ConversationRow) -> str:
        return f"{row.title} {row.conversation_id}"

    def draw(self, row: ConversationRow, width: int) -> Content:
        facts = Content.styled(f"{format_bytes(row.size_bytes):>6} {_ago(row.modified):>9}", "$text-muted")
        return spread(Content(one_line(row.title) or row.conversation_id), facts, width)

    def chosen(self, row: ConversationRow) -> None:
        send(self, ResumeConversation(row.conversation_id))


class HistoryPicker(Picker[str]):
    def __init__(self, prompt: PromptBox) -> None:
        super().__init__("Earlier prompts", list(dict.fromkeys(reversed(prompt.history.prompts))))
        self._prompt = prompt

    def draw(self, row: str, width: int) -> Content:
        return Content(one_line(row))

    def chosen(self, row: str) -> None:
        self._prompt.clear()
        self._prompt.recall(row)


class ModelPicker(Picker[str]):
    PLACEHOLDER = "Type to filter, or any litellm name such as provider/model"

    def __init__(self, status: Status | None, config: Config) -> None:
        self._in_use = status.model if status else config.model
        self._models = {name: settings.model for name, settings in config.models.items()}
        names = [self._in_use, *(status.named_models if status else self._models), config.model]
        super().__init__("Model", list(dict.fromkeys(filter(None, names))))

    def matches(self, typed: str) -> list[str]:
        return list(dict.fromkeys(filter(None, [*super().matches(typed), typed.strip()])))

    def draw(self, row: str, width: int) -> Content:
        left = Content.assemble(one_line(row), "  ", _muted(self._models.get(row, "")))
        return spread(left, _muted("in use" if row == self._in_use else ""), width)

    def chosen(self, row: str) -> None:
        send(self, SwitchModel(row))


class ThemePicker(Picker[str]):
    """Previews each theme on the screen behind it, which is therefore not dimmed."""

    DEFAULT_CSS = "ThemePicker { background: $background 0%; & > #frame { width: 48; } }"

    def __init__(self, keep: Callable[[str], None]) -> None:
        self._original = self.app.theme
        super().__init__(
            "Theme", sorted(theme_files(app_of(self).home), key=lambda name: name != self._original)
        )
        self._keep = keep

    def draw(self, row: str, width: int) -> Content:
        return spread(Content(one_line(row)), _muted("in use" if row == self._original else ""), width)

    def on_menu_moved(self, moved: Menu.Moved) -> None:
        try:
            apply_theme(app_of(self), moved.row)
            self.set_title("Theme")
        except ConfigError:
            self.app.theme = self._original
            self.set_title("Theme", "broken; enter says why")

    def chosen(self, row: str) -> None:
        self._keep(row)

    def action_close(self) -> None:
        self.app.theme = self._original
        super().action_close()
