"""The plan that ends plan mode, to approve, edit or send back."""

from typing import cast

from swifty_tui.protocol.commands import AnswerPlan
from swifty_tui.protocol.events import PlanProposed
from swifty_tui.protocol.values import PermissionMode
from swifty_tui.ui.chat.blocks import ReplyBlock
from swifty_tui.ui.document import Passage
from swifty_tui.ui.link import open_over
from swifty_tui.ui.questions.box import Option, QuestionBox
from swifty_tui.ui.screens.text_editor import TextEditor
from swifty_tui.ui.text import OFF, ON
from swifty_tui.ui.widgets import Hint

DISCARD_TITLE = "Carry out this plan? esc again discards your edit"
MODE_REMARKS = {
    "auto": "edits and sandboxed commands run unasked",
    "acceptEdits": "edits run unasked, commands ask",
    "default": "edits and commands ask",
    "bypassPermissions": "nothing asks",
}


def _drawn(plan: str) -> Passage:
    """Draws a plan as a reply, which cannot crash. A crash here would come back at every resume."""
    reply = ReplyBlock()
    reply.spaced = False
    reply.finish(-1, plan, "")
    return Passage(reply.rows)


class Plan(QuestionBox):
    TEXT_SHARE = 0.7
    ESCAPE = Hint("escape", "dismisses")
    PLACEHOLDER = "What should change in the plan?"

    def __init__(self, request: PlanProposed) -> None:
        self._request = request
        self._plan = request.plan
        self._clean_context = False
        super().__init__(request.question_id, "Carry out this plan?", _drawn(request.plan), self._options())

    def _options(self) -> list[Option]:
        modes = self._request.modes
        tick = ON if self._clean_context else OFF
        options = [
            *(Option(mode, "", f"Yes, in {mode} mode", MODE_REMARKS.get(mode, "")) for mode in modes),
            Option("back", "", "No, and say what to change"),
            Option("edit", "", "Edit it first"),
            Option("clean", "", f"{tick} Start from a clean context", "the model keeps only the plan"),
        ]
        return [option._replace(keys=str(n)) for n, option in enumerate(options, 1)]

    def chosen(self, option: Option) -> None:
        if option.name == "back":
            self.show_field()
        elif option.name == "edit":
            open_over(self.screen, TextEditor("Edit the plan", self._plan), self._edited)
        elif option.name == "clean":
            self._clean_context = not self._clean_context
            self.menu.set_rows(self._options())
        else:
            mode = cast(PermissionMode, option.name)
            self.answer(AnswerPlan(self.question_id, mode, self._edit, clean_context=self._clean_context))

    def typed(self, text: str) -> None:
        self.answer(AnswerPlan(self.question_id, plan=self._edit, feedback=text))

    def takes_escape(self) -> bool:
        """Dismisses the plan, since it may come after its turn has ended. An edit takes two presses."""
        if self._edit and self.title != DISCARD_TITLE:
            self.title = DISCARD_TITLE
            self.draw_border()
            return True
        self.answer(AnswerPlan(self.question_id))
        return False

    @property
    def _edit(self) -> str:
        return "" if self._plan == self._request.plan else self._plan

    def _edited(self, plan: str | None) -> None:
        if plan is not None:
            self._plan = plan
            self.title = "Carry out this plan, as you edited it?"
            self.text.show_blocks(_drawn(plan))
            self.menu.set_rows(self._options(), 0)
