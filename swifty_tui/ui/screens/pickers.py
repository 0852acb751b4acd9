"""The pickers of commands, earlier prompts, models, efforts and themes."""

from collections.abc import Callable, Sequence

from textual.content import Content

from swifty_tui.config.schema import Config, ConfigError
from swifty_tui.protocol.commands import ListModels
from swifty_tui.protocol.events import Event, ModelsListed
from swifty_tui.protocol.values import SlashCommand, Status
from swifty_tui.ui.actions import Keymap
from swifty_tui.ui.link import app_of
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.prompt.box import PromptBox
from swifty_tui.ui.screens.picker import Picker, muted
from swifty_tui.ui.text import one_line
from swifty_tui.ui.themes import apply_theme, theme_files
from swifty_tui.ui.widgets import key_label, spread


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
        left = Content.assemble(f"/{one_line(row.name):<12} ", muted(row.description))
        return spread(left, Content.styled(keys, "$primary"), width)

    def chosen(self, row: SlashCommand) -> None:
        self._run_command(row)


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
    """Lists the configured models at once, and those of the server or provider when it has answered."""

    PLACEHOLDER = "Type to filter, or any litellm name such as provider/model"

    def __init__(self, status: Status | None, config: Config, switch: Callable[[str], None]) -> None:
        self._switch = switch
        self._in_use = status.model if status else config.model
        self._models = {name: settings.model for name, settings in config.models.items()}
        self._configured = [self._in_use, *(status.named_models if status else self._models), config.model]
        self._progress = "asking for the list…"
        super().__init__("Model", _unique(self._configured), asks=ListModels())

    def follow(self, event: Event) -> None:
        if isinstance(event, ModelsListed):
            self._progress = one_line(event.error)
            self.set_rows(_unique([*self._configured, *event.models]))

    def count(self) -> str:
        return self._progress or super().count()

    def matches(self, typed: str) -> list[str]:
        return _unique([*super().matches(typed), typed.strip()])

    def draw(self, row: str, width: int) -> Content:
        left = Content.assemble(one_line(row), "  ", muted(self._models.get(row, "")))
        return spread(left, muted("in use" if row == self._in_use else ""), width)

    def chosen(self, row: str) -> None:
        self._switch(row)


def _unique(names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, names)))


class EffortPicker(Picker[str]):
    DEFAULT_CSS = "EffortPicker > #frame { width: 48; }"

    def __init__(self, levels: Sequence[str], in_use: str, switch: Callable[[str], None]) -> None:
        super().__init__("Reasoning effort", levels)
        self._in_use, self._switch = in_use, switch
        self.menu.index = levels.index(in_use) if in_use in levels else 0

    def draw(self, row: str, width: int) -> Content:
        return spread(Content(one_line(row)), muted("in use" if row == self._in_use else ""), width)

    def chosen(self, row: str) -> None:
        self._switch(row)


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
        return spread(Content(one_line(row)), muted("in use" if row == self._original else ""), width)

    def on_menu_moved(self, moved: Menu.Moved) -> None:
        try:
            apply_theme(app_of(self), moved.row)
            self.set_subtitle("")
        except ConfigError:
            self.app.theme = self._original
            self.set_subtitle("broken; enter says why")

    def chosen(self, row: str) -> None:
        self._keep(row)

    def action_close(self) -> None:
        self.app.theme = self._original
        super().action_close()
