"""The prompt, with the queue and the completions above it."""

from collections.abc import Sequence
from typing import Protocol

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalGroup
from textual.content import Content

from swifty_tui.protocol.commands import CompleteMention, TakeBack
from swifty_tui.protocol.events import (
    Event,
    MentionsCompleted,
    PromptReturned,
    QueueChanged,
    StatusChanged,
    TurnFinished,
    TurnStarted,
)
from swifty_tui.protocol.values import SlashCommand, Status
from swifty_tui.ui.bars import status_line
from swifty_tui.ui.link import listen, send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.prompt.completion import (
    Completion,
    complete_command,
    complete_mention,
    draw_completion,
    mention_at,
)
from swifty_tui.ui.prompt.editor import Editor
from swifty_tui.ui.prompt.history import PromptHistory
from swifty_tui.ui.text import POINTER, one_line
from swifty_tui.ui.widgets import TextRows

IDLE_PLACEHOLDER = "Ask anything · / commands · @ files · ! shell"
BUSY_PLACEHOLDER = "Type to add to this turn · esc interrupts"
QUEUE_ROWS = 3


class InputHandler(Protocol):
    """Acts on the keys, commands and prompts that the user enters."""

    def slash_commands(self) -> Sequence[SlashCommand]: ...

    def arguments_of(self, command: str) -> Sequence[str]: ...

    def run(self, name: str) -> None: ...

    def run_key(self, key: str) -> bool:
        """Runs the action that is bound to a key. Returns whether there is one."""

    def submit(self, text: str) -> bool:
        """Sends a prompt or runs a command. Returns False if it was refused."""

    def warn(self, text: str) -> None: ...


class QueuedPrompts(TextRows):
    DEFAULT_CSS = "QueuedPrompts { height: 0; padding: 0 2; }"
    prompts: tuple[str, ...] = ()

    def show_prompts(self, prompts: tuple[str, ...]) -> None:
        self.prompts = prompts
        rows = [
            Content.assemble(("queued  ", "$text-muted"), one_line(text)) for text in prompts[-QUEUE_ROWS:]
        ]
        if prompts:
            more = f"and {len(prompts) - QUEUE_ROWS} earlier · " if len(prompts) > QUEUE_ROWS else ""
            rows.append(Content.styled(f"        {more}↑ takes the last one back", "$text-disabled"))
        self.show(*rows)

    def on_click(self) -> None:
        send(self, TakeBack())


