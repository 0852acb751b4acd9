"""The area below the chat. Its questions are imported late, for a faster start."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import VerticalGroup

from swifty_tui.protocol import events
from swifty_tui.protocol.values import Status
from swifty_tui.ui.link import listen, send
from swifty_tui.ui.prompt.box import PromptBox
from swifty_tui.ui.typing_guard import TypingGuard

if TYPE_CHECKING:
    from swifty_tui.ui.questions.box import QuestionBox

Request = events.ApprovalRequested | events.ChoiceRequested | events.PlanProposed


def _box_for(request: Request) -> "QuestionBox":
    from swifty_tui.ui.questions.approval import Approval
    from swifty_tui.ui.questions.choice import Choice
    from swifty_tui.ui.questions.plan import Plan

    if isinstance(request, events.ApprovalRequested):
        return Approval(request)
    return Choice(request) if isinstance(request, events.ChoiceRequested) else Plan(request)


class PromptArea(VerticalGroup):
    """Shows the prompt, or the oldest question in its place. A draft stays in view and keeps the focus."""

    def __init__(self, prompt: PromptBox, guard: TypingGuard) -> None:
        super().__init__()
        self._prompt = prompt
        self._guard = guard
        self._pending: dict[int, Request] = {}
        self._status: Status | None = None
        self._had_draft = False
        self.question: QuestionBox | None = None

    def compose(self) -> ComposeResult:
        yield self._prompt

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested() | events.ChoiceRequested() | events.PlanProposed():
                self._pending[event.question_id] = event
            case events.QuestionWithdrawn(question_id) | events.QuestionAnswered(question_id):
                self._pending.pop(question_id, None)
            case events.StatusChanged(status):
                self._status = status
            case _:
                return
        if self._pending or self.question:
            self.call_next(self._show_oldest)

    async def on_question_box_answered(self, answered: "QuestionBox.Answered") -> None:
        if self._pending.pop(answered.answer.question_id, None):
            send(self, answered.answer)
            await self._show_oldest()

    async def _show_oldest(self) -> None:
        while (oldest := next(iter(self._pending), None)) != (self.question and self.question.question_id):
            await self._replace_question(None if oldest is None else _box_for(self._pending[oldest]))
        if self.question:
            self.question.show_state(len(self._pending), self._status)

    async def _replace_question(self, question: "QuestionBox | None") -> None:
        settled, self.question = self.question, None
        with self.app.batch_update():
            self.take_focus()
            if settled:
                await settled.remove()
            if question:
                await self.mount(question, before=self._prompt)
                self.question = question
                self.take_focus()

    def on_text_area_changed(self) -> None:
        has_draft = bool(self._prompt.editor.text)
        if self.question and has_draft != self._had_draft:
            self.take_focus()
        self._had_draft = has_draft

    def take_focus(self) -> None:
        asking = None if self._prompt.editor.text else self.question
        self._prompt.frame.display = not asking
        if asking:
            if self.screen.is_active:
                self._guard.raise_now()
            asking.take_focus()
        else:
            self.screen.set_focus(self._prompt.editor)
