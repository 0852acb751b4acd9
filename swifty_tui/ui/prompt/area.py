"""The area below the chat."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import VerticalGroup

from swifty_tui.protocol.events import ApprovalRequested, Event, QuestionWithdrawn
from swifty_tui.ui.link import listen, send
from swifty_tui.ui.prompt.box import PromptBox
from swifty_tui.ui.typing_guard import TypingGuard

if TYPE_CHECKING:
    from swifty_tui.ui.prompt.approval import Approval


class PromptArea(VerticalGroup):
    """Shows the prompt, or the oldest approval in its place. A draft stays in view and keeps the focus."""

    def __init__(self, prompt: PromptBox, guard: TypingGuard) -> None:
        super().__init__()
        self._prompt = prompt
        self._guard = guard
        self._pending: dict[int, ApprovalRequested] = {}
        self._had_draft = False
        self.approval: Approval | None = None

    def compose(self) -> ComposeResult:
        yield self._prompt

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        match event:
            case ApprovalRequested():
                self._pending[event.question_id] = event
            case QuestionWithdrawn(question_id) if question_id in self._pending:
                del self._pending[question_id]
            case _:
                return
        self.call_next(self._show_oldest)

    async def on_approval_answered(self, answered: "Approval.Answered") -> None:
        if self._pending.pop(answered.answer.question_id, None):
            send(self, answered.answer)
            await self._show_oldest()

    async def _show_oldest(self) -> None:
        from swifty_tui.ui.prompt.approval import Approval

        oldest = next(iter(self._pending.values()), None)
        if oldest is not (self.approval and self.approval.request):
            settled, self.approval = self.approval, None
            with self.app.batch_update():
                self.take_focus()
                if settled:
                    await settled.remove()
                if oldest:
                    approval = Approval(oldest)
                    await self.mount(approval, before=self._prompt)
                    self.approval = approval
                    self.take_focus()
        if self.approval:
            self.approval.show_count(len(self._pending))

    def on_text_area_changed(self) -> None:
        has_draft = bool(self._prompt.editor.text)
        if self.approval and has_draft != self._had_draft:
            self.take_focus()
        self._had_draft = has_draft

    def take_focus(self) -> None:
        asking = None if self._prompt.editor.text else self.approval
        self._prompt.frame.display = not asking
        if asking:
            if self.screen.is_active:
                self._guard.raise_now()
            asking.take_focus()
        else:
            self.screen.set_focus(self._prompt.editor)