class PromptBox(VerticalGroup):
    DEFAULT_CSS = """
    PromptBox {
        & > Menu { display: none; padding: 0 2; }
        & > Horizontal {
            height: auto;
            padding: 0 1;
            border: round $border-blurred;
            border-subtitle-align: left;
            border-subtitle-color: $text-muted;
            border-title-color: $warning;
            &:focus-within { border: round $primary; }
            & > TextRows { width: 2; color: $primary; }
        }
    }
    """

    def __init__(self, handler: InputHandler, history: PromptHistory) -> None:
        super().__init__()
        self._handler = handler
        self._queue = QueuedPrompts()
        self._menu: Menu[Completion] = Menu(draw_completion, share=0.3)
        self._menu.can_focus = False
        self._text_not_to_complete = ""  # a draft that was recalled, or whose completions were closed
        self._mention: tuple[int, str] | None = None
        self.history = history
        self.editor = Editor(self._claim_key, handler.warn)
        self.editor.placeholder = IDLE_PLACEHOLDER
        self.frame = Horizontal(TextRows(Content(POINTER)), self.editor)
        self.frame.set_reactive(Horizontal.auto_links, False)

    def compose(self) -> ComposeResult:
        yield from (self._queue, self._menu, self.frame)

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        match event:
            case StatusChanged(status):
                self.show_status(status.mode, status.model, status)
            case QueueChanged(prompts):
                self._queue.show_prompts(prompts)
            case PromptReturned(text):
                self.put_back(text)
            case MentionsCompleted(query, mentions) if self._mention and self._mention[1] == query:
                self._show_completions([complete_mention(self._mention[0], mention) for mention in mentions])
            case TurnStarted():
                self.editor.placeholder = BUSY_PLACEHOLDER
            case TurnFinished():
                self.editor.placeholder = IDLE_PLACEHOLDER

    def show_status(self, mode: str, model: str | None, status: Status | None = None) -> None:
        self.frame.border_subtitle = status_line(mode, model, status)

    def put_back(self, text: str) -> None:
        """Puts text into the prompt, in front of what is there."""
        self.recall("\n".join(filter(None, (text, self.editor.draft))))

    def recall(self, text: str) -> None:
        self.editor.set_draft(text)
        self._close_completions()

    def clear(self) -> None:
        """Empties the prompt, and keeps the draft in the history."""
        self.history.add(self.editor.draft)
        self.recall("")

    def on_text_area_changed(self) -> None:
        text = self.editor.text
        title = "shell command" if text.startswith("!") else None
        if text.startswith("!!"):
            title = "shell command, hidden from the model"
        if title != self.frame.border_title:
            self.frame.border_title = title
        self._complete()

    def on_text_area_selection_changed(self) -> None:
        self._complete()

    def _complete(self) -> None:
        text, before = self.editor.text, self.editor.before_cursor
        if text == self._text_not_to_complete:
            self._close_completions()
            return
        self._text_not_to_complete = ""
        mention = None if text.startswith("!") else mention_at(before)
        if mention and mention != self._mention:
            send(self, CompleteMention(mention[1]))
        self._mention = mention
        if not mention:
            commands = self._handler.slash_commands() if text == before and text[0:1] == "/" else ()
            self._show_completions(
                complete_command(text, commands, self._handler.arguments_of) if commands else []
            )

    def _show_completions(self, completions: list[Completion]) -> None:
        if completions != list(self._menu.rows):
            self._menu.set_rows(completions, 0)
            self._menu.display = bool(completions)

    def _close_completions(self) -> None:
        self._text_not_to_complete, self._mention = self.editor.text, None
        self._show_completions([])

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        chosen.stop()
        self._accept(chosen.row, may_send=True)

    def _accept(self, completion: Completion, may_send: bool) -> None:
        self.editor.replace_from(completion.start, completion.text)
        self._show_completions([])
        if may_send and completion.sends:
            self._submit()

    def _claim_key(self, key: str) -> bool:
        if key == "ctrl+c" and self.editor.selected_text:
            return False
        if self._completion_key(key) or self._handler.run_key(key):
            return True
        if key == "ctrl+d" and not self.editor.text:
            self._handler.run("exit")
        elif key == "enter":
            self._enter()
        elif key == "tab":
            self.screen.focus_previous()  # upwards: an approval, the chat, then the panels
        return key in ("enter", "tab") or self._history_key(key)

    def _completion_key(self, key: str) -> bool:
        if key not in ("up", "down", "tab", "enter", "escape"):
            return False
        self._complete()  # in a burst of keys, the menu may be behind the text
        completion = self._menu.current
        if completion is None:
            return False
        if key == "escape":
            self._close_completions()
        elif key in ("up", "down"):
            self._menu.action_move(1 if key == "down" else -1)
        elif key == "enter" and self.editor.before_cursor[completion.start :] == completion.text.strip():
            return False
        else:
            self._accept(completion, may_send=key == "enter")
        return True

    def _history_key(self, key: str) -> bool:
        editor = self.editor
        at_edge = {
            "up": editor.navigator.is_first_wrapped_line,
            "down": editor.navigator.is_last_wrapped_line,
        }
        if key not in at_edge or not at_edge[key](editor.cursor_location):
            return False
        if key == "up" and self._queue.prompts:
            send(self, TakeBack())
            return True
        text = self.history.step(1 if key == "up" else -1, editor.draft)
        if text is not None:
            self.recall(text)
        return text is not None

    def _enter(self) -> None:
        if self.editor.before_cursor.endswith("\\"):  # for terminals that cannot tell shift+enter from enter
            self.editor.replace_from(self.editor.cursor_location[1] - 1, "\n")
        else:
            self._submit()

    def _submit(self) -> None:
        text = self.editor.draft.rstrip()
        if text:
            self.history.add(text)
            self.recall("")
            if not self._handler.submit(text):
                self.put_back(text)
