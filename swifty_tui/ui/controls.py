"""What each action does, and where a submitted prompt goes."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any, get_args

from msgspec.structs import replace
from textual.screen import Screen

from swifty_tui.base.masking import secret_values
from swifty_tui.config.models import configured_keys
from swifty_tui.config.schema import Config, ConfigError
from swifty_tui.protocol import commands
from swifty_tui.protocol.values import Match, PermissionMode, SlashCommand
from swifty_tui.ui import themes
from swifty_tui.ui.actions import ACTIONS, BY_NAME, OWN_PREFIX, Keymap, did_you_mean
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.link import DialogRequested, LinkedApp, open_over
from swifty_tui.ui.main_screen import MainScreen
from swifty_tui.ui.typing_guard import TypingGuard

MODES: tuple[PermissionMode, ...] = get_args(PermissionMode)
MODES_AT_START: tuple[PermissionMode, ...] = ("default", "acceptEdits", "plan")
DEFAULT_EFFORT = "default"
TWICE_SECONDS = 1.5
_SHELL_COMMAND = re.compile(r"(!!?+)\s*(\S.*)", re.DOTALL)


class Controls:
    """Builds the main screen and acts on its input. Dialogs are imported late, for a faster start."""

    def __init__(
        self, app: LinkedApp, state: EngineState, config: Config, project: Path, guard: TypingGuard
    ) -> None:
        self._app = app
        self._state = state
        self._config = config
        self._pressed = ("", 0.0)  # the action that waits for a second press, and when it was first pressed
        self._mode_asked_for = (config.permission_mode, -math.inf)  # and when
        self._last_query = ""
        self.keymap = Keymap(config.keys)
        self.screen = MainScreen(self, self.keymap, project, guard)
        self.screen.prompt.show_status(config.permission_mode, config.model)  # until the engine has started
        self.screen.prompt.history.masker.add([*configured_keys(config), *secret_values(app.environment)])

    def reconfigure(self, config: Config) -> None:
        before, self._config = self._config, config
        if config.keys != before.keys:
            self.keymap = Keymap(config.keys)
            self.screen.show_keys(self.keymap)
            for mistake in self.keymap.mistakes:
                self.warn(mistake)
        if config.theme != before.theme:
            try:
                themes.apply_theme(self._app, themes.chosen_theme(config.theme, self._app.home))
            except ConfigError as error:
                self.warn(str(error))

    def begin(self, message: str, pick_conversation: bool) -> None:
        """Submits the command line's message. It waits in the prompt until a conversation is picked."""

        def submit() -> None:
            self.screen.prompt.clear()
            if message and not self.submit(message):
                self.screen.prompt.recall(message)

        if message:
            self.screen.prompt.recall(message)
        if pick_conversation:
            from swifty_tui.ui.screens.conversations import ResumePicker

            self._open(ResumePicker("", then=submit))
        elif message:
            submit()

    def run(self, name: str, argument: str = "") -> None:
        action = BY_NAME[name]
        arguments = [argument] if action.argument else []
        if action.argument and not action.argument.startswith("[") and not argument:
            self._begin_typing(name)
        elif action.sends:
            self._send(action.sends(*arguments))
        else:
            getattr(self, f"do_{action.name}")(*arguments)

    def _begin_typing(self, command: str) -> None:
        """Puts a command that needs an argument into the prompt."""
        self.screen.prompt.recall(f"/{command} {self.screen.prompt.editor.draft}")

    def run_key(self, key: str) -> bool:
        name = self.keymap.action_of.get(key)
        if self._pressed[0] not in ("", name):
            self._pressed = ("", 0.0)
            self.screen.footer.flash("")
        if name:
            self.run(name)
        return bool(name)

    def submit(self, text: str) -> bool:
        name, argument = commands.split_slash_command(text) or ("", "")
        if name not in ("pageup", "pagedown"):
            self.screen.transcript.show_latest()  # the answer will appear there
        if name and self._is_command(name):
            return self._run_slash_command(name, argument)
        if shell := _SHELL_COMMAND.fullmatch(text):
            self._send(commands.RunShell(shell[2], hidden=shell[1] == "!!"))
        else:
            self._send(commands.Prompt(text))
        return True

    def _is_command(self, name: str) -> bool:
        """Tells a command, known or mistyped, from a prompt that starts with a path: `/tmp is full`."""
        is_path = "/" in name or os.path.lexists(f"/{name}")
        return not is_path or any(known.name == name for known in self.slash_commands())

    def _run_slash_command(self, name: str, argument: str) -> bool:
        names = [command.name for command in self.slash_commands()]
        if name in BY_NAME:
            if argument and not BY_NAME[name].argument:
                self.warn(f"/{name} takes nothing after its name.")
                return False
            self.run(name, argument)
        elif name in names or self._state.status is None:  # an engine that is still starting may know it
            unprefixed = name.removeprefix(OWN_PREFIX)
            self._send(commands.RunSlashCommand(unprefixed if unprefixed in BY_NAME else name, argument))
        else:
            self.warn(f"There is no command /{name}.{did_you_mean(name, names, '/')}")
            return False
        return True

    def slash_commands(self) -> Sequence[SlashCommand]:
        built_in = [SlashCommand(action.name, action.description, action.argument) for action in ACTIONS]
        built_in += [
            SlashCommand(action.alias, f"The same as /{action.name}") for action in ACTIONS if action.alias
        ]
        return built_in + [
            replace(command, name=OWN_PREFIX + command.name) if command.name in BY_NAME else command
            for command in self._state.slash_commands
        ]

    def arguments_of(self, command: str) -> Sequence[str]:
        if command == "theme":
            return list(themes.theme_files(self._app.home))
        status = self._state.status
        return {
            "model": status.named_models if status else (),
            "effort": self._efforts(),
            "mode": MODES,
        }.get(command, ())

    def warn(self, text: str) -> None:
        self.screen.transcript.add_notice(text, "warning")
        self.screen.transcript.show_latest()

    def _send(self, command: commands.Command) -> None:
        self._app.backend.send(command)

    def _open(self, dialog: Screen[Any]) -> None:
        open_over(self.screen, dialog)

    def _is_second_press(self, name: str) -> bool:
        (last, at), now = self._pressed, monotonic()
        is_second = last == name and now - at < TWICE_SECONDS
        self._pressed = ("", 0.0) if is_second else (name, now)
        return is_second

    # The context

    def do_context(self) -> None:
        from swifty_tui.ui.screens.inspector import Inspector

        self._open(Inspector())

    def do_find(self, query: str) -> None:
        from swifty_tui.ui.screens.find import FindPicker

        self._open(FindPicker(query or self._last_query, self._show_match))

    def _show_match(self, match: Match, query: str) -> None:
        """Jumps to a match in the chat, or opens the viewer if only the whole original has it."""
        from swifty_tui.ui.screens.viewer import Viewer

        self._last_query = query
        if not self.screen.transcript.show_item(match.item_id, query):
            self._open(Viewer(match.item_id, query, match.line))

    def do_btw(self, question: str) -> None:
        self.screen.transcript.add_aside(question)
        self._send(commands.AskAside(question))

    def do_snip(self) -> None:
        self._app.post_message(DialogRequested(commands.Steer("snip")))

    def do_uncompact(self) -> None:
        self._app.post_message(DialogRequested(commands.Steer("uncompact")))

    # The conversation

    def do_resume(self, name_or_id: str) -> None:
        from swifty_tui.ui.screens.conversations import ResumePicker

        if name_or_id:
            self._send(commands.ResumeConversation(name_or_id))
        else:
            self._open(ResumePicker(self._state.status.conversation_id if self._state.status else ""))

    def do_fork(self, when: str) -> None:
        from swifty_tui.ui.screens.conversations import ForkPicker

        if when == "now":
            self._send(commands.Fork())
        elif when:
            self.warn("/fork takes only `now`. To name the copy, use /name once you are in it.")
        else:
            self._open(ForkPicker())

    def do_diff(self, scope: str) -> None:
        from swifty_tui.ui.screens.changes import SCOPE_NAMES, DiffScreen

        if scope and scope not in SCOPE_NAMES:
            self.warn("/diff takes `turn` or `all`.")
        else:
            self._open(DiffScreen(SCOPE_NAMES.get(scope), self._state.checkpoints))

    def do_rewind(self) -> None:
        from swifty_tui.ui.screens.rewind import RewindScreen

        self._open(RewindScreen(self._state.checkpoints))

    def do_copy(self) -> None:
        if reply := self.screen.transcript.last_reply():
            self._app.copy_to_clipboard(reply)
            self.screen.footer.flash("Copied the last reply")
        else:
            self.screen.footer.flash("There is no reply to copy yet")

    # Settings

    def do_model(self, argument: str) -> None:
        """Takes a name, or a name and an effort: `/model deep high`."""
        from swifty_tui.ui.screens.pickers import ModelPicker

        status = self._state.status
        name, _, effort = argument.rpartition(" ")
        if not argument:
            self._open(ModelPicker(status, self._config, self.do_model))
        elif not name or (status and argument in (status.model, *status.named_models)):
            self._send(commands.SwitchModel(argument))
        else:
            self._send(commands.SwitchModel(name.strip()))
            self.do_effort(effort)

    def _efforts(self) -> tuple[str, ...]:
        return (DEFAULT_EFFORT, *(self._state.status.efforts if self._state.status else ()))

    def do_effort(self, level: str) -> None:
        from swifty_tui.ui.screens.pickers import EffortPicker

        if level:
            self._send(commands.SetEffort("" if level == DEFAULT_EFFORT else level))
        else:
            in_use = self._state.status.effort if self._state.status else None
            self._open(EffortPicker(self._efforts(), in_use or DEFAULT_EFFORT, self.do_effort))

    def do_mode(self, name: str) -> None:
        if name in MODES:
            self._mode_asked_for = (name, monotonic())
            self._send(commands.SetPermissionMode(name))
        elif name:
            self.warn(f"There is no mode {name}. Choose from {', '.join(MODES)}.")
        else:
            self._go_to_next_mode()

    def _go_to_next_mode(self) -> None:
        """Goes on from the mode last asked for if presses come faster than the engine confirms them."""
        status, (mode, asked_at) = self._state.status, self._mode_asked_for
        if monotonic() - asked_at > TWICE_SECONDS:
            mode = status.mode if status else self._config.permission_mode
        offered = status.modes if status else MODES_AT_START
        later = [other for other in MODES[MODES.index(mode) + 1 :] if other in offered]
        self.do_mode((later or offered)[0])

    def do_permissions(self) -> None:
        from swifty_tui.ui.screens.permissions import PermissionsScreen

        self._open(PermissionsScreen())

    def do_theme(self, name: str) -> None:
        from swifty_tui.ui.screens.pickers import ThemePicker

        if not name:
            self._open(ThemePicker(self.do_theme))
            return
        try:
            themes.apply_theme(self._app, name)
            themes.remember_theme(name, self._config.theme, self._app.home)
        except ConfigError as error:
            self.warn(str(error))
        except OSError as error:
            self.warn(f"The theme could not be saved for next time: {error.strerror}.")

    # The screen

    def do_help(self) -> None:
        from swifty_tui.ui.screens.info import HelpScreen

        self._open(HelpScreen(self.keymap, self.slash_commands()))

    def do_status(self) -> None:
        from swifty_tui.ui.screens.info import StatusScreen

        self._open(StatusScreen(self._state, self._app.home))

    def do_palette(self) -> None:
        from swifty_tui.ui.screens.pickers import CommandPicker

        self._open(CommandPicker(self.keymap, self.slash_commands(), self._run_from_palette))

    def _run_from_palette(self, command: SlashCommand) -> None:
        if command.name in BY_NAME:
            self.run(command.name)
        else:
            self._begin_typing(command.name)

    def do_mcp(self) -> None:
        self.screen.visit_panel(self.screen.servers.menu)

    def do_activity(self) -> None:
        self.screen.visit_panel(self.screen.activity.menu)

    def do_panels(self) -> None:
        self.screen.toggle_panels()

    def do_output(self) -> None:
        self.screen.transcript.toggle_output()

    def do_pageup(self) -> None:
        self.screen.transcript.page(-1)

    def do_pagedown(self) -> None:
        self.screen.transcript.page(1)

    # The prompt

    def do_history(self) -> None:
        from swifty_tui.ui.screens.pickers import HistoryPicker

        self._open(HistoryPicker(self.screen.prompt))

    def do_editor(self) -> None:
        from swifty_tui.ui.prompt.external_editor import EditorError, edit_externally

        prompt = self.screen.prompt
        try:
            prompt.recall(edit_externally(self._app, prompt.editor.draft))
        except EditorError as error:
            self.warn(str(error))

    def do_newline(self) -> None:
        self.screen.prompt.editor.type("\n")

    def do_interrupt(self) -> None:
        if self.screen.leave_panel():
            return
        self._send(commands.Interrupt())
        if not self._state.busy and self._is_second_press("interrupt"):
            self.do_rewind()

    def do_cancel(self) -> None:
        screen = self.screen
        if selected := screen.get_selected_text():
            self._app.copy_to_clipboard(selected)
            screen.clear_selection()
        elif self._is_second_press("cancel"):
            self.do_exit()
        else:
            self._send(commands.Interrupt())
            if not self._state.busy:
                screen.prompt.clear()
            screen.footer.flash("Press again to quit")

    def do_suspend(self) -> None:
        self._app.action_suspend_process()

    def do_exit(self) -> None:
        self.screen.prompt.clear()
        self._app.exit()
