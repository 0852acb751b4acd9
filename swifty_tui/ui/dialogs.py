"""Opens the dialogs that the engine or a widget asks for. They are imported late, for a faster start."""

from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.screen import Screen

from swifty_tui.protocol.commands import ReadItem, Steer
from swifty_tui.protocol.events import (
    Event,
    FormRequested,
    QuestionWithdrawn,
    SetupRequested,
    TrustRequested,
)
from swifty_tui.protocol.values import ChangedFile, ServerRow
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.link import DialogRequested, open_over
from swifty_tui.ui.typing_guard import TypingGuard

if TYPE_CHECKING:
    from swifty_tui.ui.screens.dialog import Dialog

DialogQuestion = FormRequested | TrustRequested | SetupRequested


def open_dialog(screen: Screen[Any], request: DialogRequested, state: EngineState) -> None:
    from swifty_tui.ui.screens.changes import DiffScreen
    from swifty_tui.ui.screens.server import ServerScreen
    from swifty_tui.ui.screens.steer import SummaryEditor, steer
    from swifty_tui.ui.screens.viewer import Viewer

    match request.subject:
        case ReadItem(item_id):
            open_over(screen, Viewer(item_id))
        case Steer("edit_summary", (item_id,), summary):
            open_over(screen, SummaryEditor(item_id, summary))
        case Steer() as command:
            steer(screen, command)
        case ServerRow() as server:
            open_over(screen, ServerScreen(server))
        case ChangedFile(path):
            open_over(screen, DiffScreen("conversation", state.checkpoints, path))


def _dialog_for(question: DialogQuestion) -> "Dialog[None]":
    from swifty_tui.ui.screens.form import FormScreen
    from swifty_tui.ui.screens.setup import SetupScreen
    from swifty_tui.ui.screens.trust import TrustScreen

    if isinstance(question, FormRequested):
        return FormScreen(question)
    return TrustScreen(question) if isinstance(question, TrustRequested) else SetupScreen(question)


class QuestionDialogs:
    """Shows the engine's questions that do not take the prompt's place, one dialog at a time."""

    def __init__(self, app: App[Any], guard: TypingGuard) -> None:
        self._app = app
        self._guard = guard
        self._waiting: dict[int, DialogQuestion] = {}
        self._open: tuple[DialogQuestion, Dialog[None]] | None = None

    def follow(self, event: Event) -> None:
        match event:
            case SetupRequested() if self._open and isinstance(self._open[0], SetupRequested):
                from swifty_tui.ui.screens.setup import SetupScreen

                assert isinstance(self._open[1], SetupScreen)
                self._open[1].ask_again(event)
            case FormRequested() | TrustRequested() | SetupRequested():
                self._waiting[event.question_id] = event
                self._open_next()
            case QuestionWithdrawn(question_id):
                self._waiting.pop(question_id, None)
                if self._open and self._open[0].question_id == question_id:
                    self._open[1].withdraw()

    def _open_next(self) -> None:
        if self._waiting and not self._open:
            question = self._waiting.pop(next(iter(self._waiting)))
            self._open = (question, _dialog_for(question))
            self._guard.raise_now()
            self._app.push_screen(self._open[1], self._dialog_closed)

    def _dialog_closed(self, _: None) -> None:
        self._open = None
        self._app.call_later(self._open_next)
