"""Puts the parts of the front end together."""

import gc
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from textual import events

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import Config, ConfigError
from swifty_tui.protocol import Backend
from swifty_tui.protocol.events import ConversationOpened, EngineStopped, Event, Question, TurnFinished
from swifty_tui.ui.controls import Controls
from swifty_tui.ui.dialogs import QuestionDialogs, open_dialog
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.link import DialogRequested, LinkedApp, listen
from swifty_tui.ui.main_screen import MainScreen
from swifty_tui.ui.terminal import as_typed, fitted_paste
from swifty_tui.ui.textual_patches import bindings_of
from swifty_tui.ui.themes import DEFAULT_THEME, SHIPPED, chosen_theme, load_theme, read_theme
from swifty_tui.ui.typing_guard import TypingGuard

LEFT_INTERRUPTED = "The turn of the conversation that you left was interrupted. /resume goes back to it."
INTERRUPTING = ("interrupt", "cancel")


class SwiftyApp(LinkedApp, inherit_bindings=False):
    TITLE = "swifty"
    main: MainScreen

    def __init__(
        self,
        backend: Backend,
        config: Config,
        project: Path,
        home: Home,
        environment: Mapping[str, str],
        pick_conversation: bool = False,
        first_message: str = "",
        read_config: Callable[[], Config] | None = None,
    ) -> None:
        self._warnings: list[str] = []
        try:
            theme = load_theme(chosen_theme(config.theme, home), home)
        except ConfigError as error:
            theme = read_theme(SHIPPED / f"{DEFAULT_THEME}.yaml", home)
            self._warnings.append(str(error))
        super().__init__(backend, theme, home, environment)
        self.state = EngineState()
        self.guard = TypingGuard()
        self._questions = QuestionDialogs(self, self.guard)
        self._config, self._project = config, project
        self._read_config = read_config or (lambda: config)
        self._pick_conversation, self._first_message = pick_conversation, first_message

    def get_default_screen(self) -> MainScreen:
        self.controls = Controls(self, self.state, self._config, self._project, self.guard)
        self.main = self.controls.screen
        self._bind_keys_for_dialogs()
        return self.main

    def _bind_keys_for_dialogs(self) -> None:
        bindings = bindings_of(self)
        bindings.key_to_bindings.clear()
        for name, action in (("exit", "quit"), ("suspend", "suspend_process")):
            for key in self.controls.keymap.keys_of(name):
                bindings.bind(key, action, priority=True)

    def _follow_config(self) -> None:
        """Takes up a theme and keys that have changed, as after /reload or once the project is trusted."""
        try:
            config = self._read_config()
        except ConfigError:  # the engine reports it
            return
        if config != self._config:
            self._config = config
            self.controls.reconfigure(config)
            self._bind_keys_for_dialogs()

    def on_dialog_requested(self, request: DialogRequested) -> None:
        open_dialog(self.main, request, self.state)

    async def action_quit(self) -> None:
        self.controls.do_exit()

    def on_ready(self) -> None:
        self.call_after_refresh(self._start)

    async def _start(self) -> None:
        await self.main.mount_panels()
        listen(self.main, self._follow)
        for mistake in self._warnings + self.controls.keymap.mistakes:
            self.controls.warn(mistake)
        if not gc.isenabled():  # it was off for a faster start, and what exists now lives as long as the app
            gc.freeze()
            gc.enable()
        self.backend.start(self.receive)
        self.controls.begin(self._first_message.strip(), self._pick_conversation)

    def _follow(self, event: Event) -> None:
        is_switch = (
            isinstance(event, ConversationOpened) and event.conversation_id != self.state.conversation_id
        )
        if is_switch and self.state.turn_was_cut_short:
            self.main.transcript.add_notice(LEFT_INTERRUPTED)
        self.state.follow(event)
        self._questions.follow(event)
        if isinstance(event, ConversationOpened):
            self.call_next(self._follow_config)
        if isinstance(event, EngineStopped):
            self.exit()
        elif isinstance(event, Question | TurnFinished) and not self.app_focus:
            self.bell()

    async def on_event(self, event: events.Event) -> None:
        event = as_typed(event)
        if isinstance(event, events.Key) and self.controls.keymap.action_of.get(event.key) in INTERRUPTING:
            self.main.prompt.editor.stop_waiting_for_clipboard()
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
        elif self.guard.catches(event):
            self.main.prompt.editor.post_message(event)
        elif not self.main.take_typing(event):  # at once, or the y of a quick "/copy" would approve
            if isinstance(event, events.Paste):
                event = fitted_paste(event, self.focused)
            await super().on_event(event)

    def on_text_selected(self) -> None:
        """Copies at once, because the terminal cannot copy what the app has selected."""
        if selected := self.screen.get_selected_text():
            self.copy_to_clipboard(selected)
            self.notify("Copied the selection", timeout=1.5)

    def copy_to_clipboard(self, text: str) -> None:
        from swifty_tui.ui.clipboard import copy_locally

        super().copy_to_clipboard(text)
        if not self.is_headless:
            self.run_worker(partial(copy_locally, text, self.environment), thread=True)
